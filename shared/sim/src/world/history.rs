//! What a world keeps of holds, runs and outages, for tests to read back.

use placement::{AgentId, BoardId, CardRef, RunId, StageKey, Time};

/// A card kept for one agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    /// Who it is for.
    pub agent: AgentId,
    /// The id that its maker sent.
    pub decision_id: String,
    /// The stage that it was made at, and is live at.
    pub stage: StageKey,
    /// When it lapses.
    pub until: Time,
}

/// A stretch of time in which a hold was live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HoldSpan {
    /// The card.
    pub card: CardRef,
    /// The hold.
    pub hold: Hold,
    /// When it was made, or revived.
    pub from: Time,
    /// When it ended, or will end if nothing happens. It is not live at this instant.
    pub to: Time,
}

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The card goes on.
    Completed,
    /// A review is complete, and sends the card back to the stage that it reviews.
    ChangesNeeded,
    /// The work waits for a person to approve or reject it.
    Submitted,
    /// The work missed a requirement of its stage. The card is queued again, or parked if it has failed here before.
    Unmet,
    /// The agent needs a person, and the card is parked.
    Blocked,
    /// The agent failed. The card is queued again, or parked if it has failed here before.
    Crashed,
    /// The agent fell silent, with the same effect.
    Reclaimed,
    /// The card is queued again, with no penalty.
    Released,
    /// A person moved the card.
    Moved,
}

impl Ending {
    /// The `outcome` that SuperPipeline gives such a run.
    pub fn outcome(self) -> &'static str {
        match self {
            Self::Completed | Self::ChangesNeeded => "completed",
            Self::Submitted => "submitted",
            Self::Unmet | Self::Blocked => "blocked",
            Self::Crashed => "crashed",
            Self::Reclaimed => "reclaimed",
            Self::Released => "released",
            Self::Moved => "moved",
        }
    }

    /// Whether the run looked like a success as it ended. One that was released or moved was neither.
    pub(crate) fn succeeded(self) -> Option<bool> {
        match self {
            Self::Completed | Self::ChangesNeeded | Self::Submitted => Some(true),
            Self::Unmet | Self::Blocked | Self::Crashed | Self::Reclaimed => Some(false),
            Self::Released | Self::Moved => None,
        }
    }
}

/// One agent's attempt at one card.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// Its id.
    pub id: RunId,
    /// The card.
    pub card: CardRef,
    /// The card's stage.
    pub stage: StageKey,
    /// Who claimed it.
    pub agent: AgentId,
    /// The model that it reports.
    pub model: Option<String>,
    /// What it will have cost when it ends.
    pub cost_usd: f64,
    /// The decision id of the hold that it was claimed under. With none, it was plainly pulled.
    pub under_hold: Option<String>,
    /// When the card became ready.
    pub ready_at: Time,
    /// When it was claimed.
    pub started_at: Time,
    /// When and how it ended.
    pub end: Option<(Time, Ending)>,
}

impl Run {
    /// Its `costUsd`, which is 0 until it has ended.
    pub fn reported_cost(&self) -> f64 {
        self.end.map_or(0.0, |_| self.cost_usd)
    }
}

/// A stretch of time in which SuperPipeline answered nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outage {
    /// When it went down.
    pub from: Time,
    /// When it came back, if it has.
    pub to: Option<Time>,
}

/// A stretch of time in which an agent did not poll a board, because its last call failed or its station was
/// not ready. The roster does not show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rest {
    /// Who rested.
    pub agent: AgentId,
    /// The board that it did not poll.
    pub board: BoardId,
    /// When the rest began.
    pub from: Time,
    /// When the agent tried again, or will.
    pub to: Time,
}
