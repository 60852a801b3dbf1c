//! What a node says about blocks and transactions.

use std::time::Duration;

use effects::{Http, Secret, Time};
use http::header::CONTENT_TYPE;
use secrecy::ExposeSecret;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::evm::Word;
use crate::{Address, TransactionHash};

/// The node gave no usable answer, which says nothing of any payment. Its URL holds a key, and its own words may
/// repeat that, so the text quotes neither.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NodeFault(pub String);

pub(super) struct Sighting {
    pub chain_id: u64,
    pub place: Place,
}

/// Where a transaction is.
pub(super) enum Place {
    Unknown,
    /// The node knows it, but not in a block of its chain.
    Pending,
    Mined(Mined),
}

pub(super) struct Mined {
    pub succeeded: bool,
    pub block: Block,
    pub confirmations: u64,
    pub transfers: Vec<TransferLog>,
    /// The token, the signer and the nonce of each EIP-3009 authorisation that it used or cancelled.
    pub spent_nonces: Vec<(Address, Address, Word)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub number: u64,
    pub hash: Word,
    pub at: Time,
}

pub(super) struct TransferLog {
    pub index: u64,
    pub token: Address,
    pub from: Address,
    pub to: Address,
    /// `None` is more than 128 bits.
    pub units: Option<u128>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Quantity(u64);

impl TryFrom<String> for Quantity {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = text
            .strip_prefix("0x")
            .and_then(|digits| u64::from_str_radix(digits, 16).ok());
        number.map(Self).ok_or("not a hex quantity")
    }
}

pub(super) fn quantity(number: u64) -> String {
    format!("{number:#x}")
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    status: Quantity,
    block_number: Quantity,
    block_hash: Word,
    logs: Vec<Log>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    address: Address,
    topics: Vec<Word>,
    data: String,
    log_index: Quantity,
    #[serde(default)]
    removed: bool,
}

#[derive(Deserialize)]
struct Header {
    number: Quantity,
    hash: Word,
    timestamp: Quantity,
}

/// The events after which an authorisation's nonce can never be used again.
pub(super) fn spending_events() -> [Word; 2] {
    [
        "AuthorizationUsed(address,bytes32)",
        "AuthorizationCanceled(address,bytes32)",
    ]
    .map(Word::keccak)
}

impl Log {
    fn as_spent_nonce(&self) -> Option<(Address, Address, Word)> {
        let [event, signer, nonce] = self.topics.as_slice() else {
            return None;
        };
        let is_spending = !self.removed && spending_events().contains(event);
        is_spending.then_some((self.address, signer.as_address()?, *nonce))
    }

    fn as_transfer(&self) -> Option<TransferLog> {
        // An ERC-721 transfer has the same first topic, and a fourth.
        let [event, from, to] = self.topics.as_slice() else {
            return None;
        };
        if self.removed || *event != Word::keccak("Transfer(address,address,uint256)") {
            return None;
        }
        Some(TransferLog {
            index: self.log_index.0,
            token: self.address,
            from: from.as_address()?,
            to: to.as_address()?,
            units: self.data.parse::<Word>().ok()?.as_number(),
        })
    }
}

/// A JSON-RPC node.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub url: Secret,
    pub http: Http,
}

impl Node {
    /// The id of its chain, and the number of its newest block.
    pub(super) async fn head(&self) -> Result<(u64, u64), NodeFault> {
        let (Quantity(chain_id), Quantity(head)) = futures::try_join!(
            self.call("eth_chainId", json!([])),
            self.call("eth_blockNumber", json!([])),
        )?;
        Ok((chain_id, head))
    }

    /// The block with this number or tag, if the node has it.
    pub(super) async fn block(&self, which: &str) -> Result<Option<Block>, NodeFault> {
        let header: Option<Header> = self
            .call("eth_getBlockByNumber", json!([which, false]))
            .await?;
        Ok(header.map(|header| Block {
            number: header.number.0,
            hash: header.hash,
            at: Time::default() + Duration::from_secs(header.timestamp.0),
        }))
    }

    pub(super) async fn look_up(&self, hash: TransactionHash) -> Result<Sighting, NodeFault> {
        let ((chain_id, head), receipt) = futures::try_join!(
            self.head(),
            self.call("eth_getTransactionReceipt", json!([hash])),
        )?;
        let place = match receipt {
            Some(receipt) => self.place_of(receipt, head).await?,
            None => {
                let known: Option<IgnoredAny> =
                    self.call("eth_getTransactionByHash", json!([hash])).await?;
                known.map_or(Place::Unknown, |_| Place::Pending)
            }
        };
        Ok(Sighting { chain_id, place })
    }

    async fn place_of(&self, receipt: Receipt, head: u64) -> Result<Place, NodeFault> {
        // Behind a load balancer, the node that has the receipt may be ahead of the one that is asked for the block.
        // A node may also still serve the receipt from a block that a reorganisation dropped.
        let block = self.block(&quantity(receipt.block_number.0)).await?;
        let Some(block) = block.filter(|block| block.hash == receipt.block_hash) else {
            return Ok(Place::Pending);
        };
        Ok(Place::Mined(Mined {
            succeeded: receipt.status.0 == 1,
            block,
            confirmations: head.saturating_add(1).saturating_sub(block.number),
            transfers: receipt.logs.iter().filter_map(Log::as_transfer).collect(),
            spent_nonces: receipt
                .logs
                .iter()
                .filter_map(Log::as_spent_nonce)
                .collect(),
        }))
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, NodeFault> {
        result_of(method, &self.exchange(method, params).await?)
    }

    /// What a contract answers to `input` as of `block`, in hex, or `None` if it reverts.
    pub(super) async fn try_call(
        &self,
        contract: &str,
        input: &[u8],
        block: &str,
    ) -> Result<Option<String>, NodeFault> {
        let call = json!({"to": contract, "data": format!("0x{}", hex::encode(input))});
        let answer = self.exchange("eth_call", json!([call, block])).await?;
        // Code 3 is the standard's. Nodes give a revert that has no reason under other codes.
        let error = &answer["error"];
        if error["code"] == 3 || error.to_string().to_lowercase().contains("revert") {
            return Ok(None);
        }
        result_of("eth_call", &answer).map(Some)
    }

    async fn exchange(&self, method: &str, params: Value) -> Result<Value, NodeFault> {
        let url = self.url.current().await;
        let url = url.map_err(|error| NodeFault(error.to_string()))?;
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = http::Request::post(url.expose_secret())
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string().into())
            .map_err(|_| NodeFault("SUPERDISPATCH_TASKS_RPC_URL is not a URL".into()))?;
        let answer = self.http.send(request).await;
        let answer = answer.map_err(|error| NodeFault(error.to_string()))?;
        if !answer.status().is_success() {
            let status = answer.status().as_u16();
            return Err(NodeFault(format!(
                "it answered {method} with status {status}"
            )));
        }
        Ok(serde_json::from_slice(answer.body()).unwrap_or_default())
    }
}

fn result_of<T: DeserializeOwned>(method: &str, answer: &Value) -> Result<T, NodeFault> {
    if let Some(code) = answer["error"]["code"].as_i64() {
        return Err(NodeFault(format!("it answered {method} with error {code}")));
    }
    // Only an explicit null means that there is no such transaction.
    let result = answer
        .get("result")
        .and_then(|result| T::deserialize(result).ok());
    result.ok_or_else(|| NodeFault(format!("its answer to {method} is malformed")))
}
