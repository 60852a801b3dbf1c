//! The facilitator, which submits an authorisation to the chain and pays the gas.

use std::time::Duration;

use effects::{Http, Secret};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::payment::Payment;
use super::protocol::VERSION;
use crate::TransactionHash;

/// With the 8 s that the node may take first, this leaves a request time to answer.
const SETTLE_WITHIN: Duration = Duration::from_secs(15);
/// The value of the key's secret for a facilitator that takes none. On AWS that secret must exist.
const NO_KEY: &str = "none";

#[derive(Clone, Debug)]
pub(crate) struct Facilitator {
    pub url: String,
    pub key: Option<Secret>,
    pub http: Http,
}

impl Facilitator {
    /// The transaction that it claims to have settled `payment` in. After an error it may have settled it too.
    pub(super) async fn settle(&self, payment: &Payment) -> Result<TransactionHash, String> {
        let late = |_| {
            Err(format!(
                "it gave no answer within {} s",
                SETTLE_WITHIN.as_secs()
            ))
        };
        tokio::time::timeout(SETTLE_WITHIN, self.ask_to_settle(payment))
            .await
            .unwrap_or_else(late)
    }

    async fn ask_to_settle(&self, payment: &Payment) -> Result<TransactionHash, String> {
        let body = json!({
            "x402Version": VERSION,
            "paymentPayload": {
                "x402Version": VERSION,
                "resource": payment.resource,
                "accepted": payment.requirements,
                "payload": payment.signed,
            },
            "paymentRequirements": payment.requirements,
        });
        let url = format!("{}/settle", self.url.trim_end_matches('/'));
        let mut request = http::Request::post(url).header(CONTENT_TYPE, "application/json");
        if let Some(key) = &self.key {
            let key = key.current().await.map_err(|error| error.to_string())?;
            let key = key.expose_secret().trim();
            if key != NO_KEY {
                request = request.header(AUTHORIZATION, format!("Bearer {key}"));
            }
        }
        let request = request.body(body.to_string().into());
        let request = request.map_err(|_| "its URL or its key cannot stand in a request")?;
        let answer = self
            .http
            .send(request)
            .await
            .map_err(|error| error.to_string())?;
        let said: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        match said["transaction"].as_str().map(str::parse) {
            Some(Ok(hash)) if said["success"] == true => Ok(hash),
            _ => {
                // Its free text could repeat the key, so only a reason that is a code is quoted.
                let is_code = |reason: &&str| {
                    reason.len() <= 100
                        && reason
                            .bytes()
                            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
                };
                let reason = said["errorReason"]
                    .as_str()
                    .filter(is_code)
                    .unwrap_or("no reason");
                Err(format!(
                    "it answered {} with {reason}",
                    answer.status().as_u16()
                ))
            }
        }
    }
}
