//! The numbers that describe an eligible agent at one decision.

use std::f64::consts::TAU;

use jiff::{Timestamp, tz::TimeZone};
use placement::{Candidate, Candidates, Filter, Source, Terms, Tier, Time};
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// How many agents a decision had to choose from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pool {
    /// Every agent of the workspace.
    pub candidates: usize,
    /// Those in the candidate set.
    pub in_set: usize,
    /// Those that passed every filter.
    pub eligible: usize,
    /// Those rejected only for their load or health.
    pub busy: usize,
}

pub(crate) fn is_eligible(candidate: &Candidate) -> bool {
    candidate.score.is_some() && candidate.failed().next().is_none()
}

fn is_busy(candidate: &Candidate) -> bool {
    let about_load = |filter| {
        matches!(
            filter,
            Filter::Capacity | Filter::Idle | Filter::Held | Filter::Health
        )
    };
    candidate.failed().next().is_some() && candidate.failed().all(about_load)
}

/// What is the same for every candidate of a decision.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context {
    pub(crate) pool: Pool,
    pub(crate) hour: i8,
    step: u32,
}

impl Context {
    pub(crate) fn new(candidates: &Candidates, tier: Option<Tier>, at: Time) -> Self {
        let members = candidates.members();
        let pool = Pool {
            candidates: candidates.workspace.len(),
            in_set: members.clone().count(),
            eligible: members.clone().filter(|member| is_eligible(member)).count(),
            busy: members.filter(|member| is_busy(member)).count(),
        };
        let hour = TimeZone::UTC.to_datetime(Timestamp::from(at)).hour();
        Self {
            pool,
            hour,
            step: tier.map_or(1, |tier| tier.step),
        }
    }
}

/// The features of dataset schema 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Features {
    /// The score's first term, or 0.5.
    pub stage_record: f64,
    /// 1 if the score has that term.
    pub has_stage_record: f64,
    /// ln(1 + the agent's runs at the stage).
    pub stage_runs: f64,
    /// The smoothed share of its holds that it claimed.
    pub success_rate: f64,
    /// ln(1 + the seconds since its last run).
    pub recency: f64,
    /// 1 if it has never run.
    pub never_dispatched: f64,
    /// 1 if it has no roster row.
    pub direct: f64,
    /// The ladder's step.
    pub tier_step: f64,
    /// The sine of the hour of the day.
    pub hour_sin: f64,
    /// Its cosine.
    pub hour_cos: f64,
    /// ln(1 + the eligible agents).
    pub eligible_candidates: f64,
    /// The share of the candidate set that was busy.
    pub pool_busy: f64,
}

impl Features {
    /// `None` for an agent that is not eligible.
    pub(crate) fn of(candidate: &Candidate, context: &Context) -> Option<Self> {
        let terms = candidate.score.filter(|_| is_eligible(candidate))?.terms;
        let Context { pool, hour, step } = *context;
        let (hour_sin, hour_cos) = (TAU * f64::from(hour) / 24.0).sin_cos();
        Some(Self {
            stage_record: terms.stage_record.unwrap_or(0.5),
            has_stage_record: terms.stage_record.is_some().into(),
            stage_runs: candidate
                .stage_history
                .map_or(0.0, |history| f64::from(history.runs).ln_1p()),
            success_rate: terms.success_rate,
            recency: (terms.since_last_dispatch_s as f64).ln_1p(),
            never_dispatched: (terms.since_last_dispatch_s >= Terms::NEVER_DISPATCHED).into(),
            direct: (candidate.candidate.source == Some(Source::Direct)).into(),
            tier_step: step.into(),
            hour_sin,
            hour_cos,
            eligible_candidates: (pool.eligible as f64).ln_1p(),
            pool_busy: pool.busy as f64 / pool.in_set.max(1) as f64,
        })
    }
}

/// Anything that a model can weigh: schema 1's features, a `logistic@2` model's track records, and the card.
/// Tags come on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub(crate) enum Input {
    StageRecord,
    HasStageRecord,
    StageRuns,
    SuccessRate,
    Recency,
    NeverDispatched,
    Direct,
    TierStep,
    HourSin,
    HourCos,
    EligibleCandidates,
    PoolBusy,
    AgentRecord,
    LaneRecord,
    RecordChance,
    Priority,
    EarlierTries,
}

/// The features that differ between a decision's candidates. The rest cannot change a choice.
pub(crate) const OWN_INPUTS: [Input; 6] = [
    Input::StageRecord,
    Input::StageRuns,
    Input::SuccessRate,
    Input::Recency,
    Input::NeverDispatched,
    Input::Direct,
];

/// The records' chance for the agent, and what is known of the card besides its tags.
#[cfg(feature = "fit")]
pub(crate) const CARD_INPUTS: [Input; 3] =
    [Input::RecordChance, Input::Priority, Input::EarlierTries];

/// The values of those three. Priorities have no scale, so a great one is damped.
pub(crate) fn card_values(record_log_odds: f64, priority: f64, tries: u32) -> [f64; 3] {
    let priority = priority.clamp(-1e9, 1e9);
    [
        record_log_odds,
        priority.abs().ln_1p().copysign(priority),
        tries.min(3).into(),
    ]
}

pub(crate) fn log_odds(chance: f64) -> f64 {
    let chance = chance.clamp(0.01, 0.99);
    (chance / (1.0 - chance)).ln()
}

impl Input {
    /// `track` is the agent's record anywhere, and then at this lane. `card` comes from [`card_values`].
    pub(crate) fn value(self, features: &Features, track: [f64; 2], card: [f64; 3]) -> f64 {
        match self {
            Self::StageRecord => features.stage_record,
            Self::HasStageRecord => features.has_stage_record,
            Self::StageRuns => features.stage_runs,
            Self::SuccessRate => features.success_rate,
            Self::Recency => features.recency,
            Self::NeverDispatched => features.never_dispatched,
            Self::Direct => features.direct,
            Self::TierStep => features.tier_step,
            Self::HourSin => features.hour_sin,
            Self::HourCos => features.hour_cos,
            Self::EligibleCandidates => features.eligible_candidates,
            Self::PoolBusy => features.pool_busy,
            Self::AgentRecord => track[0],
            Self::LaneRecord => track[1],
            Self::RecordChance => card[0],
            Self::Priority => card[1],
            Self::EarlierTries => card[2],
        }
    }
}
