//! What a decision records about each agent: the filters that it met, and its score.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator};
use utoipa::ToSchema;
use utoipa::openapi::{RefOr, Schema};

use crate::{AgentId, Estimate, PrincipalId, StageHistory, StationId};

/// The filters, in the order in which they run.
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
    EnumIter,
    ToSchema,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Filter {
    /// The agent is in the candidate set.
    Roster,
    /// It has the stage's capabilities.
    Capability,
    /// The card's grant names it.
    Grant,
    /// SuperPipeline has nothing else against it.
    Claimable,
    /// Its station is isolated enough.
    Isolation,
    /// Its station has one of the stage's models.
    Model,
    /// Its station has the stage's tools.
    Tools,
    /// Its station has the stage's credentials.
    Credentials,
    /// The dispatch policy allows it.
    Policy,
    /// It is ready.
    Health,
    /// It is under its concurrency on this board.
    Capacity,
    /// It has room for a run.
    Idle,
    /// It holds no card.
    Held,
    /// It has not just let a hold lapse.
    NoShow,
    /// It has not had its turn at this card.
    PassedOver,
    /// SuperPipeline has not just refused to hold this card for it. Listed only when it rejects.
    Accepted,
    /// No operator has drained it. Listed only when it rejects.
    Drain,
    /// It is not benched for failing again and again, or this card is its trial. Listed only when it rejects.
    Bench,
}

/// Why a filter rejected an agent.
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
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[expect(
    missing_docs,
    reason = "each is the failure of the filter that `Filter::rejection` pairs it with"
)]
pub enum Rejection {
    NotOnRoster,
    CapabilityMissing,
    GrantDenied,
    NotClaimable,
    IsolationTooWeak,
    ModelMismatch,
    ToolMissing,
    CredentialMissing,
    PolicyDenied,
    Unhealthy,
    AtCapacity,
    NotIdle,
    HoldingAnother,
    RecentlyNoShow,
    PassedOver,
    HoldRefused,
    Drained,
    Benched,
    /// A code from a later release.
    #[serde(other)]
    Unknown,
}

impl Filter {
    /// The code that this filter rejects with.
    pub fn rejection(self) -> Rejection {
        match self {
            Self::Roster => Rejection::NotOnRoster,
            Self::Capability => Rejection::CapabilityMissing,
            Self::Grant => Rejection::GrantDenied,
            Self::Claimable => Rejection::NotClaimable,
            Self::Isolation => Rejection::IsolationTooWeak,
            Self::Model => Rejection::ModelMismatch,
            Self::Tools => Rejection::ToolMissing,
            Self::Credentials => Rejection::CredentialMissing,
            Self::Policy => Rejection::PolicyDenied,
            Self::Health => Rejection::Unhealthy,
            Self::Capacity => Rejection::AtCapacity,
            Self::Idle => Rejection::NotIdle,
            Self::Held => Rejection::HoldingAnother,
            Self::NoShow => Rejection::RecentlyNoShow,
            Self::PassedOver => Rejection::PassedOver,
            Self::Accepted => Rejection::HoldRefused,
            Self::Drain => Rejection::Drained,
            Self::Bench => Rejection::Benched,
        }
    }

    /// The nearest filter that release 0.1.0 knows.
    fn as_first_released(self) -> Self {
        match self {
            Self::Bench => Self::Drain,
            known => known,
        }
    }

    /// Whether it checks the agent's station against the stage's needs.
    pub fn is_about_station(self) -> bool {
        matches!(
            self,
            Self::Isolation | Self::Model | Self::Tools | Self::Credentials
        )
    }
}

/// What one filter said of one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "FilterRow", into = "FilterRow")]
pub struct FilterResult {
    pub filter: Filter,
    pub passed: bool,
    /// Why not.
    pub reason: Option<Rejection>,
    /// What the agent's station lacks.
    pub missing: Vec<String>,
}

/// What one filter said of one agent.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct FilterRow {
    filter: Filter,
    passed: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Rejection>,
    /// The same more exactly, where that needs a code which release 0.1.0 did not have.
    #[serde(skip_serializing_if = "Option::is_none")]
    exact_reason: Option<Rejection>,
    /// What the agent's station lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    missing: Vec<String>,
}

