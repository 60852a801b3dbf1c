//! Weighted means that fade, and the four of them that make a record.

use serde::{Deserialize, Serialize};

use super::judge::JudgedRun;

/// A mean reflects about this many runs at most, so that a busy lane notices a change within hours.
const MAX_WEIGHT: f64 = 500.0;
/// Once a mean cost rests on a few runs, one run counts as at most this many times that mean.
const OUTLIER_RATIO: f64 = 20.0;
const RUNS_TO_KNOW_AN_OUTLIER: f64 = 5.0;

/// A weighted mean. A success rate is the mean of ones and zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub struct Mean {
    /// The sum of the values, each times its weight.
    pub sum: f64,
    /// The sum of the weights. A run that has just ended weighs 1.
    pub weight: f64,
}

impl Mean {
    /// `None` if nothing was counted.
    pub fn value(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }

    /// The mean after adding `runs` imaginary runs whose value is `prior`.
    pub fn starting_from(self, prior: f64, runs: f64) -> f64 {
        (self.sum + prior * runs) / (self.weight + runs)
    }

    pub(crate) fn add(&mut self, value: f64, weight: f64) {
        self.sum += value * weight;
        self.weight += weight;
        if self.weight > MAX_WEIGHT {
            self.fade(MAX_WEIGHT / self.weight);
        }
    }

    pub(crate) fn fade(&mut self, factor: f64) {
        self.sum *= factor;
        self.weight *= factor;
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            weight: self.weight + other.weight,
        }
    }
}

impl From<[f64; 2]> for Mean {
    fn from([sum, weight]: [f64; 2]) -> Self {
        Self { sum, weight }
    }
}

/// Five digits are stored, since a write is billed by its size.
impl From<Mean> for [f64; 2] {
    fn from(mean: Mean) -> Self {
        [mean.sum, mean.weight].map(|number| format!("{number:.4e}").parse().unwrap_or_default())
    }
}

/// How the runs of a lane, a model or an agent have gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// The share of first tries that were good.
    pub first_tries: Mean,
    /// The same for retries. They are the harder cards, and would make the agents that get them look worst.
    pub retries: Mean,
    /// What a run cost, of those that said.
    pub cost_usd: Mean,
    /// How long a run took.
    pub seconds: Mean,
}

impl Record {
    /// The weight of all its runs.
    pub fn runs(&self) -> f64 {
        self.first_tries.weight + self.retries.weight
    }

    pub(crate) fn add(&mut self, judged: &JudgedRun, weight: f64) {
        self.tries(judged).add(judged.good.into(), weight);
        if let Some(cost) = judged.run.known_cost() {
            self.cost_usd.add(cost, weight);
        }
        if let Some(took) = judged.run.duration() {
            self.seconds.add(took.as_secs_f64(), weight);
        }
    }

    /// As [`Record::add`], where all runs are of one model: one wild cost must not make that look dear for weeks.
    pub(crate) fn add_of_one_model(&mut self, judged: &JudgedRun, weight: f64) {
        let usual = self.cost_usd;
        self.add(judged, weight);
        if let (Some(cost), Some(mean)) = (judged.run.known_cost(), usual.value())
            && usual.weight >= RUNS_TO_KNOW_AN_OUTLIER
        {
            self.cost_usd = usual;
            self.cost_usd.add(cost.min(OUTLIER_RATIO * mean), weight);
        }
    }

    /// A run that was counted as good has turned out bad.
    pub(crate) fn take_back(&mut self, judged: &JudgedRun, weight: f64) {
        let tries = self.tries(judged);
        tries.sum = (tries.sum - weight).max(0.0);
    }

    pub(crate) fn fade(&mut self, factor: f64) {
        self.first_tries.fade(factor);
        self.retries.fade(factor);
        self.cost_usd.fade(factor);
        self.seconds.fade(factor);
    }

    fn tries(&mut self, judged: &JudgedRun) -> &mut Mean {
        match judged.after {
            Some(_) => &mut self.retries,
            None => &mut self.first_tries,
        }
    }
}
