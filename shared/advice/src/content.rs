//! What a piece of advice says.

use placement::{
    AgentId, CardId, DecisionId, Isolation, PrincipalId, Requires, StageKey, StationId, Usd,
};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

/// The kinds of advice. Two are about a board's roster, four propose new supply, and two are about spending.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
    ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[schema(as = SuggestionKind)]
pub enum Kind {
    /// The lane is fragile, and a capable agent is not on its roster.
    AddAgentToBoard,
    /// The lane is fragile, and nobody else is capable.
    LaneSinglePoint,
    /// No station or agent has what the stage needs.
    AddStation,
    /// An agent lacks nothing but the right model.
    ChangeModel,
    /// Another station has what an agent's own lacks.
    MoveToHost,
    /// Every capable agent is at its concurrency on this board.
    RaiseCapacity,
    /// An agent costs more and succeeds less than another of its lane.
    ReplaceAgent,
    /// A lower worth would save much, and finish nearly as many cards.
    LowerWorth,
}

impl Kind {
    /// Whether it rests on the records of runs, and not on decisions.
    pub fn is_about_spending(self) -> bool {
        matches!(self, Self::ReplaceAgent | Self::LowerWorth)
    }
}

/// What makes a lane fragile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fragility {
    /// It has one capable member.
    OneCandidate,
    /// Its capable members are not ready, or do not come.
    Unreliable,
    /// A card has waited too long with nobody to hold it for.
    Stalled,
}

/// A capable agent that is not on the board's roster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recruit {
    /// Its id in SuperPipeline.
    pub agent_id: AgentId,
    /// Its id in Accounts.
    pub principal_id: Option<PrincipalId>,
    /// Present if it has a roster row, which is then disabled.
    pub station_id: Option<StationId>,
}

/// What a proposal would change or make. Whatever is unknown is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Target {
    /// The agent to change or move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentId>,
    /// The station to change, or to move to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub station: Option<StationId>,
    /// Who occupies the station to move to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub station_agent: Option<PrincipalId>,
    /// What isolates that station.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    /// The program that runs the station's agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harness: Option<String>,
    /// The isolation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// The model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Every model that would do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// The tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// The credentials, by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
    /// The capabilities that a new agent must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capability: Option<Requires>,
    /// The worth to give the board.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worth_usd: Option<Usd>,
}

/// What a proposal would have done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Effect {
    /// The cards that this change alone would have made placeable.
    pub cards: usize,
    /// The agents that it concerns.
    pub agents: usize,
    /// Both figures, in a sentence.
    pub summary: String,
}

/// Whether the station registry was known when a proposal was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Registry {
    /// It was.
    Read,
    /// It was not, so a fitting station may exist.
    Unread,
}

/// The fields of a suggestion's kind. The first five are always there, and only proposals have the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Content {
    /// The stage's capabilities.
    pub capability: Option<Requires>,
    /// The lane's capable members.
    pub rostered: Vec<AgentId>,
    /// Who could be added.
    pub candidates: Vec<Recruit>,
    /// The rules that fired.
    pub reasons: Vec<Fragility>,
    /// The same in words, and whom to add.
    pub reason: Option<String>,
    /// Who lacked what.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rationale: Option<String>,
    /// What to change or make.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// What that would have done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_effect: Option<Effect>,
    /// The step for a person to take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub how_to_apply: Option<String>,
    /// Whether the station registry was known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<Registry>,
}

impl Content {
    /// What is wrong, whichever the kind.
    pub fn trouble(&self) -> &str {
        self.reason
            .as_deref()
            .or(self.rationale.as_deref())
            .unwrap_or_default()
    }
}

/// What advice rests on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Evidence {
    /// The newest 20 decisions, oldest first.
    #[serde(rename = "evidence")]
    pub decisions: Vec<DecisionId>,
    /// How many decisions there are in all.
    #[serde(rename = "evidenceCount")]
    pub decision_count: usize,
    /// The 20 cards that have waited longest, longest first.
    pub waiting: Vec<CardId>,
    /// How many cards wait in all.
    pub waiting_count: usize,
}

/// One piece of advice about one lane.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    /// Its kind.
    pub kind: Kind,
    /// The lane's stage.
    pub stage_key: StageKey,
    /// What it says.
    #[serde(flatten)]
    pub content: Content,
    /// What it rests on.
    #[serde(flatten)]
    pub evidence: Evidence,
}
