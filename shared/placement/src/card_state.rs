//! What we remember about a card while it is ready: its ladder, and the phase that it is in.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{
    AgentId, DecisionId, Doubt, Hold, Ladder, NoChoice, OpenHold, OpenHolds, Rejection,
    Reservation, Tier, Time, Version, Visit, Waiting,
};

/// Where a card stands with us.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// Nothing is decided: the card is new to us, or its last hold has been settled.
    #[default]
    Undecided,
    /// It waits for an agent. No decision is recorded.
    Waiting {
        waiting: Waiting,
        /// When the wait began, whatever it has been for since.
        since: Time,
        /// When `waiting` was last written.
        noted_at: Time,
    },
    /// We have asked for a hold, and its decision has not settled.
    Holding(Box<OpenHolds>),
    /// A decision chose nobody, and the card is left to pull.
    Declined {
        reason: NoChoice,
        decision: DecisionId,
        tier: Tier,
        since: Time,
        /// A digest of the lasting rejections. While it stays the same, no new decision is recorded.
        digest: String,
    },
}

impl Phase {
    /// The phase of a card whose open decisions are `holds`, oldest first.
    pub(crate) fn holding(holds: Vec<OpenHold>) -> Self {
        OpenHolds::of(holds).map_or(Self::Undecided, |holds| Self::Holding(Box::new(holds)))
    }
}

/// What we remember about one card. One that has nothing to remember is not stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CardState {
    /// The write that this was read after.
    pub version: Version,
    /// The start of its title.
    pub title: String,
    /// The visit that everything here is about.
    pub visit: Option<Visit>,
    /// When it became ready, on SuperPipeline's clock.
    pub ready_since: Option<Time>,
    /// The `readyAt` of the `card.ready` that began this visit, by which a repeat of that event is known.
    pub announced_at: Option<Time>,
    pub ladder: Ladder,
    pub phase: Phase,
    /// The agents that only we rule out. Pull does not, so they may still claim it.
    pub barred: BTreeMap<AgentId, Vec<Rejection>>,
    /// When its latest timer is due.
    pub wake: Option<Time>,
}

impl CardState {
    /// Whether there is nothing to remember.
    pub fn is_empty(&self) -> bool {
        self.visit.is_none()
    }

    pub fn holds(&self) -> Option<&OpenHolds> {
        match &self.phase {
            Phase::Holding(holds) => Some(holds),
            _ => None,
        }
    }

    pub(crate) fn holds_mut(&mut self) -> Option<&mut OpenHolds> {
        match &mut self.phase {
            Phase::Holding(holds) => Some(holds),
            _ => None,
        }
    }

    /// Its open decisions, oldest first.
    pub fn open(&self) -> impl DoubleEndedIterator<Item = &OpenHold> {
        self.holds().into_iter().flat_map(OpenHolds::iter)
    }

    pub fn doubt(&self) -> Option<&Doubt> {
        self.holds()?.doubt.as_ref()
    }

    /// The granted hold of `decision`, while that is open.
    pub fn reservation_of(&self, decision: &DecisionId) -> Option<Reservation> {
        self.open()
            .find(|open| open.decision == *decision)?
            .reservation()
    }

    /// The granted hold that we have not withdrawn. It may have been claimed since the last read.
    pub fn current_hold(&self) -> Option<&OpenHold> {
        self.open()
            .rfind(|open| open.confirmation.is_some() && open.withdrawn_at.is_none())
    }

    /// The open decision that made `hold`. All holds of a ladder carry one id, so the agent tells them apart.
    pub fn maker_of(&self, hold: &Hold) -> Option<&OpenHold> {
        if hold.decision_id.as_deref() != Some(self.ladder.id.as_ref()?.as_str()) {
            return None;
        }
        self.open().rfind(|open| open.agent == hold.agent_id)
    }

    /// Whether the ladder has ended, so that only pull can move the card on.
    pub fn is_left_to_pull(&self) -> bool {
        matches!(
            self.phase,
            Phase::Declined {
                reason: NoChoice::AnyMatch,
                ..
            }
        )
    }

    /// Whether a pass has already found why the card has no hold.
    pub fn has_reason(&self) -> bool {
        matches!(self.phase, Phase::Waiting { .. } | Phase::Declined { .. })
    }

    /// When its wait began, if it waits.
    pub fn waiting_since(&self) -> Option<Time> {
        match self.phase {
            Phase::Waiting { since, .. } => Some(since),
            _ => None,
        }
    }

    /// How long the card waited for `open`, if that is its ladder's first hold.
    pub(crate) fn wait_for_hold(&self, open: &OpenHold) -> Option<Duration> {
        if open.tier.step != 1 {
            return None;
        }
        Some(open.confirmation?.confirmed_at.since(self.ready_since?))
    }

    pub(crate) fn forget(&mut self) {
        *self = Self {
            version: self.version,
            ..Self::default()
        };
    }

    /// The first moment after `now` at which a read of the card could change something.
    pub(crate) fn next_deadline(&self, now: Time) -> Option<Time> {
        let deadlines = self.holds().map(OpenHolds::deadlines).unwrap_or_default();
        deadlines
            .into_iter()
            .chain(self.ladder.retry_at)
            .filter(|deadline| *deadline > now)
            .min()
    }
}
