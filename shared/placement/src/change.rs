//! A change: one transaction, and the write to SuperPipeline that may follow it.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::rules::{DOUBT, SEND_DEADLINE};
use crate::{
    AgentId, AgentState, Candidates, CardRef, CardState, Decision, DecisionId, Detail, Doubt,
    Evidence, HoldRequest, NoChoice, Outcome, Rejection, Settlement, Snapshot, StageKey, Tier,
    Time, Wait,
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
    /// The card.
    pub card: CardRef,
    /// Its stage.
    pub stage: StageKey,
    /// When.
    pub at: Time,
    /// What.
    pub what: EventKind,
}

/// The kinds of happening.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are named as the decision's are")]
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
    /// The card.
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

/// A change in the making.
pub(crate) struct Draft<'a> {
    pub snapshot: &'a Snapshot,
    pub now: Time,
    pub change: Change,
}

impl<'a> Draft<'a> {
    pub fn new(snapshot: &'a Snapshot, card: &CardRef, now: Time) -> Option<Self> {
        let change = Change {
            card: card.clone(),
            state: snapshot.cards.get(card)?.state.clone(),
            agents: BTreeMap::new(),
            decision: None,
            settled: Vec::new(),
            outgoing: None,
            timer: None,
            events: Vec::new(),
            outdates_observation: false,
        };
        Some(Self {
            snapshot,
            now,
            change,
        })
    }

    /// The agent's state, to change. `None` if it was not read.
    pub fn agent(&mut self, id: &AgentId) -> Option<&mut AgentState> {
        let read = self.snapshot.agents.get(id)?;
        Some(
            self.change
                .agents
                .entry(id.clone())
                .or_insert_with(|| read.clone()),
        )
    }

    pub fn report(&mut self, what: EventKind) {
        if let Some(visit) = &self.change.state.visit {
            let (card, stage) = (self.change.card.clone(), visit.stage.clone());
            self.change.events.push(CardEvent {
                card,
                stage,
                at: self.now,
                what,
            });
        }
    }

    /// Puts a write in doubt before it is sent.
    pub fn send(&mut self, hold: Option<(DecisionId, HoldRequest)>) {
        let (decision, hold) = hold.unzip();
        let doubt = Doubt {
            hold: decision,
            until: self.now + DOUBT,
        };
        self.change.state.doubt = Some(doubt.clone());
        self.change.outgoing = Some(Outgoing {
            hold,
            send_by: self.now + SEND_DEADLINE,
            doubt,
        });
    }

    /// Releases the hold of the open decision at `position`, through no fault of its agent.
    pub fn release(&mut self, position: usize, why: Detail) {
        self.change.state.open[position].evidence = Evidence::Excused(why);
        if self
            .change
            .state
            .ladder
            .retry_at
            .is_none_or(|at| at <= self.now)
        {
            self.send(None);
        }
    }

    /// The change, with the timer that it needs. `None` if it would change nothing.
    pub fn finish(mut self) -> Option<Change> {
        let state = &mut self.change.state;
        if let Some(deadline) = state.next_deadline(self.now) {
            let a_timer_comes_in_time = state
                .wake
                .is_some_and(|wake| self.now < wake && wake <= deadline);
            if !a_timer_comes_in_time {
                (state.wake, self.change.timer) = (Some(deadline), Some(deadline));
            }
        }
        self.change
            .agents
            .retain(|id, state| self.snapshot.agents.get(id) != Some(state));
        (self.change.state != self.snapshot.cards[&self.change.card].state).then_some(self.change)
    }
}