// Release 0.1.0 cannot read a candidate with a filter or a rejection that it does not know. So a later filter is
// stored as the nearest that it does know, and its own rejection stands in a new field.
impl From<FilterResult> for FilterRow {
    fn from(result: FilterResult) -> Self {
        let known = result.filter.as_first_released();
        let exact_reason = result.reason.filter(|_| known != result.filter);
        Self {
            filter: known,
            passed: result.passed,
            reason: exact_reason.map_or(result.reason, |_| Some(known.rejection())),
            exact_reason,
            missing: result.missing,
        }
    }
}

impl From<FilterRow> for FilterResult {
    fn from(row: FilterRow) -> Self {
        let exact = row
            .exact_reason
            .and_then(|reason| Filter::iter().find(|filter| filter.rejection() == reason));
        Self {
            filter: exact.unwrap_or(row.filter),
            passed: row.passed,
            reason: exact.map(Filter::rejection).or(row.reason),
            missing: row.missing,
        }
    }
}

impl utoipa::PartialSchema for FilterResult {
    fn schema() -> RefOr<Schema> {
        FilterRow::schema()
    }
}

impl ToSchema for FilterResult {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        FilterRow::schemas(schemas);
    }
}

impl FilterResult {
    /// The agent passed `filter`.
    pub fn passed(filter: Filter) -> Self {
        Self {
            filter,
            passed: true,
            reason: None,
            missing: Vec::new(),
        }
    }

    /// `filter` rejected the agent.
    pub fn rejected(filter: Filter, missing: Vec<String>) -> Self {
        Self {
            filter,
            passed: false,
            reason: Some(filter.rejection()),
            missing,
        }
    }
}

/// Where an agent's load is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    /// From its row on the board's roster.
    Roster,
    /// From SuperPipeline: it has no row.
    Direct,
}

/// Who a candidate is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// Its id in SuperPipeline.
    pub agent_id: AgentId,
    /// Its id in Accounts.
    pub principal_id: Option<PrincipalId>,
    /// Its station, if it has a roster row.
    pub station_id: Option<StationId>,
    /// Absent only from some imported records.
    pub source: Option<Source>,
}

/// The terms of a score. In a lane with no records they are compared in turn, not summed, and higher wins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Terms {
    /// The agent's record at this stage, if history was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage_record: Option<f64>,
    /// The smoothed share of its holds on this board that it claimed.
    pub success_rate: f64,
    /// Seconds since it last started a run.
    pub since_last_dispatch_s: u64,
}

impl Terms {
    /// `since_last_dispatch_s` of an agent that has never run.
    pub const NEVER_DISPATCHED: u64 = 1_000_000_000;
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            stage_record: None,
            success_rate: 0.5,
            since_last_dispatch_s: Self::NEVER_DISPATCHED,
        }
    }
}

/// An eligible agent's score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Score {
    /// A rank: of n eligible agents the best has n, the last 1.
    pub total: u32,
    /// What the rank came from.
    pub terms: Terms,
}

/// What the dispatch policy said of one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyVerdict {
    /// Whether it may take the card.
    pub allow: bool,
    /// Accounts' reasons, or ours: `no-principal`, `policy-unread`, `limit:<id>`.
    pub reasons: Vec<String>,
    /// The version of the policy that was applied.
    pub policy_version: Option<u64>,
}

/// One agent, as one decision saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub candidate: Identity,
    /// Every filter that ran.
    pub filters: Vec<FilterResult>,
    /// Present if it passed them all.
    pub score: Option<Score>,
    /// What its run was expected to bring, if it passed them all and the lane has records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// Only outside the candidate set: whether it has the stage's capabilities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capable: Option<bool>,
    /// Its record at the stage, if history was read.
    pub stage_history: Option<StageHistory>,
    /// Present if the policy was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyVerdict>,
}

impl Candidate {
    pub fn agent_id(&self) -> &AgentId {
        &self.candidate.agent_id
    }

