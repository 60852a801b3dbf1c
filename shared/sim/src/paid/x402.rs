//! Both other parties of an x402 payment: a payer's wallet and a facilitator.
//!
//! Their messages are the protocol's own. Their signatures are hashes, which only the simulated chain takes.

use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use effects::{Chance, Time};
use serde_json::{Value, json};
use sha3::{Digest, Keccak256};

use super::chain::{Authorization, Erc20Transfer, SimChain};

/// The JSON in one of x402's headers.
pub fn decode_header(header: &[u8]) -> Option<Value> {
    serde_json::from_slice(&STANDARD.decode(header).ok()?).ok()
}

pub fn encode_header(message: &Value) -> String {
    STANDARD.encode(message.to_string())
}

fn authorization_in(payment: &Value) -> Option<Authorization> {
    let signed = &payment["payload"]["authorization"];
    let text = |name: &str| Some(signed[name].as_str()?.to_ascii_lowercase());
    Some(Authorization {
        transfer: Erc20Transfer {
            token: payment["accepted"]["asset"].as_str()?.into(),
            from: text("from")?,
            to: text("to")?,
            units: text("value")?.parse().ok()?,
        },
        valid_before: text("validBefore")?.parse().ok()?,
        nonce: text("nonce")?,
    })
}

/// The wallet with this address.
#[derive(Clone, Copy, Debug)]
pub struct SimWallet(pub &'static str);

impl SimWallet {
    /// A payment on the first of `terms`, as the header `PAYMENT-SIGNATURE` holds it.
    pub fn pay(self, terms: &Value, now: Time, chance: &Chance) -> Option<Value> {
        let accepted = &terms["accepts"][0];
        let valid_before = now.as_seconds() + accepted["maxTimeoutSeconds"].as_i64()?;
        let authorization = json!({
            "from": self.0,
            "to": accepted["payTo"],
            "value": accepted["amount"],
            "validAfter": "0",
            "validBefore": valid_before.to_string(),
            "nonce": format!("0x{}", chance.hex(32)),
        });
        let mut payment = json!({"x402Version": 2, "accepted": accepted, "payload": {"authorization": authorization}});
        let seal = authorization_in(&payment)?.seal();
        payment["payload"]["signature"] = format!("0x{seal}{seal}1b").into();
        Some(payment)
    }

    /// Its `personal_sign` of `message`.
    pub fn sign(self, message: &str) -> String {
        let hash = Keccak256::digest(format!(
            "\x19Ethereum Signed Message:\n{}{message}",
            message.len()
        ));
        format!(
            "0x{:0>64}{}1b",
            self.0.trim_start_matches("0x"),
            hex::encode(hash)
        )
    }
}

/// How a facilitator treats a payment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::VariantArray)]
pub enum Conduct {
    #[default]
    Honest,
    Fails,
    Hangs,
    SettlesAndHangs,
    SettlesAndDenies,
    /// It names a transaction that does not exist.
    Pretends,
    /// It names the last transaction that it did make.
    NamesAnother,
    SettlesAndNamesAnother,
}

#[derive(Debug, Default)]
struct Mood {
    conduct: Conduct,
    last_settlement: Option<String>,
}

/// A facilitator on the simulated chain. Clones share it.
#[derive(Clone, Debug)]
pub struct SimFacilitator {
    chain: SimChain,
    mood: Arc<Mutex<Mood>>,
}

impl SimFacilitator {
    pub fn new(chain: &SimChain) -> Self {
        Self {
            chain: chain.clone(),
            mood: Arc::default(),
        }
    }

    pub fn behave(&self, conduct: Conduct) {
        self.mood
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .conduct = conduct;
    }

    /// Its one route, `/settle`.
    pub fn router(&self) -> Router {
        Router::new()
            .route("/settle", post(answer))
            .with_state(self.clone())
    }

    /// Submits `payment` to the chain, and gives the transaction's hash unless the token refuses it.
    pub fn settle(&self, payment: &Value) -> Option<String> {
        self.chain.submit(&authorization_in(payment)?)
    }

    /// Does with `payment` what its conduct is, and gives that with the transaction which it then names.
    fn treat(&self, payment: &Value) -> (Conduct, Option<String>) {
        let mut mood = self.mood.lock().unwrap_or_else(PoisonError::into_inner);
        let another = mood.last_settlement.clone();
        let settled = match mood.conduct {
            Conduct::Fails | Conduct::Hangs | Conduct::Pretends | Conduct::NamesAnother => None,
            _ => self.settle(payment),
        };
        mood.last_settlement = settled.clone().or(another.clone());
        let named = match mood.conduct {
            Conduct::Honest => settled,
            Conduct::Pretends => Some(format!("0x{}", "7".repeat(64))),
            Conduct::NamesAnother | Conduct::SettlesAndNamesAnother => another,
            _ => None,
        };
        (mood.conduct, named)
    }
}

async fn answer(State(facilitator): State<SimFacilitator>, Json(request): Json<Value>) -> Response {
    let network = &request["paymentRequirements"]["network"];
    match facilitator.treat(&request["paymentPayload"]) {
        (Conduct::Fails, _) => StatusCode::BAD_GATEWAY.into_response(),
        (Conduct::Hangs | Conduct::SettlesAndHangs, _) => std::future::pending().await,
        (_, Some(hash)) => {
            Json(json!({"success": true, "transaction": hash, "network": network})).into_response()
        }
        (_, None) => {
            let reason = "invalid_transaction_state";
            Json(json!({"success": false, "errorReason": reason, "transaction": "", "network": network})).into_response()
        }
    }
}
