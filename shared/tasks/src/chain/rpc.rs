//! What a node says about one transaction.

use effects::{Http, Secret, Time};
use http::header::CONTENT_TYPE;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Address, TransactionHash};

/// The Keccak-256 of `Transfer(address,address,uint256)`.
const TRANSFER_TOPIC: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";

pub(super) struct Sighting {
    pub chain_id: u64,
    pub mined: Option<Mined>,
}

pub(super) struct Mined {
    pub succeeded: bool,
    pub at: Time,
    pub confirmations: u64,
    pub transfers: Vec<TransferLog>,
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    status: Quantity,
    block_number: Quantity,
    block_hash: String,
    logs: Vec<Log>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    address: Address,
    topics: Vec<String>,
    data: String,
    log_index: Quantity,
    #[serde(default)]
    removed: bool,
}

#[derive(Deserialize)]
struct Block {
    hash: String,
    timestamp: Quantity,
}

impl Log {
    /// An ERC-721 transfer has the same first topic, and a fourth.
    fn as_transfer(&self) -> Option<TransferLog> {
        let [event, from, to] = self.topics.as_slice() else {
            return None;
        };
        let value: [u8; 32] = hex::decode(self.data.strip_prefix("0x")?)
            .ok()?
            .try_into()
            .ok()?;
        let low_half = value
            .strip_prefix(&[0; 16])
            .and_then(|low| low.try_into().ok());
        (event.eq_ignore_ascii_case(TRANSFER_TOPIC) && !self.removed).then_some(TransferLog {
            index: self.log_index.0,
            token: self.address,
            from: Address::from_topic(from)?,
            to: Address::from_topic(to)?,
            units: low_half.map(u128::from_be_bytes),
        })
    }
}

/// A JSON-RPC node. Its URL holds a key, and its own words may repeat that, so errors quote neither.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub url: Secret,
    pub http: Http,
}

impl Node {
    pub(super) async fn look_up(&self, hash: TransactionHash) -> Result<Sighting, String> {
        let (Quantity(chain_id), Quantity(head), receipt) = futures::try_join!(
            self.call("eth_chainId", json!([])),
            self.call("eth_blockNumber", json!([])),
            self.call::<Option<Receipt>>("eth_getTransactionReceipt", json!([hash])),
        )?;
        let Some(receipt) = receipt else {
            return Ok(Sighting {
                chain_id,
                mined: None,
            });
        };
        let Quantity(number) = receipt.block_number;
        let block: Option<Block> = self
            .call(
                "eth_getBlockByNumber",
                json!([format!("{number:#x}"), false]),
            )
            .await?;
        // A node may still serve the receipt from a block that a reorganisation dropped.
        let block = block.filter(|block| block.hash.eq_ignore_ascii_case(&receipt.block_hash));
        let block = block.ok_or("its receipt is from a block that is not on its chain")?;
        let mined = Mined {
            succeeded: receipt.status.0 == 1,
            at: Time::default() + std::time::Duration::from_secs(block.timestamp.0),
            confirmations: head.saturating_add(1).saturating_sub(number),
            transfers: receipt.logs.iter().filter_map(Log::as_transfer).collect(),
        };
        Ok(Sighting {
            chain_id,
            mined: Some(mined),
        })
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, String> {
        let url = self
            .url
            .current()
            .await
            .map_err(|error| error.to_string())?;
        let body =
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
        let request =
            http::Request::post(url.expose_secret()).header(CONTENT_TYPE, "application/json");
        let request = request
            .body(body.into())
            .map_err(|_| "SUPERDISPATCH_TASKS_RPC_URL is not a URL")?;
        let answer = self
            .http
            .send(request)
            .await
            .map_err(|error| error.to_string())?;
        if !answer.status().is_success() {
            return Err(format!(
                "it answered {method} with status {}",
                answer.status().as_u16()
            ));
        }
        let answer: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        if let Some(code) = answer["error"]["code"].as_i64() {
            return Err(format!("it answered {method} with error {code}"));
        }
        // Only an explicit null means that there is no such transaction.
        let result = answer
            .get("result")
            .and_then(|result| T::deserialize(result).ok());
        result.ok_or_else(|| format!("its answer to {method} is malformed"))
    }
}
