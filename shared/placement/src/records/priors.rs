//! What each model has done on any board, for the lanes where it is new.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::board::BoardRecords;
use super::lane::LaneRecords;
use super::mean::Mean;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ModelPrior {
    /// How far its success was above its lanes' own. Lanes differ in difficulty, so a plain rate would not carry over.
    lift: Mean,
    cost_usd: Mean,
}

/// What each model has done over all boards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelPriors(BTreeMap<String, ModelPrior>);

fn lift_in(lane: &LaneRecords, model: &str) -> Mean {
    let record = lane.models.get(model).copied().unwrap_or_default();
    let Mean { sum, weight } = record.first_tries;
    Mean {
        sum: sum - weight * lane.success_rate(),
        weight,
    }
}

impl ModelPriors {
    /// Sums up the records of all boards.
    pub fn of<'a>(boards: impl IntoIterator<Item = &'a BoardRecords>) -> Self {
        let mut priors = BTreeMap::<_, ModelPrior>::new();
        for lane in boards.into_iter().flat_map(|board| board.lanes.values()) {
            for (model, record) in &lane.models {
                let prior = priors.entry(model.clone()).or_default();
                prior.lift = prior.lift.plus(lift_in(lane, model));
                prior.cost_usd = prior.cost_usd.plus(record.cost_usd);
            }
        }
        Self(priors)
    }

    /// How far the success of `model` was above its lanes' own, in every lane but `lane`.
    pub(crate) fn lift_elsewhere(&self, model: &str, lane: &LaneRecords) -> Mean {
        let everywhere = self.0.get(model).copied().unwrap_or_default().lift;
        let here = lift_in(lane, model);
        let weight = everywhere.weight - here.weight;
        // The priors are older than the lane's records, so a small remainder is no more than that lag.
        if weight < 1.0 {
            return Mean::default();
        }
        let sum = (everywhere.sum - here.sum).clamp(-weight, weight);
        Mean { sum, weight }
    }

    pub(crate) fn cost_usd(&self, model: &str) -> Mean {
        self.0.get(model).copied().unwrap_or_default().cost_usd
    }
}
