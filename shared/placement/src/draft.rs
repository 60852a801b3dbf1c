//! A change in the making: settling, placing and taking in an answer each fill one.

use std::collections::BTreeMap;

use crate::rules::{DOUBT, SEND_DEADLINE};
use crate::{
    AgentId, AgentState, CardEvent, CardRef, Change, Detail, Doubt, EventKind, HoldRequest,
    Outgoing, Snapshot, Time,
};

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
            self.change.events.push(CardEvent {
                card: self.change.card.clone(),
                stage: visit.stage.clone(),
                at: self.now,
                what,
            });
        }
    }

    /// Asks for the hold of the card's newest decision, or with `None` clears the card's hold.
    ///
    /// The doubt is stored before the write is sent, so a function that dies in between leaves a record of it.
    pub fn send(&mut self, hold: Option<HoldRequest>) -> Option<()> {
        let holds = self.change.state.holds_mut()?;
        let doubt = Doubt {
            hold: hold.is_some().then(|| holds.newest.decision.clone()),
            until: self.now + DOUBT,
        };
        holds.doubt = Some(doubt.clone());
        self.change.outgoing = Some(Outgoing {
            hold,
            send_by: self.now + SEND_DEADLINE,
            doubt,
        });
        Some(())
    }

    /// Releases the hold of the card's newest decision, through no fault of its agent.
    pub fn release(&mut self, why: Detail) -> Option<()> {
        self.change.state.holds_mut()?.newest.excuse_for(why);
        if self.change.state.ladder.is_backing_off(self.now) {
            return Some(());
        }
        self.send(None)
    }

    /// The change, with the timer that it needs. `None` if it would change nothing.
    pub fn finish(mut self) -> Option<Change> {
        let state = &mut self.change.state;
        if let Some(deadline) = state.next_deadline(self.now) {
            let a_timer_comes_in_time = state
                .wake
                .is_some_and(|wake| self.now < wake && wake <= deadline);
            if !a_timer_comes_in_time {
                state.wake = Some(deadline);
                self.change.timer = Some(deadline);
            }
        }
        self.change
            .agents
            .retain(|id, state| self.snapshot.agents.get(id) != Some(state));
        (self.change.state != self.snapshot.cards[&self.change.card].state).then_some(self.change)
    }
}
