//! The messages of x402 version 2. Over HTTP each is a header that holds JSON in Base64.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::chain::SignedAuthorization;
use crate::evm::Decimal;
use crate::{Address, TransactionHash};

pub(super) const VERSION: u32 = 2;
pub(super) const SCHEME: &str = "exact";
/// Room for the signature of a smart account, and for the terms that a client echoes.
const MAX_HEADER_BYTES: usize = 8 << 10;

/// A chain's name in CAIP-2.
pub(super) fn network(chain_id: u64) -> String {
    format!("eip155:{chain_id}")
}

fn encode(message: &impl Serialize) -> String {
    STANDARD.encode(
        serde_json::to_vec(message).expect("messages have string keys and no failing serialiser"),
    )
}

/// One way to pay.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = X402Requirements)]
pub(super) struct Requirements {
    pub scheme: String,
    pub network: String,
    /// In the token's smallest units.
    #[schema(value_type = String)]
    pub amount: Decimal,
    pub asset: Address,
    pub pay_to: Address,
    pub max_timeout_seconds: u64,
    pub extra: Domain,
}

/// What the token calls itself in the messages that are signed for it (EIP-712).
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = X402Domain)]
pub(super) struct Domain {
    pub name: String,
    pub version: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = X402Resource)]
pub(super) struct Resource {
    pub url: String,
    pub description: String,
    pub mime_type: String,
}

/// The terms of x402, as the header `PAYMENT-REQUIRED` has them.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = X402Terms)]
pub struct PaymentRequired {
    pub(super) x402_version: u32,
    /// Why a payment, or another one, is needed.
    pub error: String,
    pub(super) resource: Resource,
    pub(super) accepts: Vec<Requirements>,
}

impl PaymentRequired {
    pub const HEADER: &str = "payment-required";

    pub fn header_value(&self) -> String {
        encode(self)
    }
}

/// The header `PAYMENT-SIGNATURE`.
#[derive(Debug, Deserialize)]
pub(super) struct PaymentPayload {
    pub accepted: Accepted,
    pub payload: SignedAuthorization,
}

/// The part of the echoed terms that the authorisation does not repeat.
#[derive(Debug, Deserialize)]
pub(super) struct Accepted {
    pub scheme: String,
    pub network: String,
    pub asset: Address,
}

impl PaymentPayload {
    pub(super) fn from_header(header: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Versioned {
            x402_version: u32,
        }
        if header.len() > MAX_HEADER_BYTES {
            return Err(format!("is longer than {MAX_HEADER_BYTES} bytes"));
        }
        let json = STANDARD_NO_PAD.decode(header.trim().trim_end_matches('='));
        let json = json.map_err(|_| "not Base64")?;
        let malformed =
            |error| format!("not an x402 payment with an EIP-3009 authorisation ({error})");
        let Versioned { x402_version } = serde_json::from_slice(&json).map_err(malformed)?;
        if x402_version != VERSION {
            return Err(format!(
                "is of x402 version {x402_version}, and only {VERSION} is taken"
            ));
        }
        serde_json::from_slice(&json).map_err(malformed)
    }
}

/// Says that a payment was settled.
#[derive(Clone, Debug, Serialize)]
pub struct PaymentReceipt {
    pub(super) success: bool,
    pub(super) transaction: TransactionHash,
    pub(super) network: String,
    pub(super) payer: Address,
}

impl PaymentReceipt {
    pub const HEADER: &str = "payment-response";

    pub fn header_value(&self) -> String {
        encode(self)
    }
}
