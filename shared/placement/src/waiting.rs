//! What a card that some agent could take is waiting for.

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use crate::AgentId;

/// What a card is waiting for, most hopeful first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    ToSchema,
)]
pub enum Wait {
    /// An agent that could take it holds another card.
    #[serde(rename = "waiting-on-holds")]
    #[strum(serialize = "waiting-on-holds")]
    Holds,
    /// The agents that could take it are busy.
    #[serde(rename = "waiting-on-load")]
    #[strum(serialize = "waiting-on-load")]
    Load,
    /// SuperPipeline has just refused the agents that looked fit.
    #[serde(rename = "waiting-on-refusals")]
    #[strum(serialize = "waiting-on-refusals")]
    Refusals,
    /// Accounts does not answer, and the policy fails closed.
    #[serde(rename = "waiting-on-policy")]
    #[strum(serialize = "waiting-on-policy")]
    Policy,
    /// A code from a later release.
    #[serde(rename = "unknown", other)]
    #[strum(serialize = "unknown")]
    Unknown,
}

/// Why a card that some agent could take is not held yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub on: Wait,
    /// The first few of the agents that could take it once that passes.
    pub agents: Vec<AgentId>,
    /// How many such agents there are.
    pub agent_count: usize,
    /// Whether every capable member is at its concurrency on this board, and otherwise fit.
    pub all_at_capacity: bool,
    /// Whether its concurrency on this board is all that keeps some member from the card.
    pub capacity_alone: bool,
}
