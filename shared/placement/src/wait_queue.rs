//! The first cards that wait for each set of agents, kept from one pass to the next.
//!
//! A pass over one card reads these too. Without them, a busy board's events would take every agent that comes
//! free, ahead of cards that have waited longer.

use serde::{Deserialize, Serialize};

use crate::{AgentId, CardId, PullOrder};

/// The sweep sees the rest of a queue, and notes the next few.
const CARDS_A_QUEUE: usize = 5;
const QUEUES_A_BOARD: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct WaitQueue {
    agents: Vec<AgentId>,
    /// In pull's order.
    cards: Vec<(PullOrder, CardId)>,
}

/// The queues of one board.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitQueues(Vec<WaitQueue>);

impl WaitQueues {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&CardId) -> bool) {
        for queue in &mut self.0 {
            queue.cards.retain(|(_, card)| keep(card));
        }
        self.0.retain(|queue| !queue.cards.is_empty());
    }

    /// Puts `card` in its place in the queue for `agents`, if that is among the first few.
    pub(crate) fn join(&mut self, card: &CardId, order: PullOrder, agents: &[AgentId]) {
        if self.0.len() < QUEUES_A_BOARD && self.0.iter().all(|queue| queue.agents != agents) {
            self.0.push(WaitQueue {
                agents: agents.to_vec(),
                cards: Vec::new(),
            });
        }
        if let Some(queue) = self.0.iter_mut().find(|queue| queue.agents == agents) {
            queue.cards.push((order, card.clone()));
            queue.cards.sort();
            queue.cards.truncate(CARDS_A_QUEUE);
        }
    }

    /// For each queue, as many of its unread cards as it has agents that are `on_offer`.
    pub(crate) fn first_for(
        &self,
        on_offer: impl Fn(&AgentId) -> bool,
        is_unread: impl Fn(&CardId) -> bool,
    ) -> Vec<&CardId> {
        let mut cards = Vec::new();
        for queue in &self.0 {
            let offered = queue.agents.iter().filter(|agent| on_offer(agent)).count();
            if offered > 0 {
                // One more, in case the first has been claimed since.
                let queued = queue.cards.iter().map(|(_, card)| card);
                cards.extend(queued.filter(|card| is_unread(card)).take(offered + 1));
            }
        }
        cards
    }
}
