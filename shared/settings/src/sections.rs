//! The settings themselves: names, defaults and ranges.

use primitives::has_id_shape;

pub use crate::reader::is_http_url;
use crate::{Reader, SecretSetting};

/// Paid tasks are on in a deployed environment if this is set.
pub const TASKS_CHAIN_ID: &str = "SUPERDISPATCH_TASKS_CHAIN_ID";

/// A service that takes Accounts' tokens.
#[derive(Clone, Debug)]
pub struct ServiceSetting {
    pub url: String,
    /// The audience of its tokens.
    pub audience: String,
}

impl ServiceSetting {
    fn at(url: String, audience: Option<String>) -> Self {
        Self {
            audience: audience.unwrap_or_else(|| url.clone()),
            url,
        }
    }
}

/// Where the suite is, and who we are to it.
#[derive(Clone, Debug)]
pub struct SuiteSettings {
    pub pipeline: ServiceSetting,
    pub hub: ServiceSetting,
    /// SuperWitness, if stage history is wanted.
    pub witness: Option<ServiceSetting>,
    pub accounts_url: String,
    /// Our credential with Accounts.
    pub credential: SecretSetting,
}

fn is_credential(text: &str) -> bool {
    text.split_once(':').is_some_and(|(id, secret)| {
        has_id_shape(id, "svc_", 20) && !secret.is_empty() && !secret.contains(char::is_whitespace)
    })
}

impl SuiteSettings {
    pub fn read(reader: &mut Reader) -> Self {
        let pipeline = ServiceSetting::at(reader.required_url("SUPERPIPELINE_URL"), None);
        let accounts_url = reader.required_url("ORG_PLANE_URL");
        let credential = reader.required_secret(
            "ORG_PLANE_SERVICE_CREDENTIAL",
            "svc_<20 hex>:<secret>",
            is_credential,
        );
        let hub = ServiceSetting::at(
            reader.required_url("AGENTPOD_URL"),
            reader.url("AGENTPOD_AUDIENCE"),
        );
        let witness_audience = reader.url("SUPERWITNESS_AUDIENCE");
        if witness_audience.is_some() && reader.text("SUPERWITNESS_URL").is_none() {
            reader.refuse("SUPERWITNESS_AUDIENCE", "needs SUPERWITNESS_URL");
        }
        let witness = reader
            .url("SUPERWITNESS_URL")
            .map(|url| ServiceSetting::at(url, witness_audience));
        Self {
            pipeline,
            hub,
            witness,
            accounts_url,
            credential,
        }
    }
}

/// The key that the relay signs its deliveries with.
pub fn relay_secret(reader: &mut Reader) -> SecretSetting {
    reader.required_secret("TREATY_RELAY_DELIVERY_SECRET", "text", |_| true)
}

/// The SHA-256 of the root operator token, in hex.
pub fn operator_token_hash(reader: &mut Reader) -> SecretSetting {
    let is_hash = |text: &str| has_id_shape(&text.to_ascii_lowercase(), "", 64);
    reader.required_secret(
        "SUPERDISPATCH_OPERATOR_TOKEN_SHA256",
        "64 hex digits",
        is_hash,
    )
}

/// The name of a deployed environment's placement table.
pub fn table_name(reader: &mut Reader) -> String {
    reader.required("SUPERDISPATCH_TABLE")
}

/// A deployed environment's queue of card events and timers.
pub fn card_queue_url(reader: &mut Reader) -> String {
    reader.required_url("SUPERDISPATCH_CARD_QUEUE_URL")
}

pub fn tick_queue_url(reader: &mut Reader) -> String {
    reader.required_url("SUPERDISPATCH_TICK_QUEUE_URL")
}
