//! The settings that decide placements: names, defaults and ranges.

use std::time::Duration;

use placement::{HistoryRules, Rules, seconds};
use settings::Reader;

use crate::worth_settings::{read_model_costs, read_worth};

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
            worth: read_worth(reader),
            model_costs: read_model_costs(reader),
        };
        Self {
            rules,
            sweep_every: seconds(reader.number("SUPERDISPATCH_SWEEP_SECONDS", 5..=3600, 30)),
            window_seconds: reader.number("SUPERDISPATCH_PLACEMENT_WINDOW_SECONDS", 0..=30, 10),
        }
    }
}

#[cfg(test)]
mod tests {
    use settings::{Environment, SuiteSettings};

    use super::*;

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
             SUPERDISPATCH_FAIRNESS is not one of round-robin, board-order, priority"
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
