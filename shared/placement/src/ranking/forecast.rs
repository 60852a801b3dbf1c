//! What a run is expected to be worth.
//!
//! A second failure parks a card, so it has two tries:
//!
//! ```text
//! retry(m, after f) = worth × P(m succeeds | f failed) − cost(m)
//! first(m)          = worth × P(m) − cost(m) + (1 − P(m)) × the best retry after m
//! ```

use std::collections::HashMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::prospect::{Form, Prospect, Sources};
use crate::records::RetryRecords;
use crate::{AgentId, LaneRecords, ModelPriors, Rules, Time, Usd};

/// A retry takes time, and its best agent may be busy. Without this, a likely agent first and an unlikely one
/// second would be worth exactly as much as the reverse.
const RETRY_DISCOUNT: f64 = 0.98;
/// The best retry is looked for among this many models, which keeps a fleet of a thousand quick.
const RETRY_SHORTLIST: usize = 16;
/// A learned model's chance is taken to be as sure as this many runs, so that turns do not undo what it knows.
const REFINED_RUNS: f64 = 400.0;

/// What one agent's run at one card is expected to bring.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    /// The agent's model, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The chance that the run is good, from 0 to 1.
    pub chance: f64,
    /// What the run costs. Null if no run of the lane has reported a cost.
    pub cost_usd: Option<f64>,
    /// The card's worth times the chance of finishing it, less the cost. For a first try, both include the retry.
    pub value_usd: f64,
}

impl Estimate {
    /// The same with fewer digits, since decisions are billed by their size.
    pub(crate) fn rounded(self) -> Self {
        let round = |number: f64| (number * 1e3).round() / 1e3;
        Self {
            chance: round(self.chance),
            cost_usd: self.cost_usd.map(round),
            value_usd: round(self.value_usd),
            ..self
        }
    }
}

/// What a lane's cards would come to at one worth, if every agent were always free.
#[derive(Clone, Debug, PartialEq)]
pub struct Outlook {
    /// The model that gets first tries, or the agent if its model is unknown.
    pub first: String,
    /// The one that gets retries.
    pub retry: String,
    /// The share of cards that are finished.
    pub finished: f64,
    /// What is spent on a card, finished or not.
    pub spend_usd: f64,
}

/// What is expected of a lane's agents, and what their work is worth.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Forecast {
    pub worth: Usd,
    /// Where nothing checks the work every run looks good, and by value the cheapest model would take all.
    pub cost_decides: bool,
    pub usual_priority: f64,
    /// In the order of the pool's members.
    pub prospects: Vec<Prospect>,
    /// The lane's success rate, which stands in for an agent that has left.
    pub lane_rate: f64,
    retries: RetryRecords,
    /// Whether the chances are a model's for one card, and so already allow for that card's earlier tries.
    is_refined: bool,
}

/// The failure that a retry follows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct After {
    /// The first-try success rate of the agent that failed.
    pub rate: f64,
    /// Whether the agent that retries has the same model.
    pub same_model: bool,
}

impl Forecast {
    /// `board_worth` is the worth that was set by hand, if any.
    pub fn new(
        sources: &Sources,
        prospects: Vec<Prospect>,
        board_worth: Option<Usd>,
        usual_priority: f64,
    ) -> Self {
        let has_costs = prospects.iter().any(|it| it.cost_usd.is_some());
        Self {
            worth: board_worth.unwrap_or(sources.rules.worth),
            cost_decides: has_costs && (board_worth.is_some() || sources.lane.shows_failures()),
            usual_priority,
            prospects,
            lane_rate: sources.lane.success_rate(),
            retries: sources.lane.retries,
            is_refined: false,
        }
    }

    /// The same, with a learned model's `chances` in place of the records'.
    pub fn refined(&self, chances: &HashMap<&AgentId, f64>) -> Self {
        let mut refined = self.clone();
        refined.is_refined = true;
        for prospect in &mut refined.prospects {
            if let Some(chance) = chances.get(&prospect.agent) {
                prospect.success.value = *chance;
                prospect.success.runs = prospect.success.runs.max(REFINED_RUNS);
            }
        }
        refined
    }

