//! What a pass covers, and why it runs.

use std::collections::BTreeMap;

use placement::{BoardId, CardRef, StageKey, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// An event or a timer has come.
    #[default]
    Message,
    /// `afresh` follows a start or a gap in the sweeps, when what the table says of the windows may be wrong.
    Sweep { afresh: bool },
    /// An operator asks what a sweep would do.
    Plan,
    /// An operator asks about one card, whose agents are read even if nothing is due.
    Why,
}

impl Purpose {
    pub(crate) fn is_sweep(self) -> bool {
        matches!(self, Self::Sweep { .. })
    }

    pub(crate) fn is_for_a_person(self) -> bool {
        matches!(self, Self::Plan | Self::Why)
    }
}

/// What a `card.ready` said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    pub stage: StageKey,
    /// On SuperPipeline's clock.
    pub ready_at: Time,
    /// When the relay function took it.
    pub heard_at: Option<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub purpose: Purpose,
    /// Single cards. Their boards are not read whole.
    pub cards: Vec<CardRef>,
    /// More single cards, each left out if an earlier pass has answered its event.
    pub announced: BTreeMap<CardRef, Announcement>,
    /// Whole boards.
    pub boards: Vec<BoardId>,
}

impl Scope {
    pub(crate) fn is_empty(&self) -> bool {
        self.cards.is_empty() && self.announced.is_empty() && self.boards.is_empty()
    }
}
