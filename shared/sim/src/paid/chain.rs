//! A chain of ERC-20 transfers, which answers the JSON-RPC calls that verify a payment.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::routing::post;
use axum::{Json, Router};
use effects::{Clock, Time};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const TRANSFER_EVENT: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
/// Who sends every transaction, as a smart account's relayer would.
const RELAYER: &str = "0x000000000000000000000000000000000000beef";

/// One `Transfer` event. Addresses are `0x` and 40 hex digits.
#[derive(Clone, Debug)]
pub struct Erc20Transfer {
    /// The token's contract.
    pub token: String,
    /// The sender.
    pub from: String,
    /// The recipient.
    pub to: String,
    /// How many of the token's smallest units.
    pub units: u128,
}

#[derive(Debug)]
struct Block {
    at: Time,
    /// Those of its one transaction.
    transfers: Vec<Erc20Transfer>,
}

/// A chain that mines a block when it is told to. Clones share it.
#[derive(Clone, Debug)]
pub struct SimChain {
    id: u64,
    clock: Clock,
    blocks: Arc<Mutex<Vec<Block>>>,
}

fn hash(of: &str, number: usize) -> String {
    format!(
        "0x{}",
        hex::encode(Sha256::digest(format!("{of} {number}")))
    )
}

fn quantity(number: impl std::fmt::LowerHex) -> Value {
    format!("{number:#x}").into()
}

impl SimChain {
    /// The chain with this id, and only its first block.
    pub fn new(id: u64, clock: Clock) -> Self {
        let chain = Self {
            id,
            clock,
            blocks: Arc::default(),
        };
        chain.mine(Vec::new());
        chain
    }

    fn blocks(&self) -> MutexGuard<'_, Vec<Block>> {
        self.blocks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Mines a block with one transaction that makes `transfers`, and gives the transaction's hash.
    pub fn mine(&self, transfers: Vec<Erc20Transfer>) -> String {
        let mut blocks = self.blocks();
        blocks.push(Block {
            at: self.clock.now(),
            transfers,
        });
        hash("transaction", blocks.len() - 1)
    }

    /// The node's JSON-RPC endpoint, at `/`.
    pub fn router(&self) -> Router {
        let chain = self.clone();
        Router::new().route("/", post(async move |Json(call)| Json(chain.answer(&call))))
    }

    /// The answer to one JSON-RPC call.
    pub fn answer(&self, call: &Value) -> Value {
        let (blocks, parameter) = (self.blocks(), &call["params"][0]);
        let mut numbered = blocks.iter().enumerate();
        let result = match call["method"].as_str() {
            Some("eth_chainId") => quantity(self.id),
            Some("eth_blockNumber") => quantity(blocks.len() - 1),
            Some("eth_getTransactionReceipt") => numbered
                .find(|(number, _)| *parameter == hash("transaction", *number))
                .map(receipt)
                .into(),
            Some("eth_getBlockByNumber") => numbered
                .find(|(number, _)| *parameter == quantity(*number))
                .map(header)
                .into(),
            _ => {
                let error = json!({"code": -32601, "message": "Method not found"});
                return json!({"jsonrpc": "2.0", "id": call["id"], "error": error});
            }
        };
        json!({"jsonrpc": "2.0", "id": call["id"], "result": result})
    }
}

fn header((number, block): (usize, &Block)) -> Value {
    json!({"number": quantity(number), "hash": hash("block", number), "timestamp": quantity(block.at.as_seconds())})
}

fn receipt((number, block): (usize, &Block)) -> Value {
    let topic = |address: &str| format!("0x{:0>64}", address.trim_start_matches("0x"));
    let log = |(index, transfer): (usize, &Erc20Transfer)| {
        json!({
            "address": transfer.token,
            "topics": [TRANSFER_EVENT, topic(&transfer.from), topic(&transfer.to)],
            "data": format!("0x{:064x}", transfer.units),
            "logIndex": quantity(index),
            "removed": false,
        })
    };
    json!({
        "transactionHash": hash("transaction", number),
        "blockNumber": quantity(number),
        "blockHash": hash("block", number),
        "from": RELAYER,
        "status": "0x1",
        "logs": block.transfers.iter().enumerate().map(log).collect::<Vec<_>>(),
    })
}
