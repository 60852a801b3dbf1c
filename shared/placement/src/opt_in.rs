//! What operators have asked for: which boards to place on, and how.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BoardId, Time, Usd};

/// An operator's order to stop for a while: a pause of placing, or a drain of one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stop {
    /// When it was given.
    pub since: Time,
    /// When it ends by itself.
    pub until: Option<Time>,
    pub note: Option<String>,
}

impl Stop {
    /// Whether it is in force at `now`.
    pub fn holds_at(&self, now: Time) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

/// A board that was opted in, now or once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Board {
    pub board_id: BoardId,
    /// Whether it is opted in now.
    pub enabled: bool,
    /// When it was first opted in.
    pub created_at: Time,
    /// When an operator last changed it.
    pub updated_at: Time,
    /// Its own placement window, if not the usual one.
    pub window_seconds: Option<u32>,
    /// How long `card.ready` events are gathered, so that a burst is matched together.
    #[serde(default)]
    pub gather_seconds: u32,
    /// What a finished card is worth, if that was set by hand. Cost then decides in all its lanes.
    #[serde(default)]
    pub worth_usd: Option<Usd>,
    pub paused: Option<Stop>,
}

impl Board {
    /// A board that is opted in for the first time.
    pub fn new(board_id: BoardId, now: Time) -> Self {
        Self {
            board_id,
            enabled: true,
            created_at: now,
            updated_at: now,
            window_seconds: None,
            gather_seconds: 0,
            worth_usd: None,
            paused: None,
        }
    }

    /// Whether cards are placed on it at `now`, given any pause of the whole workspace.
    pub fn is_placing(&self, all_paused: Option<&Stop>, now: Time) -> bool {
        self.enabled
            && !self
                .paused
                .iter()
                .chain(all_paused)
                .any(|pause| pause.holds_at(now))
    }
}
