//! The part of `/v1/stats` that says what placing is worth: cards finished, and what they cost.

use placement::{BoardId, Time, Totals, dollars};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What agents got done, as their board saw it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkDone {
    /// Cards that were completed after a good run.
    pub finished: u64,
    /// Times that a card was parked for a person, after failing or being blocked.
    pub parked: u64,
    /// Runs that ended.
    pub runs: u64,
    /// What those runs cost.
    pub spend_usd: f64,
    /// The runs whose cost is unknown, and so is missing from `spendUsd`.
    pub unpriced_runs: u64,
    /// `spendUsd` over `finished`. Null if no card was finished, or no run has a known cost.
    pub cost_per_finished_usd: Option<f64>,
    /// Times that a card was claimed without a hold of ours for its agent.
    pub pulled: u64,
}

/// The period, beside the time before opting in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Results {
    /// The board. Absent from the sum of all boards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board_id: Option<BoardId>,
    /// In the period, since opting in.
    pub period: WorkDone,
    /// Before the board was first opted in, as far back as its past was read, whatever the period.
    pub before_opt_in: WorkDone,
    /// How far back that is.
    pub before_from: Option<Time>,
}

impl WorkDone {
    /// `totals`, among whose runs `pulled` were not placed.
    pub fn new(totals: Totals, pulled: u64) -> Self {
        let has_cost = totals.finished > 0 && totals.unpriced_runs < totals.runs;
        Self {
            finished: totals.finished,
            parked: totals.parked,
            runs: totals.runs,
            spend_usd: totals.spend_usd,
            unpriced_runs: totals.unpriced_runs,
            cost_per_finished_usd: has_cost.then(|| totals.spend_usd / totals.finished as f64),
            pulled,
        }
    }

    /// The finished cards' share of those that were finished or parked, for people.
    pub fn share_finished(&self) -> String {
        match self.finished + self.parked {
            0 => "-".to_owned(),
            ended => format!("{:.0}%", 100.0 * self.finished as f64 / ended as f64),
        }
    }

    /// The cost of a finished card, for people. A `+` says that some runs' costs are missing from it.
    pub fn cost_of_one(&self) -> String {
        self.at_least(self.cost_per_finished_usd)
    }

    fn at_least(&self, amount: Option<f64>) -> String {
        match amount {
            Some(amount) if self.unpriced_runs == 0 => dollars(amount),
            Some(amount) if self.unpriced_runs < self.runs => dollars(amount) + "+",
            _ => "-".to_owned(),
        }
    }
}

impl Results {
    /// The names of the cells of [`Results::rows`].
    pub const COLUMNS: [&str; 7] = [
        "When",
        "Finished",
        "Parked",
        "Share finished",
        "Spend",
        "Cost of one",
        "Pulled",
    ];

    /// A table's row for the period and, if the board had a past, one for that.
    pub fn rows(&self) -> Vec<[String; 7]> {
        let row = |when: &str, work: &WorkDone| {
            [
                when.to_owned(),
                work.finished.to_string(),
                work.parked.to_string(),
                work.share_finished(),
                work.at_least(Some(work.spend_usd)),
                work.cost_of_one(),
                work.pulled.to_string(),
            ]
        };
        let mut rows = vec![row("this period", &self.period)];
        if self.before_opt_in.runs > 0 {
            rows.push(row("before opting in", &self.before_opt_in));
        }
        rows
    }
}
