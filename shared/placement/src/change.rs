//! A change: one transaction, and the write to SuperPipeline that may follow it.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{
    AgentId, AgentState, Candidates, CardRef, CardState, Decision, DecisionId, Doubt, HoldRequest,
    NoChoice, Outcome, Rejection, Settlement, StageKey, Tier, Time, Wait,
};

/// A write to SuperPipeline. It is sent once, and only after its change is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outgoing {
    /// The hold to ask for. `None` releases the card's hold.
    pub hold: Option<HoldRequest>,
    /// After this it must not be sent.
    pub send_by: Time,
    /// How the card's state has it.
    pub(crate) doubt: Doubt,
}

/// What happened to a card, for the log, metrics and counters.
#[derive(Clone, Debug, PartialEq)]
pub struct CardEvent {
    pub card: CardRef,

    pub stage: StageKey,

    pub at: Time,

    pub what: EventKind,
}

#[derive(Clone, Debug, PartialEq)]

pub enum EventKind {
    /// A hold was granted. `ready_for` is how long the card had waited, given for a ladder's first hold.
    Held {
        decision: DecisionId,
        agent: AgentId,
        tier: Tier,
        until: Time,
        ready_for: Option<Duration>,
    },
    /// A decision chose nobody among `candidates` agents.
    Declined {
        decision: DecisionId,
        reason: NoChoice,
        tier: Tier,
        candidates: usize,
    },
    /// The card began to wait.
    Waiting { on: Wait },
    /// A decision ended. `held_for` is how long its hold kept others away.
    /// `ready_for` is how long the card waited for its claim, given once per claim, and `held_after` how long
    /// it waited for its first hold.
    Settled {
        decision: DecisionId,
        agent: Option<AgentId>,
        tier: Tier,
        outcome: Outcome,
        refused: Option<String>,
        held_for: Duration,
        held_after: Option<Duration>,
        ready_for: Option<Duration>,
    },
    /// Pull took a card that had no open decision. `defeated` are the claimant's rejections, if we had any.
    Pulled {
        by: Option<AgentId>,
        defeated: Vec<Rejection>,
        ready_for: Option<Duration>,
    },
}

/// What to store for one card, all or nothing, provided that no state in it has changed since it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub card: CardRef,
    /// Its new state.
    pub state: CardState,
    /// The new states of the agents that change.
    pub agents: BTreeMap<AgentId, AgentState>,
    /// A new decision.
    pub decision: Option<(Decision, Candidates)>,
    /// The decisions that end.
    pub settled: Vec<(DecisionId, Settlement)>,
    /// What to send once this is stored.
    pub outgoing: Option<Outgoing>,
    /// A timer to queue once this is stored.
    pub timer: Option<Time>,
    /// What to report once this is stored.
    pub events: Vec<CardEvent>,
    /// Whether the card may no longer be as it was read.
    pub(crate) outdates_observation: bool,
}
