//! One card of a pass: what we remember of it, beside what SuperPipeline showed.

use std::sync::Arc;

use crate::{AgentId, Card, CardState, Detail, NotReady, OpenHold, Pool, Run, Time, Visit};

/// What a read of a card showed. The read must have started after the card's state was read.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Seen(Box<Card>),
    /// The card, or its board, does not exist.
    Gone,
    /// We have written to SuperPipeline since, so the read proves nothing.
    Stale,
}

#[derive(Clone, Debug)]
pub struct CardSnapshot {
    pub state: CardState,
    pub observation: Observation,
    /// When the read of the card was started.
    pub read_at: Time,
    /// Whether all its board's cards were read, and the roster too if that could matter.
    pub read_with_board: bool,
    /// Whether its board is opted in and not paused.
    pub placing: bool,
    pub not_ready: Option<NotReady>,
    /// The `readyAt` of the `card.ready` that this pass answers.
    pub announced_at: Option<Time>,
    /// When SuperPipeline was last known to be failing on its board.
    pub last_outage: Option<Time>,
    /// Its agents, if [`CardSnapshot::needs_pool`] and they could be read.
    pub pool: Option<Arc<Pool>>,
    /// Its runs, oldest first, if [`CardSnapshot::needs_runs`] and they could be read.
    pub runs: Option<Vec<Run>>,
}

impl CardSnapshot {
    /// A card that was read alone, on a board that is placing and has had no outage.
    pub fn new(
        state: CardState,
        observation: Observation,
        not_ready: Option<NotReady>,
        read_at: Time,
    ) -> Self {
        Self {
            state,
            observation,
            read_at,
            read_with_board: false,
            placing: true,
            not_ready,
            announced_at: None,
            last_outage: None,
            pool: None,
            runs: None,
        }
    }

    /// The card, if it was seen.
    pub fn card(&self) -> Option<&Card> {
        match &self.observation {
            Observation::Seen(card) => Some(card),
            Observation::Gone | Observation::Stale => None,
        }
    }

    /// The open decision whose hold the card shows.
    pub fn shown_hold(&self) -> Option<&OpenHold> {
        self.state.maker_of(self.card()?.hold.as_ref()?)
    }

    /// The agent that is working on the card.
    pub(crate) fn worker(&self) -> Option<&AgentId> {
        let card = self.card()?;
        card.current_run.as_ref().and(card.last_agent.as_ref())
    }

    /// Whether our state is about the visit that the card is on.
    pub fn is_on_same_visit(&self) -> bool {
        self.card()
            .is_some_and(|card| self.state.visit == Some(Visit::of(card)))
    }

    /// Why the visit that our state is about is over, if it is.
    pub(crate) fn visit_ending(&self) -> Option<Detail> {
        match self.not_ready {
            _ if self.card().is_none_or(|card| card.archived) => Some(Detail::CardGone),
            _ if !self.is_on_same_visit() => Some(Detail::CardMoved),
            Some(NotReady::Running | NotReady::NotSubmitted | NotReady::NotALane) => {
                Some(Detail::CardMoved)
            }
            _ if !self.placing => Some(Detail::BoardStopped),
            _ => None,
        }
    }

    /// Whether a look or a decision may be due, for which its agents must be read.
    pub fn needs_pool(&self, now: Time) -> bool {
        let Some(card) = self.card() else {
            return false;
        };
        if !self.placing || self.not_ready.is_some() {
            return false;
        }
        if card.hold.is_some() {
            return self.is_on_same_visit()
                && self.shown_hold().is_some_and(|open| open.look_at() <= now);
        }
        let in_doubt = self
            .state
            .doubt()
            .is_some_and(|doubt| self.read_at < doubt.until);
        let resting = self.state.is_left_to_pull() || self.state.ladder.is_backing_off(now);
        !(in_doubt || resting && self.is_on_same_visit())
    }

    /// Whether the card, once settled, is in need of a decision.
    pub(crate) fn is_due(&self, now: Time) -> bool {
        let state = &self.state;
        let is_settled = state.doubt().is_none() && (state.is_empty() || self.is_on_same_visit());
        let has_no_lasting_hold = state.holds().is_none_or(|holds| {
            let is_ending = now >= holds.newest.move_at() || holds.newest.excuse().is_some();
            holds.earlier.is_none() && self.shown_hold().is_some() && is_ending
        });
        is_settled
            && has_no_lasting_hold
            && !state.ladder.is_backing_off(now)
            && self.needs_pool(now)
    }

    /// Whether it was claimed, and only its attempts can tell by whom.
    pub fn needs_runs(&self) -> bool {
        let (Some(card), Some(visit)) = (self.card(), &self.state.visit) else {
            return false;
        };
        let matters = self.state.holds().is_some()
            || self.state.is_left_to_pull()
            || !self.state.barred.is_empty();
        let is_plain = card.attempt_count == visit.attempts + 1
            && card.current_run.is_some()
            && card.stage == visit.stage;
        matters && card.attempt_count > visit.attempts && !is_plain
    }
}
