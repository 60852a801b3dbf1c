//! The simulated chain's node, which answers the JSON-RPC calls that verify a payment.

use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::chain::{Erc20Transfer, SimChain, State};

const TRANSFER_EVENT: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
/// Who sends every transaction, as a smart account's relayer would.
const RELAYER: &str = "0x000000000000000000000000000000000000beef";

fn quantity(number: impl std::fmt::LowerHex) -> Value {
    format!("{number:#x}").into()
}

fn word(hex: &str) -> String {
    format!("0x{:0>64}", hex.trim_start_matches("0x"))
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

    fn receipt(&self, hash: &str) -> Option<Value> {
        let number = self.block_of(hash)?;
        let transaction = self.transactions.get(hash)?;
        let mut logs: Vec<_> = transaction.transfers.iter().map(transfer_log).collect();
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
