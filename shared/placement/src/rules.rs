//! What an operator can tune, and the timings that the hold protocol rests on.

use std::collections::BTreeMap;
use std::time::Duration;

pub use primitives::seconds;
use strum::{Display, EnumString, VariantNames};

use crate::Usd;
use crate::station::Proof;

/// A write to SuperPipeline is sent within this long of being planned, or not at all.
pub const SEND_DEADLINE: Duration = Duration::from_secs(2);
/// Assumed: a request that was sent takes effect within this long, or never.
pub const LANDING_BOUND: Duration = Duration::from_secs(15);
/// Assumed: the clocks of two of our functions differ by no more than this.
pub const CLOCK_ALLOWANCE: Duration = Duration::from_secs(2);
/// How long after it was planned an unanswered write stays in doubt.
pub const DOUBT: Duration = SEND_DEADLINE
    .saturating_add(LANDING_BOUND)
    .saturating_add(CLOCK_ALLOWANCE);
/// An agent polls every 5 s, so by now one that is coming has come.
pub const LOOK_AFTER: Duration = Duration::from_secs(8);
/// An agent whose poll fails waits this long before the next.
pub const REST_AFTER_FAILED_POLL: Duration = Duration::from_secs(30);
/// A roster this young is not read again just because it would make a card wait.
pub const JUST_READ: Duration = Duration::from_secs(1);
/// A hold moves to the runner-up this long before it would end, which leaves pull no gap.
pub const MOVE_LEAD: Duration = Duration::from_secs(3);
/// The hold of an agent that has not claimed anything since its last no-show.
pub const PROBATION_HOLD_SECONDS: u32 = 12;

/// The order in which the cards of several boards get their turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Fairness {
    /// Each round takes one card from every board.
    RoundRobin,
    /// Board after board, by id.
    BoardOrder,
    /// The highest priority first, whatever its board, and in rounds among equals.
    Priority,
}

/// Which agents may get a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum CandidateSet {
    /// Those with an enabled row on the board's roster.
    Roster,
    /// Also those with no row, whose load SuperPipeline reports.
    All,
}

/// How past runs at a stage count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HistoryRules {
    /// How far back runs are read.
    pub days: u32,
    /// With fewer runs or verdicts than this, a rate is neutral.
    pub min_sample: u32,
    /// A run's weight halves over this many days.
    pub half_life_days: u32,
}

/// The settings that decide placements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    /// The length of the winner's hold.
    pub winner_seconds: u32,
    /// The length of each later hold.
    pub runner_up_seconds: u32,
    /// How many holds a ladder has.
    pub top_k: u32,
    /// The order across boards.
    pub fairness: Fairness,
    /// Who may get a hold.
    pub candidates: CandidateSet,
    /// Whether a stage's needs are checked against the station registry.
    pub station_filters: bool,
    /// The weakest proof that counts.
    pub min_proof: Proof,
    /// Whether Accounts' dispatch policy is asked.
    pub policy: bool,
    /// How past runs count.
    pub history: HistoryRules,
    /// What a finished card is worth on a board that does not say.
    pub worth: Usd,
    /// What a run of each of these models costs, whatever its runs report.
    pub model_costs: BTreeMap<String, Usd>,
}

impl Rules {
    /// What an operator says that a run of `model` costs. Its name may be written in any case.
    pub fn stated_cost(&self, model: Option<&str>) -> Option<f64> {
        let model = model?;
        let mut costs = self.model_costs.iter();
        let (_, cost) = costs.find(|(name, _)| name.eq_ignore_ascii_case(model))?;
        Some(cost.get())
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            winner_seconds: 60,
            runner_up_seconds: 30,
            top_k: 3,
            fairness: Fairness::RoundRobin,
            candidates: CandidateSet::Roster,
            station_filters: true,
            min_proof: Proof::Declared,
            policy: false,
            history: HistoryRules {
                days: 30,
                min_sample: 3,
                half_life_days: 7,
            },
            worth: Usd::DEFAULT_WORTH,
            model_costs: BTreeMap::new(),
        }
    }
}
