//! The simulated chain's node, which answers the JSON-RPC calls that verify a payment.

use axum::routing::post;
use axum::{Json, Router};
use effects::Time;
use serde_json::{Value, json};

use super::chain::{Authorization, Erc20Transfer, SimChain, State};

const TRANSFER_EVENT: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
const AUTHORIZATION_USED_EVENT: &str =
    "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
const BALANCE_OF: &str = "0x70a08231";
const AUTHORIZATION_STATE: &str = "0xe94a0102";
const TRANSFER_WITH_AUTHORIZATION: &str = "0xe3ee160e";
const ECRECOVER: &str = "0x0000000000000000000000000000000000000001";
/// Who sends every transaction, as a smart account's relayer would.
const RELAYER: &str = "0x000000000000000000000000000000000000beef";

fn quantity(number: impl std::fmt::LowerHex) -> Value {
    format!("{number:#x}").into()
}

fn word(hex: &str) -> String {
    format!("0x{:0>64}", hex.trim_start_matches("0x"))
}

/// The address in a word.
fn address(word: &str) -> Option<String> {
    Some(format!("0x{}", word.get(word.len().checked_sub(40)?..)?))
}

impl SimChain {
    /// The node's JSON-RPC endpoint, at `/`.
    pub fn router(&self) -> Router {
        let chain = self.clone();
        Router::new().route("/", post(async move |Json(call)| Json(chain.answer(&call))))
    }

    /// The answer to one JSON-RPC call.
    pub fn answer(&self, call: &Value) -> Value {
        let state = self.state();
        let first = call["params"][0].as_str().unwrap_or_default();
        let result = match call["method"].as_str().unwrap_or_default() {
            "eth_chainId" => Ok(quantity(self.id)),
            "eth_blockNumber" => Ok(quantity(state.blocks.len() - 1)),
            "eth_getBlockByNumber" => Ok(state.header(first).into()),
            "eth_getTransactionByHash" => Ok(state.transaction(first).into()),
            "eth_getTransactionReceipt" => Ok(state.receipt(first).into()),
            "eth_getLogs" => Ok(state.search(&call["params"][0]).into_iter().collect()),
            "eth_call" => {
                let output = state.run(&call["params"][0], self.clock.now());
                output
                    .map(Value::from)
                    .ok_or_else(|| json!({"code": 3, "message": "execution reverted"}))
            }
            _ => Err(json!({"code": -32601, "message": "Method not found"})),
        };
        match result {
            Ok::<Value, _>(result) => json!({"jsonrpc": "2.0", "id": call["id"], "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": call["id"], "error": error}),
        }
    }
}

impl State {
    /// The number of the block that a number or a tag names.
    fn number_of(&self, which: &str) -> Option<usize> {
        let head = self.blocks.len() - 1;
        match which {
            "latest" => Some(head),
            "finalized" => Some(head.saturating_sub(SimChain::FINAL_AFTER)),
            _ => usize::from_str_radix(which.strip_prefix("0x")?, 16).ok(),
        }
    }

    fn header(&self, which: &str) -> Option<Value> {
        let number = self.number_of(which)?;
        let block = self.blocks.get(number)?;
        Some(
            json!({"number": quantity(number), "hash": block.hash, "timestamp": quantity(block.at.as_seconds())}),
        )
    }

    fn transaction(&self, hash: &str) -> Option<Value> {
        let is_known = self.transactions.get(hash)?.is_pending || self.block_of(hash).is_some();
        is_known.then(|| json!({"hash": hash, "from": RELAYER}))
    }

    /// The log of the one authorisation that `filter` names, if it is within the filter's blocks.
    fn search(&self, filter: &Value) -> Option<Value> {
        let signer = address(filter["topics"][1].as_str()?)?;
        let (number, hash) = self.spending(&signer, filter["topics"][2].as_str()?)?;
        let bound = |name: &str| self.number_of(filter[name].as_str()?);
        let is_within = (bound("fromBlock")?..=bound("toBlock")?).contains(&number);
        is_within.then_some(self.receipt(hash)?["logs"][0].take())
    }

    /// What a contract answers to `call` now, unless it reverts.
    fn run(&self, call: &Value, now: Time) -> Option<String> {
        let contract = call["to"].as_str()?;
        let input = call["data"].as_str()?;
        let (selector, arguments) =
            input.split_at_checked(if contract == ECRECOVER { 2 } else { 10 })?;
        let argument = |position: usize| arguments.get(64 * position..64 * (position + 1));
        let number = |position| u128::from_str_radix(argument(position)?, 16).ok();
        match selector {
            // A simulated wallet signs a hash with its address and that hash.
            _ if contract == ECRECOVER => Some(if argument(0) == argument(3) {
                word(argument(2)?)
            } else {
                "0x".into()
            }),
            BALANCE_OF if self.empty_wallets.contains(&address(argument(0)?)?) => Some(word("0")),
            BALANCE_OF => Some(word(&"f".repeat(64))),
            AUTHORIZATION_STATE => {
                let spending = self.spending(&address(argument(0)?)?, &word(argument(1)?));
                Some(word(if spending.is_some() { "1" } else { "0" }))
            }
            TRANSFER_WITH_AUTHORIZATION => {
                let authorization = Authorization {
                    transfer: Erc20Transfer {
                        token: contract.into(),
                        from: address(argument(0)?)?,
                        to: address(argument(1)?)?,
                        units: number(2)?,
                    },
                    valid_before: number(4)?.try_into().ok()?,
                    nonce: word(argument(5)?),
                };
                let is_good =
                    argument(7)? == authorization.seal() && self.allows(&authorization, now);
                is_good.then(|| "0x".into())
            }
            _ => None,
        }
    }

    fn receipt(&self, hash: &str) -> Option<Value> {
        let number = self.block_of(hash)?;
        let transaction = self.transactions.get(hash)?;
        let mut logs: Vec<_> = transaction.transfers.iter().map(transfer_log).collect();
        if let Some(nonce) = &transaction.nonce {
            let Erc20Transfer { token, from, .. } = transaction.transfers.first()?;
            logs.insert(0, json!({"address": token, "topics": [AUTHORIZATION_USED_EVENT, word(from), nonce], "data": "0x"}));
        }
        for (index, log) in logs.iter_mut().enumerate() {
            log["logIndex"] = quantity(index);
            log["transactionHash"] = hash.into();
        }
        Some(json!({
            "transactionHash": hash,
            "blockNumber": quantity(number),
            "blockHash": self.blocks[number].hash,
            "from": RELAYER,
            "status": "0x1",
            "logs": logs,
        }))
    }
}

fn transfer_log(transfer: &Erc20Transfer) -> Value {
    json!({
        "address": transfer.token,
        "topics": [TRANSFER_EVENT, word(&transfer.from), word(&transfer.to)],
        "data": format!("0x{:064x}", transfer.units),
    })
}
