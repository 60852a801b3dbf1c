//! How a pass ended for each board and card. Retries and metrics follow from this alone.

use std::collections::BTreeMap;
use std::time::Duration;

use placement::{BoardId, CardRef, Time};
use store::health::Dependency;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum PassOutcome {
    /// Nothing more is owed until its next event, timer or sweep.
    #[default]
    Done,
    /// The same, but it has a deadline ahead whose timer was queued by an earlier pass, if at all.
    Waiting { due: Time },
    /// Other passes kept getting ahead of this one.
    Contended,
    Failed {
        dependency: Dependency,
        cause: String,
        /// Whether it had not been failing before this pass.
        is_new: bool,
        /// The service has asked for no request before this.
        rest_until: Option<Time>,
    },
}

impl PassOutcome {
    /// Whether another pass within seconds could do better.
    pub fn is_unfinished(&self) -> bool {
        matches!(self, Self::Contended | Self::Failed { .. })
    }

    /// How much longer its service has asked to be left alone.
    pub(crate) fn rest_left(&self, now: Time) -> Duration {
        match self {
            Self::Failed {
                rest_until: Some(until),
                ..
            } => until.since(now),
            _ => Duration::ZERO,
        }
    }

    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::Failed { cause, .. } => Some(cause),
            _ => None,
        }
    }
}

/// The outcomes of one pass. Whatever is not listed is done.
#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    pub(crate) boards: BTreeMap<BoardId, PassOutcome>,
    pub(crate) cards: BTreeMap<CardRef, PassOutcome>,
}

impl Outcomes {
    /// The board's own failure, or else the first of its cards that is unfinished.
    pub fn of_board(&self, board: &BoardId) -> &PassOutcome {
        let cards = self.cards.range(CardRef::new(board, &0.into())..);
        let own_cards = cards
            .take_while(|(card, _)| card.board_id == *board)
            .map(|(_, outcome)| outcome);
        let mut outcomes = self.boards.get(board).into_iter().chain(own_cards);
        outcomes
            .find(|outcome| outcome.is_unfinished())
            .unwrap_or(&PassOutcome::Done)
    }

    /// A card that has no outcome of its own shares that of its board's read.
    pub fn of_card(&self, card: &CardRef) -> &PassOutcome {
        let outcome = self
            .cards
            .get(card)
            .or_else(|| self.boards.get(&card.board_id));
        outcome.unwrap_or(&PassOutcome::Done)
    }
}
