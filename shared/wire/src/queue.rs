//! The messages of the card queue and the tick queue. Each may arrive twice, late or never.

use placement::{BoardId, CardRef, StageKey, Time};
use serde::{Deserialize, Serialize};

/// What a message of the card queue asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Work {
    /// A card has become ready.
    Ready {
        card: CardRef,
        /// The stage that the event named.
        stage_key: StageKey,
        /// When it became ready, on SuperPipeline's clock.
        ready_at: Time,
    },
    /// A card's next deadline has come.
    Timer {
        card: CardRef,
        /// The deadline.
        due: Time,
    },
    /// Something changed on a board. Any pass over it that started after `asked_at` answers this.
    Board {
        board_id: BoardId,
        /// When the change was heard of.
        asked_at: Time,
    },
    /// The relay function has refused a delivery for its signature. It cannot write to the table itself.
    Refused { at: Time, cause: String },
    /// Some boards have more runs to count than a pass reads. The table lists them.
    Past,
}

impl Work {
    pub fn board(&self) -> Option<&BoardId> {
        match self {
            Self::Ready { card, .. } | Self::Timer { card, .. } => Some(&card.board_id),
            Self::Board { board_id, .. } => Some(board_id),
            Self::Refused { .. } | Self::Past => None,
        }
    }
}

/// A message of the card queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    #[serde(flatten)]
    pub work: Work,
    /// How many messages led to this one. It bounds a chain, since Lambda's own guard is switched off.
    #[serde(default)]
    pub hops: u32,
    /// When the relay function took the `card.ready` that caused it, if one did.
    #[serde(rename = "heardAt", skip_serializing_if = "Option::is_none")]
    pub heard_at: Option<Time>,
}

impl Message {
    /// Its board, by which the queue is shared out fairly.
    pub fn group(&self) -> String {
        self.work
            .board()
            .map_or_else(|| "workspace".to_owned(), ToString::to_string)
    }
}

impl From<Work> for Message {
    fn from(work: Work) -> Self {
        Self {
            work,
            hops: 0,
            heard_at: None,
        }
    }
}

/// A message of the tick queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Tick {
    /// Sweep every board, unless the sweep for `at` has run.
    Sweep {
        /// A multiple of the sweep interval.
        at: Time,
        /// How many failed tries led to this one.
        #[serde(default)]
        hops: u32,
    },
    /// Sweep these boards: a part of a sweep that is too large for one invocation.
    Part {
        /// The sweep that it belongs to.
        at: Time,
        boards: Vec<BoardId>,
        /// How many boards the whole sweep has.
        of: usize,
        /// Whether to set the boards' windows whatever the table says of them.
        #[serde(default)]
        afresh: bool,
        #[serde(default)]
        hops: u32,
    },
}