    /// The filters that rejected it.
    pub fn failed(&self) -> impl Iterator<Item = Filter> + Clone {
        self.filters
            .iter()
            .filter(|result| !result.passed)
            .map(|result| result.filter)
    }

    /// Whether `filter` rejected it.
    pub fn fails(&self, filter: Filter) -> bool {
        self.failed().any(|failed| failed == filter)
    }

    /// Whether it was in the candidate set.
    pub fn is_member(&self) -> bool {
        !self.fails(Filter::Roster)
    }
}

/// The little that there is to say about an agent that has nothing to do with a board.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "ListedRow", into = "ListedRow")]
pub struct Listed {
    /// Its id in SuperPipeline.
    pub agent_id: AgentId,
    /// Its id in Accounts.
    pub principal_id: Option<PrincipalId>,
    /// Whether it has the stage's capabilities.
    pub capable: bool,
}

type ListedRow = (AgentId, Option<PrincipalId>, bool);

impl From<ListedRow> for Listed {
    fn from((agent_id, principal_id, capable): ListedRow) -> Self {
        Self {
            agent_id,
            principal_id,
            capable,
        }
    }
}

impl From<Listed> for ListedRow {
    fn from(listed: Listed) -> Self {
        (listed.agent_id, listed.principal_id, listed.capable)
    }
}

impl Listed {
    /// Its record as an agent outside the candidate set, with no roster row and no runs.
    pub fn as_outsider(&self, history_read: bool) -> Candidate {
        Candidate {
            candidate: Identity {
                agent_id: self.agent_id.clone(),
                principal_id: self.principal_id.clone(),
                station_id: None,
                source: Some(Source::Direct),
            },
            filters: vec![FilterResult::rejected(Filter::Roster, Vec::new())],
            score: None,
            estimate: None,
            capable: Some(self.capable),
            stage_history: history_read.then_some(StageHistory::NEUTRAL),
            policy: None,
        }
    }
}

/// Every agent of the workspace, as one decision saw them.
///
/// Most are outsiders that read the same in every decision, so they are shared and only the rest is detailed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Candidates {
    /// Every agent, in SuperPipeline's order.
    pub workspace: Arc<[Listed]>,
    /// Whether stage history was read.
    pub history_read: bool,
    /// The agents that are more than plain outsiders, each with its position in `workspace`, ascending.
    pub detailed: Vec<(usize, Candidate)>,
}

impl Candidates {
    /// Every agent, in SuperPipeline's order.
    pub fn iter(&self) -> impl Iterator<Item = Cow<'_, Candidate>> {
        let mut detailed = self.detailed.iter().peekable();
        self.workspace
            .iter()
            .enumerate()
            .map(
                move |(position, listed)| match detailed.next_if(|(at, _)| *at == position) {
                    Some((_, candidate)) => Cow::Borrowed(candidate),
                    None => Cow::Owned(listed.as_outsider(self.history_read)),
                },
            )
    }

    /// The agents in the candidate set.
    pub fn members(&self) -> impl Iterator<Item = &Candidate> + Clone {
        self.detailed
            .iter()
            .map(|(_, candidate)| candidate)
            .filter(|candidate| candidate.is_member())
    }

    /// The members that have the stage's capabilities.
    pub fn capable_members(&self) -> impl Iterator<Item = &Candidate> + Clone {
        self.members()
            .filter(|member| !member.fails(Filter::Capability))
    }

    /// Whether there are capable members, and each is at its concurrency on this board and otherwise fit.
    pub fn all_at_capacity(&self) -> bool {
        let is_load = |filter| {
            matches!(
                filter,
                Filter::Capacity | Filter::Idle | Filter::Held | Filter::Health
            )
        };
        let mut capable = self.capable_members().peekable();
        capable.peek().is_some()
            && capable.all(|member| member.fails(Filter::Capacity) && member.failed().all(is_load))
    }

    /// Whether its concurrency on this board is all that some member fails.
    pub fn capacity_alone(&self) -> bool {
        self.members()
            .any(|member| member.failed().eq([Filter::Capacity]))
    }
}
