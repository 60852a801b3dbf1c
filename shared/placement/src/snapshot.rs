//! All that one pass has read. Settling and placing are functions of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::assess::Question;
use crate::{
    AgentId, AgentState, Card, CardRef, CardState, Change, NotReady, OpenHold, Pool, Rules, Run,
    Time, Version, Visit,
};

/// What a read of a card showed. The read must have started after the card's state was read.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    /// The card.
    Seen(Box<Card>),
    /// The card, or its board, does not exist.
    Gone,
    /// We have written to SuperPipeline since, so the read proves nothing.
    Stale,
}

/// One card of a pass.
#[derive(Clone, Debug)]
pub struct CardSnapshot {
    /// What we remember of it.
    pub state: CardState,
    /// What SuperPipeline showed.
    pub observation: Observation,
    /// When that read was started.
    pub read_at: Time,
    /// Whether its board is opted in and not paused.
    pub placing: bool,
    /// What keeps it from being placed.
    pub not_ready: Option<NotReady>,
    /// Its agents, if [`CardSnapshot::needs_pool`] and they could be read.
    pub pool: Option<Arc<Pool>>,
    /// Its runs, oldest first, if [`CardSnapshot::needs_runs`] and they could be read.
    pub runs: Option<Vec<Run>>,
}

impl CardSnapshot {
    /// The card, if it was seen.
    pub fn card(&self) -> Option<&Card> {
        match &self.observation {
            Observation::Seen(card) => Some(card),
            Observation::Gone | Observation::Stale => None,
        }
    }

    /// The open decision whose hold the card shows.
    pub fn shown_hold(&self) -> Option<&OpenHold> {
        self.state
            .open
            .get(self.state.position_of(self.card()?.hold.as_ref()?)?)
    }

    /// Whether our state is about the visit that the card is on.
    pub(crate) fn is_on_same_visit(&self) -> bool {
        self.card()
            .is_some_and(|card| self.state.visit == Some(Visit::of(card)))
    }

    /// Whether a look or a decision may be due, for which its agents must be read.
    pub fn needs_pool(&self, now: Time) -> bool {
        let Some(card) = self
            .card()
            .filter(|_| self.placing && self.not_ready.is_none())
        else {
            return false;
        };
        if card.hold.is_some() {
            return self.is_on_same_visit()
                && self.shown_hold().is_some_and(|open| open.look_at() <= now);
        }
        let in_doubt = self
            .state
            .doubt
            .as_ref()
            .is_some_and(|doubt| self.read_at < doubt.until);
        let resting =
            self.state.is_left_to_pull() || self.state.ladder.retry_at.is_some_and(|at| now < at);
        !(in_doubt || resting && self.is_on_same_visit())
    }

    /// Whether it was claimed, and only its attempts can tell by whom.
    pub fn needs_runs(&self) -> bool {
        let (Some(card), Some(visit)) = (self.card(), &self.state.visit) else {
            return false;
        };
        let matters = !self.state.open.is_empty()
            || self.state.is_left_to_pull()
            || !self.state.barred.is_empty();
        let is_plain = card.attempt_count == visit.attempts + 1
            && card.current_run.is_some()
            && card.stage == visit.stage;
        matters && card.attempt_count > visit.attempts && !is_plain
    }
}

/// All that one pass has read.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The settings.
    pub rules: Rules,
    /// The cards.
    pub cards: BTreeMap<CardRef, CardSnapshot>,
    /// The agents that were read. One with nothing stored has the default state.
    pub agents: HashMap<AgentId, AgentState>,
}

impl Snapshot {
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
