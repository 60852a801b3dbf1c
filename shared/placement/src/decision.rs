//! The record of one decision about one card. Its candidates are kept beside it.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, VariantNames};
use utoipa::ToSchema;

use crate::{
    AgentId, BoardId, CardFacts, CardId, CardRef, DecisionId, Learned, Rationale, Rejection,
    Requires, RunId, StageKey, Time,
};

/// The name of the rules that place in a lane with no records.
pub const POLICY: &str = "fair-match-stage-success-lru@1";
/// The name of the rules that place by a lane's records.
pub const VALUE_POLICY: &str = "fair-match-expected-value@1";

/// The rungs of a ladder.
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
pub enum TierName {
    /// The first hold.
    Winner,
    /// A later hold.
    RunnerUp,
    /// No more holds: the card is left to pull.
    AnyMatch,
    /// A code from a later release.
    #[serde(other)]
    Unknown,
}

/// Where on its ladder a card was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tier {
    pub name: TierName,
    /// One more than the number of agents that have had a hold.
    pub step: u32,
}

/// Why a decision chose nobody.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString, ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum NoChoice {
    /// The workspace has no agents.
    NoCandidates,
    /// The candidate set has one member, so there is nothing to choose.
    OneCandidate,
    /// Every member was rejected, and not merely for being busy.
    NoneEligible,
    /// The ladder has ended.
    AnyMatch,
    /// A code from a later release.
    #[serde(other)]
    Unknown,
}

// `Unknown` is no choice that a person can ask for, so these lists are not derived.
impl VariantNames for NoChoice {
    const VARIANTS: &[&str] = &[
        "no-candidates",
        "one-candidate",
        "none-eligible",
        "any-match",
    ];
}

impl VariantNames for Status {
    const VARIANTS: &[&str] = &[
        "claimed",
        "claimed-by-other",
        "expired",
        "superseded",
        "not-reserved",
    ];
}

/// How a decision ended.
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
    EnumString,
    ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Status {
    /// The chosen agent claimed the card.
    Claimed,
    /// Another agent did.
    ClaimedByOther,
    /// The chosen agent was ready and idle, and did not come.
    Expired,
    /// It stopped mattering, through no proven fault of the agent.
    Superseded,
    /// The hold was refused, or never confirmed.
    NotReserved,
    /// A code from a later release.
    #[serde(other)]
    Unknown,
}

/// Which case of its status an outcome is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter, ToSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Detail {
    /// Looks during the hold showed the agent ready and idle.
    NoShow,
    /// The hold ended, and nothing proves that the agent could have come.
    LapsedUnproven,
    /// The agent was busy elsewhere, not ready, or no longer eligible.
    AgentUnavailable,
    /// An operator drained the agent.
    AgentDrained,
    /// Somebody else cleared the hold.
    HoldCleared,
    /// The card left the stage, or stopped being ready.
    CardMoved,
    /// The card was archived or deleted, or its board is gone.
    CardGone,
    /// The board was opted out or paused.
    BoardStopped,
    /// SuperPipeline refused the hold.
    Refused,
    /// The hold's answer was lost, and no read showed it.
    Unconfirmed,
    /// The claimant was one that the policy or the stage's needs had ruled out.
    RuleDefeated,
    /// The hold gave way to a card that pull would take first.
    GaveWay,
    /// A code from a later release.
    #[serde(other)]
    Unknown,
}

impl Detail {
    /// The nearest code that release 0.1.0 knows. That release cannot read a decision with any other.
    pub fn as_first_released(self) -> Self {
        match self {
            Self::GaveWay | Self::Unknown => Self::HoldCleared,
            known => known,
        }
    }
}

/// How and when a decision ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub status: Status,
    /// Who claimed the card.
    pub by: Option<AgentId>,
    /// When we saw it. Absent only from some imported records.
    pub at: Option<Time>,
    /// Which case of `status` it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Detail>,
    /// The same more exactly, where that needs a code which release 0.1.0 did not have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact_detail: Option<Detail>,
    /// The run that the claim started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// The rejections that the claimant got round by pulling.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defeated: Vec<Rejection>,
}

impl Outcome {
    /// An end that no claim caused.
    pub fn unclaimed(status: Status, detail: Detail, at: Time) -> Self {
        let known = detail.as_first_released();
        Self {
            status,
            by: None,
            at: Some(at),
            detail: Some(known),
            exact_detail: (detail != known).then_some(detail),
            run_id: None,
            defeated: Vec::new(),
        }
    }

    /// Which case of its status it is, as exactly as this release can say.
    pub fn case(&self) -> Option<Detail> {
        self.exact_detail
            .filter(|detail| *detail != Detail::Unknown)
            .or(self.detail)
    }
}

/// A hold that SuperPipeline granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reservation {
    /// Its end, on SuperPipeline's clock.
    pub reserved_until: Time,
}

/// Why a card did not get its best-ranked agent: another card of the same plan had fewer to choose from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Yielded {
    /// The agent that it would have had alone.
    pub agent_id: AgentId,
    /// The card that got that agent.
    pub to: CardRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub id: DecisionId,
    pub board_id: BoardId,
    pub card_id: CardId,
    /// The stage that the card was at.
    pub stage_key: StageKey,
    /// The name of the rules that decided.
    pub policy: String,
    /// The agent that the card was to be held for.
    pub chosen: Option<AgentId>,
    /// Why nobody was chosen.
    pub reason: Option<NoChoice>,
    /// Absent only from some imported records.
    pub tier: Option<Tier>,
    /// The stage's capabilities.
    pub requires: Option<Requires>,
    /// The hold, once granted.
    pub reservation: Option<Reservation>,
    /// The code that the hold was refused with.
    pub reservation_refused: Option<String>,
    pub outcome: Option<Outcome>,
    pub created_at: Time,
    /// How many runs the card had had by then.
    pub attempts_before: u32,
    /// The length of the hold that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_seconds: Option<u32>,
    /// Present if the card gave up a better agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yielded: Option<Yielded>,
    /// Present if a model was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned: Option<Learned>,
    /// Why the chosen agent won.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rationale: Option<Rationale>,
    /// The card's labels, project, priority and earlier tries, if an agent was chosen and it had any.
    #[serde(default, skip_serializing_if = "CardFacts::is_plain")]
    pub card_facts: CardFacts,
}

/// The fields that a decision gains when it ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settlement {
    /// The hold, if it was granted.
    pub reservation: Option<Reservation>,
    /// The code, if it was refused.
    pub reservation_refused: Option<String>,
    pub outcome: Outcome,
}

impl Decision {
    /// The card that it is about.
    pub fn card(&self) -> CardRef {
        CardRef::new(&self.board_id, &self.card_id)
    }
}
