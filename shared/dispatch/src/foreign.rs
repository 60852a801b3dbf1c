//! Holds that our credential made and our table never recorded: the work of a second dispatcher.

use placement::rules::{CLOCK_ALLOWANCE, seconds};
use placement::{CardRef, CardSnapshot, DecisionId, Hold, Lease, PrincipalId};

use crate::pass::{Mode, Pass};

const LONGEST_HOLD_SECONDS: u32 = 300;

/// The card's hold, if `principal` made it on a ladder other than the one that we remember.
fn unexplained<'a>(seen: &'a CardSnapshot, principal: &PrincipalId) -> Option<&'a Hold> {
    let hold = seen
        .card()?
        .hold
        .as_ref()
        .filter(|hold| hold.reserved_by.as_ref() == Some(principal))?;
    seen.state.position_of(hold).is_none().then_some(hold)
}

fn decision_of(hold: &Hold) -> Option<DecisionId> {
    hold.decision_id.as_ref()?.parse().ok()
}

impl Pass<'_> {
    /// Counts each such hold as its agent's one hold.
    pub async fn cover_foreign_holds(&mut self) {
        let store = &self.dispatcher.store;
        let Some(principal) = self.dispatcher.suite.principal() else {
            return;
        };
        let suspects: Vec<(CardRef, Hold)> = self
            .view()
            .cards
            .iter()
            .filter_map(|(card, seen)| Some((card.clone(), unexplained(seen, &principal)?.clone())))
            .collect();
        // A hold that another pass of ours made since the states were read has its decision in the table.
        let ids: Vec<_> = suspects
            .iter()
            .filter_map(|(_, hold)| decision_of(hold))
            .collect();
        let Ok(known) = store.known_decisions(&ids).await else {
            return;
        };
        for (card, hold) in suspects
            .into_iter()
            .filter(|(_, hold)| decision_of(hold).is_none_or(|id| !known.contains(&id)))
        {
            // We never saw it asked for, so SuperPipeline's own end time is all that there is to go by.
            let until = hold
                .reserved_until
                .min(self.now() + seconds(LONGEST_HOLD_SECONDS))
                + CLOCK_ALLOWANCE;
            let (agent, lease) = (
                hold.agent_id,
                Lease {
                    decision: None,
                    card: card.clone(),
                    until,
                },
            );
            if self.fetcher.mode == Mode::Live {
                self.dispatcher.metrics.count("ForeignHolds");
                tracing::error!(
                    board = %card.board_id, card = %card.card_id,
                    "loop: {card} is held for {agent} by our credential but not by us: stop the other dispatcher"
                );
                if let Ok(state) = store.cover_hold(&agent, &lease).await {
                    self.view().agents.insert(agent, state);
                    continue;
                }
            }
            self.view()
                .agents
                .entry(agent)
                .and_modify(|state| state.cover(&lease));
        }
    }
}
