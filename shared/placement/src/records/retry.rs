//! The chance that a retry succeeds.
//!
//! Failures go together: a card that one model failed is a hard card. A past under pull has hardly any retry by
//! another model, so the chance starts from a prior, which the lane's own retries then correct.

use serde::{Deserialize, Serialize};

use super::mean::Mean;

/// The share of the weaker model's successes that the stronger one also has.
const OVERLAP: f64 = 0.85;
/// A model that tries again mends this share of what another model of the same strength would.
const SAME_MODEL_RATIO: f64 = 0.6;
const LEAST_CHANCE: f64 = 0.02;
const GREATEST_CHANCE: f64 = 0.98;
/// The prior counts as this many retries.
const PRIOR_RETRIES: f64 = 20.0;

/// By how much a lane's retries have beaten the prior.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct RetryRecords {
    same_model: Mean,
    other_model: Mean,
}

/// `own` and `failed` are the first-try success rates of the agent that retries and of the one that failed.
fn prior(own: f64, failed: f64, same_model: bool) -> f64 {
    let mended = (own - OVERLAP * own.min(failed)) / (1.0 - failed).max(LEAST_CHANCE);
    let ratio = if same_model { SAME_MODEL_RATIO } else { 1.0 };
    mended.min(own) * ratio
}

impl RetryRecords {
    /// The chance that an agent whose first tries succeed at `own` mends a failure of one whose do at `failed`.
    pub fn chance(&self, own: f64, failed: f64, same_model: bool) -> f64 {
        let same = self.same_model.starting_from(0.0, PRIOR_RETRIES);
        // Where simply trying again works, failures are accidents, and another model will do as well.
        let other = self.other_model.starting_from(same.max(0.0), PRIOR_RETRIES);
        let correction = if same_model { same } else { other };
        (prior(own, failed, same_model) + correction).clamp(LEAST_CHANCE, GREATEST_CHANCE)
    }

    pub(super) fn add(&mut self, own: f64, failed: f64, same_model: bool, good: bool, weight: f64) {
        let surprise = f64::from(good) - prior(own, failed, same_model);
        self.of_kind(same_model).add(surprise, weight);
    }

    /// A retry that was counted as good has turned out bad.
    pub(super) fn take_back(&mut self, same_model: bool, weight: f64) {
        let kind = self.of_kind(same_model);
        kind.sum = (kind.sum - weight).max(-kind.weight);
    }

    pub(super) fn fade(&mut self, factor: f64) {
        self.same_model.fade(factor);
        self.other_model.fade(factor);
    }

    fn of_kind(&mut self, same_model: bool) -> &mut Mean {
        if same_model {
            &mut self.same_model
        } else {
            &mut self.other_model
        }
    }
}
