//! How each agent has fared when held: anywhere, and at each lane.
//!
//! A stored `logistic@2` model scores with the tallies that it was trained with. A newer one uses the board's
//! records, and its training replays these only for the decisions that were made without any.

use std::collections::BTreeMap;

use placement::{AgentId, BoardId, StageKey};
use serde::{Deserialize, Serialize};

/// What a tally keeps of itself at each new hold, so that it reflects about its last 200.
const MEMORY: f64 = 0.995;
/// A tally starts as this many holds at the rate of the wider one.
const PRIOR_HOLDS: f64 = 10.0;

/// Successes and holds, both faded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally(f64, f64);

impl Tally {
    fn add(&mut self, success: bool) {
        *self = Self(self.0 * MEMORY + f64::from(success), self.1 * MEMORY + 1.0);
    }

    fn rate(self, prior: f64) -> f64 {
        (self.0 + PRIOR_HOLDS * prior) / (self.1 + PRIOR_HOLDS)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct AgentTallies {
    anywhere: Tally,
    lanes: BTreeMap<BoardId, BTreeMap<StageKey, Tally>>,
}

/// Every agent's track record, as of a model's training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrackRecords {
    fleet: Tally,
    agents: BTreeMap<AgentId, AgentTallies>,
}

impl TrackRecords {
    /// The log odds of the agent's success anywhere, and then at this lane. A stranger reads as the fleet does.
    pub(crate) fn of(&self, agent: &AgentId, board: &BoardId, stage: &StageKey) -> [f64; 2] {
        let tallies = self.agents.get(agent);
        let at_lane = tallies
            .and_then(|tallies| tallies.lanes.get(board)?.get(stage))
            .copied();
        let anywhere = tallies
            .map(|tallies| tallies.anywhere)
            .unwrap_or_default()
            .rate(self.fleet.rate(0.5));
        [anywhere, at_lane.unwrap_or_default().rate(anywhere)]
            .map(|rate| (rate / (1.0 - rate)).ln())
    }

    /// Counts one hold.
    pub fn add(&mut self, agent: &AgentId, board: &BoardId, stage: &StageKey, success: bool) {
        self.fleet.add(success);
        let tallies = self.agents.entry(agent.clone()).or_default();
        tallies.anywhere.add(success);
        tallies
            .lanes
            .entry(board.clone())
            .or_default()
            .entry(stage.clone())
            .or_default()
            .add(success);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(records: &TrackRecords, agent: &str, stage: &str) -> [f64; 2] {
        records.of(&agent.into(), &1.into(), &stage.into())
    }

    #[test]
    fn an_agent_can_be_good_at_one_lane_and_bad_at_another() {
        let mut records = TrackRecords::default();
        for (stage, success) in [("code", true), ("review", false)].repeat(50) {
            records.add(&"oak".into(), &1.into(), &stage.into(), success);
        }
        let at = |stage| record(&records, "oak", stage)[1];
        assert!(at("code") > 2.0 && at("review") < -2.0 && at("elsewhere").abs() < 0.1);
    }

    #[test]
    fn recent_holds_outweigh_a_longer_past() {
        let mut records = TrackRecords::default();
        for hold in 0..2400 {
            records.add(&"oak".into(), &1.into(), &"code".into(), hold < 2000);
        }
        assert!(record(&records, "oak", "code")[0] < -1.0);
    }
}
