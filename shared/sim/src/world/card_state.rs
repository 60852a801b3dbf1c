//! A card as it stands, and the events about one.

use std::cmp::Ordering;

use placement::{CardRef, StageKey, Time};
use strum::IntoStaticStr;

use super::{Card, Hold};

/// Where a card is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    /// It waits to be claimed.
    Submitted,
    /// An agent has it.
    Working,
    /// It is parked for a person.
    InputRequired,
    /// It has left its last stage.
    Completed,
    /// A person turned its work down for good.
    Rejected,
}

/// Why a card is parked for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Parking {
    /// It failed twice at its stage, or was sent back too often.
    RepeatedFailure,
    /// Its agent could not go on.
    Blocked,
    /// Its work waits for approval.
    Review,
    /// An agent outside its grant tried to claim it.
    NotAuthorised,
}

/// A card as it stands.
#[derive(Clone, Debug)]
pub struct CardState {
    /// Which card.
    pub id: CardRef,
    /// What it is like.
    pub card: Card,
    /// The stage that it is at.
    pub stage: StageKey,
    /// Its state.
    pub state: State,
    /// Why it is parked, if it is.
    pub parked_for: Option<Parking>,
    /// Whether it carries a wrong result that nobody has noticed.
    pub is_flawed: bool,
    /// When it was made.
    pub created_at: Time,
    /// When it came to its stage.
    pub stage_since: Time,
    /// When it came to its state, or was last made ready.
    pub state_since: Time,
    /// When it was archived.
    pub archived_at: Option<Time>,
    /// Whether SuperPipeline answers that there is no such card.
    pub deleted: bool,
    pub(crate) board: usize,
    pub(crate) runs: Vec<usize>,
    pub(super) failures_here: u32,
    pub(super) times_sent_back: u32,
    pub(super) window_until: Option<Time>,
    /// The last hold made, which may have lapsed or be for another stage.
    pub(super) hold: Option<Hold>,
    pub(super) open_span: Option<usize>,
}

impl CardState {
    /// How many runs it has had, at all stages.
    pub fn attempt_count(&self) -> usize {
        self.runs.len()
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.state == State::Submitted && self.archived_at.is_none()
    }

    pub(crate) fn claim_order(&self, other: &Self) -> Ordering {
        let after_priority = |card: &Self| {
            (
                card.card.due_at.is_none(),
                card.card.due_at,
                card.created_at,
            )
        };
        (other.card.priority.total_cmp(&self.card.priority))
            .then_with(|| after_priority(self).cmp(&after_priority(other)))
    }
}

/// Something for the relay to deliver. The world itself emits only `card.ready`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Its name, such as `card.ready`.
    pub name: &'static str,
    /// Its place among the world's events.
    pub sequence: u64,
    /// The card.
    pub card: CardRef,
    /// The card's stage.
    pub stage: StageKey,
    /// When it happened.
    pub at: Time,
    /// The end of the card's window.
    pub window_until: Option<Time>,
}