    /// The best agent of each of the best models among `able`, for [`Forecast::first_try`].
    pub fn shortlist<'a>(&self, able: impl Iterator<Item = &'a Prospect>) -> Vec<&'a Prospect> {
        let alone = |it: &Prospect| self.value(it, it.success.value);
        able.filter(|it| !matches!(it.form, Form::Benched | Form::DueForTrial))
            .sorted_by(|a, b| alone(b).total_cmp(&alone(a)))
            .unique_by(|it| it.name())
            .take(RETRY_SHORTLIST)
            .collect()
    }

    /// A first try by `prospect`, whose failure the best of `shortlist` would take over.
    pub fn first_try(&self, prospect: &Prospect, shortlist: &[&Prospect]) -> Estimate {
        let mut estimate = self.estimate(prospect, prospect.success.value);
        if let Some((retrier, chance)) = self.best_retry(prospect, shortlist) {
            let retry = self.value(retrier, chance);
            estimate.value_usd += (1.0 - estimate.chance) * RETRY_DISCOUNT * retry;
        }
        estimate
    }

    pub fn retry(&self, prospect: &Prospect, after: After) -> Estimate {
        if self.is_refined {
            return self.estimate(prospect, prospect.success.value);
        }
        self.estimate(prospect, self.retry_chance(prospect, after))
    }

    /// The agent whose retry is worth most after `first` has failed, and its chance.
    fn best_retry<'a>(
        &self,
        first: &Prospect,
        shortlist: &[&'a Prospect],
    ) -> Option<(&'a Prospect, f64)> {
        let with_chance = |retrier: &&'a Prospect| {
            let after = After {
                rate: first.success.value,
                same_model: retrier.has_model_of(first),
            };
            (*retrier, self.retry_chance(retrier, after))
        };
        let value = |(retrier, chance): &(&Prospect, f64)| self.value(retrier, *chance);
        (shortlist.iter().map(with_chance)).max_by(|a, b| value(a).total_cmp(&value(b)))
    }

    fn retry_chance(&self, prospect: &Prospect, after: After) -> f64 {
        self.retries
            .chance(prospect.success.value, after.rate, after.same_model)
    }

    fn value(&self, prospect: &Prospect, chance: f64) -> f64 {
        self.worth.get() * chance - prospect.cost_or_nothing()
    }

    fn estimate(&self, prospect: &Prospect, chance: f64) -> Estimate {
        Estimate {
            model: prospect.model.clone(),
            chance,
            cost_usd: prospect.cost_usd.map(|cost| cost.value),
            value_usd: self.value(prospect, chance),
        }
    }
}

impl Prospect {
    fn name(&self) -> &str {
        self.model.as_deref().unwrap_or(self.agent.as_str())
    }

    fn cost_or_nothing(&self) -> f64 {
        self.cost_usd.map_or(0.0, |cost| cost.value)
    }
}

impl LaneRecords {
    /// What ranking by value would come to here, if the board's worth were set to `worth`.
    pub fn outlook(&self, worth: Usd, rules: &Rules) -> Option<Outlook> {
        let sources = Sources {
            lane: self,
            priors: &ModelPriors::default(),
            rules,
            now: Time::default(),
        };
        let prospects = self.agents.keys().map(|id| sources.prospect(id, None));
        let forecast = Forecast::new(&sources, prospects.collect(), Some(worth), 0.0);
        let shortlist = forecast.shortlist(forecast.prospects.iter());
        let value = |it: &Prospect| forecast.first_try(it, &shortlist).value_usd;
        let first = (shortlist.iter()).max_by(|a, b| value(a).total_cmp(&value(b)))?;
        let (retrier, mended) = forecast.best_retry(first, &shortlist)?;
        let failed = 1.0 - first.success.value;
        Some(Outlook {
            first: first.name().to_owned(),
            retry: retrier.name().to_owned(),
            finished: 1.0 - failed * (1.0 - mended),
            spend_usd: first.cost_or_nothing() + failed * retrier.cost_or_nothing(),
        })
    }
}
