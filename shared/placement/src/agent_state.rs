//! What we remember about an agent: above all its lease, the only guard of one live hold per agent.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{BoardId, CardRef, DecisionId, Limit, PullOrder, Stop, Time};

const FIRST_BAN: Duration = Duration::from_mins(5);
const LONGEST_BAN: Duration = Duration::from_mins(60);
/// Past this many outcomes both counts are halved, so that an agent can outlive its past.
const TALLY_SPAN: u32 = 200;
/// Hold times that are kept even with no limit in sight, so that a new limit has something to count.
const HOLD_TIMES_KEPT: u32 = 16;
/// A greater `maxRuns` counts as this, which keeps the item within DynamoDB's size.
pub const MAX_RUNS_COUNTED: u32 = 20_000;

/// Which write a state was read after. A change is stored only if that is still the latest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// Nothing was stored.
    #[default]
    Absent,
    /// The write with this random number.
    Written(u64),
}

/// An agent's right to one hold. It starts before that hold does, and ends after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// The decision that took it. `None` for a hold that another dispatcher made.
    pub decision: Option<DecisionId>,
    pub card: CardRef,
    /// Its end, on our clock.
    pub until: Time,
    /// The card's place in pull's order, by which a pass that has not read it knows whether it must give way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<PullOrder>,
}

/// How an agent's holds on one board have gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tally {
    /// Holds that it claimed.
    pub claimed: u32,
    /// Proven no-shows.
    pub expired: u32,
    /// Its latest hold there. The latest over all agents is when the board last had a turn.
    pub last_held_at: Option<Time>,
}

impl Tally {
    /// The score's second term.
    pub fn success_rate(self) -> f64 {
        f64::from(self.claimed + 1) / f64::from(self.claimed + self.expired + 2)
    }

    fn add(&mut self, claimed: u32, expired: u32) {
        let divisor = if self.claimed + self.expired >= TALLY_SPAN {
            2
        } else {
            1
        };
        self.claimed = self.claimed / divisor + claimed;
        self.expired = self.expired / divisor + expired;
    }
}

/// What follows a proven no-show, until the agent claims something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probation {
    /// No-shows in a row.
    pub strikes: u32,
    /// It gets no hold before this, and short ones after.
    pub banned_until: Time,
    /// Its latest run at the time. A later one, by pull too, ends the probation.
    pub last_seen: Option<Time>,
}

/// What we remember about one agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentState {
    /// The write that this was read after.
    #[serde(skip)]
    pub version: Version,
    /// Its lease, which may have expired.
    pub lease: Option<Lease>,
    /// Its record on each board.
    pub tallies: BTreeMap<BoardId, Tally>,
    /// Its probation, which a later run may have ended.
    pub probation: Option<Probation>,
    /// When a card last showed it at work. An older report that it is idle is out of date.
    pub working_at: Option<Time>,
    /// An operator's drain, which may have ended.
    pub drain: Option<Stop>,
    /// When its latest holds were made, in Unix milliseconds, oldest first.
    hold_times: Vec<i64>,
    /// The greatest `maxRuns` that it has been under.
    hold_times_wanted: u32,
}

impl AgentState {
    /// The same state, as read after the write `version`.
    pub fn read_as(self, version: Version) -> Self {
        Self { version, ..self }
    }

    /// Takes `lease` for a hold that is not ours. Any lease that it replaces is not cut short.
    pub fn cover(&mut self, lease: &Lease) {
        let until = self
            .lease
            .as_ref()
            .map_or(lease.until, |own| own.until.max(lease.until));
        self.lease = Some(Lease {
            until,
            ..lease.clone()
        });
    }

    /// Its lease, unless that has expired.
    pub fn live_lease(&self, now: Time) -> Option<&Lease> {
        self.lease.as_ref().filter(|lease| now < lease.until)
    }

    /// Whether it is drained at `now`.
    pub fn is_drained(&self, now: Time) -> bool {
        self.drain.as_ref().is_some_and(|drain| drain.holds_at(now))
    }

    /// Its probation, unless it has run since: `last_seen` is its latest run.
    pub fn probation_given(&self, last_seen: Option<Time>) -> Option<Probation> {
        self.probation
            .filter(|probation| last_seen <= probation.last_seen)
    }

    /// Its record on `board`.
    pub fn tally(&self, board: &BoardId) -> Tally {
        self.tallies.get(board).copied().unwrap_or_default()
    }

    /// Whether one more hold would break `limit`. A hold that is in doubt counts.
    pub fn has_reached(&self, limit: &Limit, now: Time) -> bool {
        let from = (now - Duration::from_hours(limit.window_hours.into())).as_millis();
        self.hold_times.iter().filter(|at| **at >= from).count()
            >= limit.max_runs.min(MAX_RUNS_COUNTED) as usize
    }

    /// Takes the lease. The hold is counted in the same item, so limits hold under the same condition.
    pub(crate) fn take_lease(&mut self, lease: Lease, limits: &[Limit], now: Time) {
        let wanted = limits
            .iter()
            .map(|limit| limit.max_runs.min(MAX_RUNS_COUNTED));
        self.hold_times_wanted = wanted.fold(self.hold_times_wanted, u32::max);
        self.hold_times.push(now.as_millis());
        // One spare, since a refusal takes the newest back.
        let kept = self.hold_times_wanted.max(HOLD_TIMES_KEPT) as usize + 1;
        self.hold_times
            .drain(..self.hold_times.len().saturating_sub(kept));
        self.tallies
            .entry(lease.card.board_id.clone())
            .or_default()
            .last_held_at = Some(now);
        self.lease = Some(lease);
    }

    /// Ends the lease at `until` or sooner, but only if it is still `decision`'s.
    pub(crate) fn shorten_lease(&mut self, decision: &DecisionId, until: Time) {
        if let Some(lease) = self
            .lease
            .as_mut()
            .filter(|lease| lease.decision.as_ref() == Some(decision))
        {
            lease.until = lease.until.min(until);
        }
    }

    /// Frees the lease, but only if it is still `decision`'s.
    pub(crate) fn free_lease(&mut self, decision: &DecisionId) {
        self.lease
            .take_if(|lease| lease.decision.as_ref() == Some(decision));
    }

    /// The hold that was asked for at `asked_at` was refused, so no limit counts it.
    pub(crate) fn uncount_hold(&mut self, asked_at: Time) {
        if let Some(position) = self
            .hold_times
            .iter()
            .rposition(|at| *at == asked_at.as_millis())
        {
            self.hold_times.remove(position);
        }
    }

    pub(crate) fn credit_claim(&mut self, board: &BoardId) {
        self.tallies.entry(board.clone()).or_default().add(1, 0);
        self.probation = None;
    }

    pub(crate) fn blame_no_show(&mut self, board: &BoardId, last_seen: Option<Time>, now: Time) {
        self.tallies.entry(board.clone()).or_default().add(0, 1);
        let earlier = self
            .probation_given(last_seen)
            .map_or(0, |probation| probation.strikes);
        let ban = FIRST_BAN
            .saturating_mul(2_u32.saturating_pow(earlier))
            .min(LONGEST_BAN);
        self.probation = Some(Probation {
            strikes: earlier + 1,
            banned_until: now + ban,
            last_seen,
        });
    }
}
