//! What advice on spending rests on, and what its rules share.

use std::time::Duration;

use placement::{AgentRecord, BoardRecords, LaneRecords, Rules, Time, Usd};

use crate::{Content, Kind};

/// An agent that has not run in a lane for this long may have left, so advice does not count on it.
const GONE_AFTER: Duration = Duration::from_hours(7 * 24);

/// How a board's runs have gone, and the settings that it is placed by.
#[derive(Clone, Copy, Debug)]
pub struct Results<'a> {
    /// The board's records.
    pub records: &'a BoardRecords,
    /// The board's worth, if that was set by hand.
    pub worth: Option<Usd>,
    /// The settings of placing.
    pub rules: &'a Rules,
    /// An agent that has had no run for this long costs nothing now, and is not named.
    pub window: Duration,
    /// The time.
    pub now: Time,
}

impl Results<'_> {
    pub(super) fn has_run_within(&self, span: Duration, agent: &AgentRecord) -> bool {
        agent.last_run_at() >= Some(self.now - span)
    }

    pub(super) fn without_the_gone(&self, lane: &LaneRecords) -> LaneRecords {
        let mut lane = lane.clone();
        let span = GONE_AFTER.max(self.window);
        lane.agents
            .retain(|_, agent| self.has_run_within(span, agent));
        lane
    }
}

/// The kind of a piece of advice, and what it says.
pub(super) type Proposal = (Kind, Content);

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
