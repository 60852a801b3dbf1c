// Puts the x402 project's own facilitator on HTTP. It prints its URL, and then each payment that it is shown.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { x402Facilitator } from "@x402/core/facilitator";
import { toFacilitatorEvmSigner } from "@x402/evm";
import { ExactEvmScheme } from "@x402/evm/exact/facilitator";
import { createWalletClient, http, publicActions } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { foundry } from "viem/chains";

const { RPC_URL, PRIVATE_KEY, API_KEY } = process.env;
const account = privateKeyToAccount(PRIVATE_KEY);
const wallet = createWalletClient({ account, chain: foundry, transport: http(RPC_URL), pollingInterval: 250 });
const signer = toFacilitatorEvmSigner({ ...wallet.extend(publicActions), address: account.address });
const facilitator = new x402Facilitator().register(`eip155:${foundry.id}`, new ExactEvmScheme(signer));

const server = createServer(async (request, response) => {
  if (request.headers.authorization !== `Bearer ${API_KEY}`) return response.writeHead(401).end();
  const { paymentPayload, paymentRequirements } = await json(request);
  const settled = await facilitator.settle(paymentPayload, paymentRequirements);
  console.log(JSON.stringify(paymentPayload));
  // Under any other path it settles and loses its answer, as a proxy may.
  if (request.url !== "/settle") return response.writeHead(502).end();
  response.end(JSON.stringify(settled));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
