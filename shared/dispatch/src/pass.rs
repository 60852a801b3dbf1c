//! The pass: read, decide, apply, and round again for whatever a lost race or a further read leaves open.

use std::collections::BTreeSet;

use futures::future::BoxFuture;
use placement::{Action, CardRef, Changes, Plan, Time, Wait};
use store::StoreError;
use store::health::Dependency;

use crate::apply::{Again, apply};
use crate::monitor::table_fault;
use crate::pass_state::PassState;
use crate::read::Reader;
use crate::upkeep::keep_up;
use crate::{Dispatcher, Outcomes, PassOutcome, Scope};

/// Each round of a contested pass has a winner. What is left after this many is tried again by message.
const ROUNDS: usize = 10;

impl Dispatcher {
    /// Runs one pass. It fails only if the table does, so that the pass cannot start or cannot record its failures.
    pub fn run(&self, scope: Scope) -> BoxFuture<'_, Result<Outcomes, StoreError>> {
        Box::pin(async move {
            if scope.is_empty() {
                return Ok(Outcomes::default());
            }
            let reader = Reader::new(self, scope.purpose);
            let mut pass = PassState::new(self.settings.pass.rules.clone());
            let (read, ranker) = futures::join!(
                reader.read(&scope, &mut pass),
                self.routing.ranker(&self.store, &self.effects)
            );
            read?;

            let mut round = 1;
            let plan = loop {
                let changes = pass.snapshot.decide(&ranker, self.now());
                let again = apply(self, &changes, &mut pass).await;
                let next = NextRound::after(&changes, again, &mut pass);
                if next.open.is_empty() && next.to_read.is_empty() {
                    break changes.plan;
                }
                if round == ROUNDS {
                    next.abandon(&mut pass, None);
                    break changes.plan;
                }
                if let Err(error) = reader
                    .read_again(&next.to_read, next.lost_a_race, &mut pass)
                    .await
                {
                    next.abandon(&mut pass, Some(&error));
                    break changes.plan;
                }
                round += 1;
            };

            note_what_is_left(&plan, &mut pass, self.now());
            keep_up(self, &reader, &plan, &mut pass).await?;
            Ok(pass.outcomes)
        })
    }
}

/// What a round leaves for the next.
struct NextRound {
    /// The cards that still need a decision applied.
    open: BTreeSet<CardRef>,
    to_read: BTreeSet<CardRef>,
    /// Whether another pass has changed something, so that the agents' states must be read again.
    lost_a_race: bool,
}

impl NextRound {
    fn after(changes: &Changes, again: Vec<(CardRef, Again)>, pass: &mut PassState) -> Self {
        pass.snapshot.note_further_read(changes);
        let mut next = Self {
            open: changes.deferred.iter().cloned().collect(),
            to_read: changes.to_read.clone(),
            lost_a_race: !again.is_empty(),
        };
        for (card, again) in again {
            if again != Again::Decide {
                pass.snapshot.cards.remove(&card);
                // In a whole board, a card that another pass is changing is left to that pass.
                if again == Again::AfterOtherPass && pass.boards[&card.board_id].whole {
                    continue;
                }
                next.to_read.insert(card.clone());
            }
            next.open.insert(card);
        }
        next
    }

    fn abandon(self, pass: &mut PassState, error: Option<&StoreError>) {
        for card in self.open {
            let monitor = &pass.boards[&card.board_id].monitor;
            let outcome = error.map_or(PassOutcome::Contended, |error| {
                monitor.failed(Dependency::Table, table_fault(error))
            });
            pass.outcomes.cards.insert(card, outcome);
        }
    }
}

/// Gives an outcome to the cards that met no fault themselves, and yet may be owed another pass.
fn note_what_is_left(plan: &Plan, pass: &mut PassState, now: Time) {
    for step in &plan.steps {
        if matches!(&step.action, Action::Wait(waiting) if waiting.on == Wait::Policy) {
            let outcome = pass.boards[&step.card.board_id]
                .monitor
                .outcome(Dependency::Policy);
            pass.outcomes.cards.insert(step.card.clone(), outcome);
        }
    }
    for (card, seen) in &pass.snapshot.cards {
        let read_with = pass.boards[&card.board_id]
            .wakes
            .get(&card.card_id)
            .copied();
        if let Some(due) = seen
            .state
            .wake
            .filter(|due| now < *due && read_with == Some(*due))
        {
            pass.outcomes
                .cards
                .entry(card.clone())
                .or_insert(PassOutcome::Waiting { due });
        }
    }
}
