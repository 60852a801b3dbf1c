//! What we remember about a card: its ladder, its open holds, and any write that is in doubt.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use crate::rules::{LOOK_AFTER, MOVE_LEAD, seconds};
use crate::{
    AgentId, Card, DecisionId, Detail, Hold, NoChoice, Rejection, Reservation, StageKey, Tier,
    Time, Version,
};

/// When to look again at a hold that should have ended but still shows. After that the sweep does.
const AFTER_THE_END: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_secs(2),
    Duration::from_secs(10),
];

/// One stay of a card at a stage. A new stay, or a new attempt, starts a new ladder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visit {
    /// The stage.
    pub stage: StageKey,
    /// The card's `stageSince`.
    pub since: Option<Time>,
    /// The card's attempt count.
    pub attempts: u32,
}

impl Visit {
    /// The visit that `card` is on.
    pub fn of(card: &Card) -> Self {
        Self {
            stage: card.stage.clone(),
            since: card.stage_since,
            attempts: card.attempt_count,
        }
    }
}

/// A card's way through its best agents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ladder {
    /// Its first decision that chose an agent. All its holds carry this id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<DecisionId>,
    /// The agents that have had a hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<AgentId>,
    /// The agents that SuperPipeline refused, each left out until a time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub refused: BTreeMap<AgentId, Time>,
    /// Holds in a row that failed through no fault of the agent.
    pub faults: u32,
    /// After such a failure, no new try before this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
}

impl Ladder {
    /// The step that the next decision is at.
    pub fn next_step(&self) -> u32 {
        self.passed_over.len() as u32 + 1
    }

    pub(crate) fn back_off(&mut self, now: Time) {
        const LONGEST: Duration = Duration::from_mins(5);
        self.faults += 1;
        self.retry_at = Some(now + seconds(2_u32.saturating_pow(self.faults)).min(LONGEST));
    }
}

/// What we know of a hold that SuperPipeline granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Confirmation {
    /// Its end on SuperPipeline's clock, which is shown but never compared with ours.
    pub reserved_until: Time,
    /// When we learnt of it. It had begun by then.
    pub confirmed_at: Time,
}

/// What looks during a hold have shown of its agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// Nothing yet.
    #[default]
    None,
    /// It had had another run, and was idle again at this time.
    IdleSince(Time),
    /// It was ready and idle for longer than it takes to come.
    StayedAway,
    /// It could not come, so it is not to blame and the card should move on.
    Excused(Detail),
}

/// A decision that chose an agent and has not settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenHold {
    /// The decision.
    pub decision: DecisionId,
    /// The agent.
    pub agent: AgentId,
    /// Its place on the ladder.
    pub tier: Tier,
    /// When it was decided. The hold began after this.
    pub asked_at: Time,
    /// Its length.
    pub seconds: u32,
    /// The agent's latest run, as the decision saw it.
    pub last_seen: Option<Time>,
    /// Absent until an answer or a read confirms the hold.
    pub grant: Option<Confirmation>,
    /// What looks have shown.
    #[serde(default)]
    pub evidence: Evidence,
    /// When our own move or release ended it, as far as we know that one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawn_at: Option<Time>,
    /// The code of its unclear answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl OpenHold {
    /// It cannot have lapsed before this.
    pub fn earliest_end(&self) -> Time {
        self.asked_at + seconds(self.seconds)
    }

    /// It cannot last past this.
    pub fn latest_end(&self) -> Option<Time> {
        self.grant
            .map(|grant| grant.confirmed_at + seconds(self.seconds))
    }

    /// When it should pass to the runner-up.
    pub fn move_at(&self) -> Time {
        self.earliest_end() - MOVE_LEAD
    }

    /// When to see whether its agent came: with the move, if that follows closely.
    pub fn look_at(&self) -> Time {
        let look = self.asked_at + LOOK_AFTER;
        if self.move_at() < look + MOVE_LEAD {
            self.move_at()
        } else {
            look
        }
    }

    /// The hold, as a decision shows it.
    pub fn reservation(&self) -> Option<Reservation> {
        self.grant.map(|grant| Reservation {
            reserved_until: grant.reserved_until,
        })
    }

    fn deadlines(&self) -> impl Iterator<Item = Time> {
        let ends = self
            .latest_end()
            .into_iter()
            .flat_map(|end| AFTER_THE_END.map(|wait| end + wait));
        [self.look_at(), self.move_at()].into_iter().chain(ends)
    }
}

