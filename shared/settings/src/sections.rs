//! The settings themselves: names, defaults and ranges.

use std::time::Duration;

use placement::rules::seconds;
use placement::{HistoryRules, Rules, has_id_shape};

pub use crate::reader::is_http_url;
use crate::{Reader, SecretSetting};

/// A service that takes Accounts' tokens.
#[derive(Clone, Debug)]
pub struct ServiceSetting {
    /// Where it is.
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
    /// SuperPipeline.
    pub pipeline: ServiceSetting,
    /// AgentPod's hub.
    pub hub: ServiceSetting,
    /// SuperWitness, if stage history is wanted.
    pub witness: Option<ServiceSetting>,
    /// Accounts.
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
    /// Reads the section.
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

/// How cards are placed, and how often.
#[derive(Clone, Debug)]
pub struct PassSettings {
    /// What decides placements.
    pub rules: Rules,
    /// The time from one sweep to the next.
    pub sweep_every: Duration,
    /// How long a board keeps a ready card from pull, unless the board says otherwise.
    pub window_seconds: u32,
}

impl PassSettings {
    /// Reads the section.
    pub fn read(reader: &mut Reader) -> Self {
        let usual = Rules::default();
        let history = HistoryRules {
            days: reader.number("SUPERDISPATCH_HISTORY_DAYS", 1..=365, usual.history.days),
            min_sample: reader.number(
                "SUPERDISPATCH_HISTORY_MIN_SAMPLE",
                1..=100,
                usual.history.min_sample,
            ),
            half_life_days: reader.number(
                "SUPERDISPATCH_HISTORY_HALF_LIFE_DAYS",
                1..=365,
                usual.history.half_life_days,
            ),
        };
        let rules = Rules {
            winner_seconds: reader.number(
                "SUPERDISPATCH_RESERVATION_SECONDS",
                10..=300,
                usual.winner_seconds,
            ),
            runner_up_seconds: reader.number(
                "SUPERDISPATCH_RUNNER_UP_SECONDS",
                10..=300,
                usual.runner_up_seconds,
            ),
            top_k: reader.number("SUPERDISPATCH_TOP_K", 1..=10, usual.top_k),
            fairness: reader.choice("SUPERDISPATCH_FAIRNESS", usual.fairness),
            candidates: reader.choice("SUPERDISPATCH_CANDIDATES", usual.candidates),
            station_filters: reader.switch("SUPERDISPATCH_STATION_FILTERS", usual.station_filters),
            min_proof: reader.choice("SUPERDISPATCH_MIN_PROOF", usual.min_proof),
            policy: reader.switch("SUPERDISPATCH_POLICY", usual.policy),
            history,
        };
        Self {
            rules,
            sweep_every: seconds(reader.number("SUPERDISPATCH_SWEEP_SECONDS", 5..=3600, 30)),
            window_seconds: reader.number("SUPERDISPATCH_PLACEMENT_WINDOW_SECONDS", 0..=30, 10),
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

/// A deployed environment's queue of sweep ticks.
pub fn tick_queue_url(reader: &mut Reader) -> String {
    reader.required_url("SUPERDISPATCH_TICK_QUEUE_URL")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Environment;

    #[test]
    fn every_bad_setting_is_named_at_once_and_no_value_is() {
        let environment = Environment::from_iter([
            ("SUPERPIPELINE_URL", "ftp://hunter2"),
            ("ORG_PLANE_URL", " \r\n"),
            ("ORG_PLANE_SERVICE_CREDENTIAL", "hunter2"),
            ("AGENTPOD_URL", "https://hub.example"),
            ("SUPERWITNESS_AUDIENCE", "https://witness.example"),
            ("SUPERDISPATCH_TOP_K", "11"),
            ("SUPERDISPATCH_FAIRNESS", "hunter2"),
        ]);
        let error = environment
            .read(|reader| (SuiteSettings::read(reader), PassSettings::read(reader)))
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "superdispatch cannot start: SUPERPIPELINE_URL is not an http(s) URL; ORG_PLANE_URL is not set; \
             ORG_PLANE_SERVICE_CREDENTIAL is not svc_<20 hex>:<secret>; SUPERWITNESS_AUDIENCE needs SUPERWITNESS_URL; \
             SUPERDISPATCH_TOP_K is not a whole number from 1 to 10; \
             SUPERDISPATCH_FAIRNESS is not one of round-robin, board-order"
        );
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        let environment = Environment::from_iter([
            ("SUPERDISPATCH_POLICY", "On\r"),
            ("SUPERDISPATCH_CANDIDATES", "ALL"),
            ("SUPERDISPATCH_TOP_K", " 2 "),
            ("SUPERDISPATCH_SWEEP_SECONDS", ""),
        ]);
        let settings = environment.read(PassSettings::read).unwrap();
        let wanted = Rules {
            policy: true,
            candidates: placement::CandidateSet::All,
            top_k: 2,
            ..Rules::default()
        };
        assert_eq!(
            (settings.rules, settings.sweep_every),
            (wanted, seconds(30))
        );
    }
}
