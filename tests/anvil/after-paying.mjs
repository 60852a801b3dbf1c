// The test runs this after the manual's example, whose names it uses.
import { decodePaymentResponseHeader } from "@x402/fetch";

let ended;
while (!(ended = await read()).completedAt) await new Promise((wake) => setTimeout(wake, 500));

const wallet = privateKeyToAccount(PRIVATE_KEY);
const signedAt = Math.floor(Date.now() / 1000);
const signature = await wallet.signMessage({ message: `Show my tasks at ${DISPATCH_URL} as of ${signedAt}` });
const proof = JSON.stringify({ walletAddress: wallet.address, signedAt, signature });
const { tokens } = await (await fetch(`${DISPATCH_URL}/v1/tasks/tokens`, { method: "POST", body: proof })).json();

const header = paid.headers.get("payment-response");
const receipt = header && decodePaymentResponseHeader(header);
console.log(JSON.stringify({ status: paid.status, receipt, token, tokens, ended }));
