//! Whatever stops or harms placing, and that a person may have to mend.

use placement::{AgentId, BoardId, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemKind {
    SweepsStopped,
    EventsMissing,
    TableFailing,
    QueueFailing,
    BoardUnreadable,
    CardsUnreadable,
    EligibilityUnreadable,
    RosterUnreadable,
    RegistryUnreadable,
    LoadUnreadable,
    HistoryUnreadable,
    PolicyUnreadable,
    HoldsFailing,
    WindowNotSet,
    RateLimited,
    OverBudget,
    NoCandidates,
    SecondDispatcher,
    RecordsFailing,
    AgentBenched,
    CreditReversed,
    /// A kind from a later release.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    pub kind: ProblemKind,
    pub since: Time,
    /// What is wrong.
    pub cause: String,
    /// What a person can do about it.
    pub cure: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board_id: Option<BoardId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<AgentId>,
}

impl Problem {
    /// A problem of the whole workspace.
    pub fn new(kind: ProblemKind, since: Time, cause: impl ToString, cure: impl ToString) -> Self {
        Self {
            kind,
            since,
            cause: cause.to_string(),
            cure: cure.to_string(),
            board_id: None,
            agent_id: None,
        }
    }
}
