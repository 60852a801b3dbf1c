//! All that one pass has read. Settling and placing are functions of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::assess::Question;
use crate::{
    AgentId, AgentState, BoardId, CardRef, CardSnapshot, CardState, Change, Hold, Lease,
    Observation, Rules, Time, Version, WaitQueues,
};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub rules: Rules,
    pub cards: BTreeMap<CardRef, CardSnapshot>,
    /// The agents that were read. One with nothing stored has the default state.
    pub agents: HashMap<AgentId, AgentState>,
    /// The waiting cards of boards that were not read whole: those of `cards`, and those that share their agents.
    pub queues: BTreeMap<BoardId, WaitQueues>,
    /// Holds that our credential made and our table never recorded: the work of a second dispatcher.
    pub foreign_holds: BTreeMap<CardRef, Hold>,
    /// How often deciding has asked for more to be read.
    pub(crate) further_reads: usize,
    pub(crate) read_on_request: BTreeSet<CardRef>,
    pub(crate) has_read_queues: bool,
}

impl Snapshot {
    /// A snapshot with nothing read yet.
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            ..Self::default()
        }
    }

    /// The agent's lease, unless that has expired.
    pub fn lease_of(&self, agent: &AgentId, now: Time) -> Option<&Lease> {
        self.agents.get(agent)?.live_lease(now)
    }

    /// Takes in `change`, which was stored as `version`.
    pub fn apply(&mut self, change: &Change, version: Version) {
        if let Some(card) = self.cards.get_mut(&change.card) {
            let version = if change.state.is_empty() {
                Version::Absent
            } else {
                version
            };
            card.state = CardState {
                version,
                ..change.state.clone()
            };
            if change.outdates_observation {
                card.observation = Observation::Stale;
            }
        }
        for (id, state) in &change.agents {
            self.agents
                .insert(id.clone(), state.clone().read_as(version));
        }
    }

    /// What the filters need to know about `card`, if its pool was read.
    pub(crate) fn question<'a>(&'a self, card: &'a CardRef, now: Time) -> Option<Question<'a>> {
        let seen = self.cards.get(card)?;
        let pool = seen.pool.as_deref()?;
        Some(Question {
            board: &card.board_id,
            pool,
            card: seen.card()?,
            runs: seen.runs.as_deref(),
            ladder: &seen.state.ladder,
            agents: &self.agents,
            taken_earlier: &|_| None,
            now,
        })
    }
}