/// A write to SuperPipeline that may still take effect. While there is one, nothing else happens to the card.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Doubt {
    /// The decision whose hold was asked for. `None` for a release.
    pub hold: Option<DecisionId>,
    /// It cannot take effect after this.
    pub until: Time,
}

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
}

/// Why a card that some agent could take is not held yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    /// What for.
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

/// The current reason that a ready card has no hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Standing {
    /// It waits. No decision is recorded.
    Waiting {
        /// For what and whom.
        waiting: Waiting,
        /// When the wait began, whatever it has been for since.
        since: Time,
        /// When `waiting` was last written.
        noted_at: Time,
    },
    /// A decision chose nobody, and the card is left to pull.
    Declined {
        /// Why.
        reason: NoChoice,
        /// That decision.
        decision: DecisionId,
        /// Its place on the ladder.
        tier: Tier,
        /// When it was made.
        since: Time,
        /// A digest of the lasting rejections. While it stays the same, no new decision is recorded.
        verdict: String,
    },
}

/// What we remember about one card. One that has nothing to remember is not stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CardState {
    /// The write that this was read after.
    #[serde(skip)]
    pub version: Version,
    /// The start of its title.
    pub title: String,
    /// The visit that everything here is about.
    pub visit: Option<Visit>,
    /// When it became ready, on SuperPipeline's clock.
    pub ready_since: Option<Time>,
    /// Its ladder.
    pub ladder: Ladder,
    /// Oldest first. There are two from a move until the next read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<OpenHold>,
    /// The write in doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// Why it has no hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// The agents that only we rule out. Pull does not, so they may still claim it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub barred: BTreeMap<AgentId, Vec<Rejection>>,
    /// When its latest timer is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake: Option<Time>,
}

impl CardState {
    /// Whether there is nothing to remember.
    pub fn is_empty(&self) -> bool {
        self.visit.is_none()
    }

    /// The granted hold of `decision`, while that is open.
    pub fn reservation_of(&self, decision: &DecisionId) -> Option<Reservation> {
        self.open
            .iter()
            .find(|open| open.decision == *decision)?
            .reservation()
    }

    /// The granted hold that we have not withdrawn. It may have been claimed since the last read.
    pub fn current_hold(&self) -> Option<&OpenHold> {
        self.open
            .iter()
            .rfind(|open| open.grant.is_some() && open.withdrawn_at.is_none())
    }

    /// The position in `open` of the decision that made `hold`.
    pub fn position_of(&self, hold: &Hold) -> Option<usize> {
        let ladder = self.ladder.id.as_ref().map(DecisionId::as_str);
        let on_our_ladder = ladder.is_some() && hold.decision_id.as_deref() == ladder;
        self.open
            .iter()
            .rposition(|open| on_our_ladder && open.agent == hold.agent_id)
    }

    /// Whether the ladder has ended, so that only pull can move the card on.
    pub fn is_left_to_pull(&self) -> bool {
        matches!(
            self.standing,
            Some(Standing::Declined {
                reason: NoChoice::AnyMatch,
                ..
            })
        )
    }

    /// When its wait began, if it waits.
    pub fn waiting_since(&self) -> Option<Time> {
        match self.standing {
            Some(Standing::Waiting { since, .. }) => Some(since),
            _ => None,
        }
    }

    /// How long the card waited for `open`, if that is its ladder's first hold.
    pub(crate) fn wait_for_hold(&self, open: &OpenHold) -> Option<Duration> {
        Some(
            open.grant
                .filter(|_| open.tier.step == 1)?
                .confirmed_at
                .since(self.ready_since?),
        )
    }

    pub(crate) fn forget(&mut self) {
        *self = Self {
            version: self.version,
            ..Self::default()
        };
    }

    /// The first moment after `now` at which a read of the card could change something.
    pub(crate) fn next_deadline(&self, now: Time) -> Option<Time> {
        let deadlines: Vec<Time> = match (&self.doubt, self.open.last()) {
            (
                Some(Doubt {
                    hold: Some(_),
                    until,
                }),
                Some(asked),
            ) => vec![asked.look_at(), *until],
            (Some(doubt), _) => vec![doubt.until],
            (
                None,
                Some(OpenHold {
                    withdrawn_at: Some(at),
                    ..
                }),
            ) => vec![*at + seconds(1)],
            (None, newest) => newest
                .into_iter()
                .flat_map(OpenHold::deadlines)
                .chain(self.ladder.retry_at)
                .collect(),
        };
        deadlines
            .into_iter()
            .filter(|deadline| *deadline > now)
            .min()
    }
}
