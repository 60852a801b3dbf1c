//! The holds that we have asked for on a card and not yet settled, and any write that is in doubt.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::rules::{LOOK_AFTER, MOVE_LEAD};
use crate::{AgentId, DecisionId, Detail, Reservation, Tier, Time, seconds};

/// When to look again at a hold that should have ended but still shows. After that the sweep does.
const AFTER_THE_END: [Duration; 3] = [seconds(0), seconds(2), seconds(10)];
/// An agent with room for more gets its next hold only once we see its claim, so we look sooner.
const EARLY_LOOKS: [Duration; 3] = [seconds(2), seconds(4), seconds(6)];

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
    pub decision: DecisionId,
    pub agent: AgentId,
    pub tier: Tier,
    /// When it was decided. The hold began after this.
    pub asked_at: Time,
    pub seconds: u32,
    /// The agent's latest run, as the decision saw it.
    pub last_seen: Option<Time>,
    /// Absent until an answer or a read shows that the hold was made.
    #[serde(rename = "grant")]
    pub confirmation: Option<Confirmation>,
    #[serde(default)]
    pub evidence: Evidence,
    /// When our own move or release ended it, as far as we know that one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawn_at: Option<Time>,
    /// The code of its unclear answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Whether the agent has room for another run beside this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub agent_has_room: bool,
    /// Whether we released it for a card that pull would take first. This is no code of `evidence`, because
    /// the first release could not read a state with a new one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gave_way: bool,
}

impl OpenHold {
    /// It cannot have lapsed before this.
    pub fn earliest_end(&self) -> Time {
        self.asked_at + seconds(self.seconds)
    }

    /// It cannot last past this.
    pub fn latest_end(&self) -> Option<Time> {
        Some(self.confirmation?.confirmed_at + seconds(self.seconds))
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

    /// Why its agent is not to blame, once that is known.
    pub fn excuse(&self) -> Option<Detail> {
        match self.evidence {
            _ if self.gave_way => Some(Detail::GaveWay),
            Evidence::Excused(why) => Some(why),
            _ => None,
        }
    }

    pub(crate) fn excuse_for(&mut self, why: Detail) {
        self.evidence = Evidence::Excused(why.as_first_released());
        self.gave_way |= why == Detail::GaveWay;
    }

    pub(crate) fn withdraw(&mut self, now: Time) {
        self.withdrawn_at.get_or_insert(now);
    }

    /// The hold, as a decision shows it.
    pub fn reservation(&self) -> Option<Reservation> {
        let reserved_until = self.confirmation?.reserved_until;
        Some(Reservation { reserved_until })
    }

    fn deadlines(&self) -> Vec<Time> {
        if let Some(withdrawn_at) = self.withdrawn_at {
            return vec![withdrawn_at + seconds(1)];
        }
        let mut deadlines = vec![self.look_at(), self.move_at()];
        if self.agent_has_room {
            deadlines.extend(EARLY_LOOKS.map(|wait| self.asked_at + wait));
        }
        if let Some(end) = self.latest_end() {
            deadlines.extend(AFTER_THE_END.map(|wait| end + wait));
        }
        deadlines
    }
}

/// A write to SuperPipeline that may still take effect. While there is one, nothing else happens to the card.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Doubt {
    /// The decision whose hold was asked for, which is the card's newest. `None` for a release.
    pub hold: Option<DecisionId>,
    /// It cannot take effect after this.
    pub until: Time,
}

/// A card's open decisions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenHolds {
    pub newest: OpenHold,
    /// The hold that `newest` was to replace. Its agent may have claimed first, so it stays until the next read.
    pub earlier: Option<OpenHold>,
    pub doubt: Option<Doubt>,
}

impl OpenHolds {
    /// The last two of `holds`, which come oldest first. `None` if there are none.
    pub(crate) fn of(mut holds: Vec<OpenHold>) -> Option<Self> {
        debug_assert!(
            holds.len() <= 2,
            "a hold moves only when it is the card's one open decision"
        );
        Some(Self {
            newest: holds.pop()?,
            earlier: holds.pop(),
            doubt: None,
        })
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &OpenHold> {
        self.earlier.iter().chain([&self.newest])
    }

    /// The moments at which a read of the card could change something.
    pub(crate) fn deadlines(&self) -> Vec<Time> {
        match &self.doubt {
            Some(Doubt {
                hold: Some(_),
                until,
            }) => vec![self.newest.look_at(), *until],
            Some(Doubt { hold: None, until }) => vec![*until],
            None => self.newest.deadlines(),
        }
    }
}
