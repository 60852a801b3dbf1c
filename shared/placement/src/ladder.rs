//! A card's stay at a stage, and its way through the best agents during that stay.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{AgentId, Card, DecisionId, StageKey, Time, seconds};

const LONGEST_BACK_OFF: Duration = Duration::from_mins(5);

/// One stay of a card at a stage. A new stay, or a new attempt, starts a new ladder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visit {
    pub stage: StageKey,
    /// The card's `stageSince`.
    pub since: Option<Time>,
    /// How many runs the card had had when the visit began.
    pub attempts: u32,
}

impl Visit {
    /// The visit that `card` is on.
    pub fn of(card: &Card) -> Self {
        Self {
            stage: card.stage.clone(),
            since: card.stage_since,
            attempts: card.attempt_count,
        }
    }
}

/// The holds of one visit: the winner's, then each runner-up's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ladder {
    /// Its first decision that chose an agent. All its holds carry this id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<DecisionId>,
    /// The agents that have had a hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<AgentId>,
    /// The agents that SuperPipeline refused, each left out until a time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub refused: BTreeMap<AgentId, Time>,
    /// Holds in a row that failed through no fault of the agent.
    pub faults: u32,
    /// After such a failure, no new try before this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
}

impl Ladder {
    /// The step that the next decision is at.
    pub fn next_step(&self) -> u32 {
        self.passed_over.len() as u32 + 1
    }

    /// Whether a failed write is still being waited out.
    pub fn is_backing_off(&self, now: Time) -> bool {
        self.retry_at.is_some_and(|at| now < at)
    }

    pub(crate) fn back_off(&mut self, now: Time) {
        self.faults += 1;
        let wait = seconds(2_u32.saturating_pow(self.faults));
        self.retry_at = Some(now + wait.min(LONGEST_BACK_OFF));
    }
}
