//! What the suite says of the agents: who may take a card, who is ready, and what the policy allows.

use serde::{Deserialize, Serialize};

use crate::{AgentId, PrincipalId, StageKey, StationId, Time};

/// What SuperPipeline has against one agent for one card, apart from a hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Objections {
    /// `capability_mismatch`.
    pub capability: bool,
    /// `grant_denied`.
    pub grant: bool,
    /// `concurrency_reached`.
    pub concurrency: bool,
    /// Any code but those and `card_reserved`; or it is ineligible with no reason at all.
    pub other: bool,
}

/// One row of an eligibility answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentEligibility {
    /// Its id in SuperPipeline.
    pub agent_id: AgentId,
    /// Its id in Accounts.
    pub principal_id: Option<PrincipalId>,
    /// What keeps it from the card.
    pub objections: Objections,
}

/// Who could claim a card. It also holds for every ready card with the same board, stage and grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eligibility {
    /// The stage that the card was at.
    pub stage: StageKey,
    /// What keeps everyone from the card. If there is anything, `agents` says nothing about other cards.
    pub reasons: Vec<String>,
    /// Whether any agent had `card_reserved`: the card was held.
    pub reserved: bool,
    /// Every agent of the workspace, once each.
    pub agents: Vec<AgentEligibility>,
}

/// One occupied station on a board's roster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RosterRow {
    /// Its occupant.
    pub principal_id: PrincipalId,
    pub station_id: Option<StationId>,
    /// A person's switch.
    pub enabled: bool,
    /// Whether the probe succeeded. Missing reads as false.
    pub ready: bool,
    /// Whether it is working on any board. Missing reads as true.
    pub busy: bool,
    /// The start of its latest run.
    pub last_dispatched_at: Option<Time>,
}

/// An agent's load, as SuperPipeline reports it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DirectLoad {
    pub agent_id: AgentId,
    /// Its working runs. `None` if that was no whole number, which leaves it no room.
    pub in_flight: Option<u32>,
    /// Its concurrency: 0 takes nothing, and one that was no whole number reads as 1.
    pub capacity: u32,
    /// The latest sign of life from any of its runs.
    pub last_heartbeat_at: Option<Time>,
}

/// A cap on an agent's holds, which Accounts states and we count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    pub id: String,
    /// This many holds at most.
    pub max_runs: u32,
    /// Within any span of this many hours.
    pub window_hours: u32,
}

/// What Accounts answered about one principal at one stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyAnswer {
    /// Whether it may take the card, limits aside.
    pub allow: bool,
    /// Why: at most 20, of 64 characters each.
    pub reasons: Vec<String>,
    /// `None` if the workspace has no policy.
    pub policy_version: Option<u64>,
    /// The caps that apply.
    pub limits: Vec<Limit>,
}
