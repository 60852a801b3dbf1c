//! Promise 6: whenever placing has stopped on a board for two sweeps, a problem says why.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dispatch::Dispatcher;
use placement::rules::CLOCK_ALLOWANCE;
use placement::{BoardId, CardRef, Time, seconds};
use sim::{Card, Fault, Kind};
use store::Store;

use super::dice::Dice;
use crate::rig::{AwsFault, Rig, wait};

/// A pass that began in the last moments of two sweeps may still be waiting for an answer.
const A_PASS_MAY_TAKE: Duration = seconds(10);
/// While no card is overlooked, the table is looked at only this often.
const LOOK_EVERY: Duration = seconds(5);

/// One stay of a card in its queue, for all of which it has had neither a hold nor a reason.
struct Overlooked {
    since: Time,
    /// Whether a problem of its board or of the workspace has been listed meanwhile.
    is_explained: bool,
}

/// Watches the boards through a way to the table that no fault touches.
pub struct StallWatch {
    observer: Dispatcher,
    looked_at: Time,
    overlooked: BTreeMap<(CardRef, Time), Overlooked>,
    pub breaches: Vec<String>,
}

impl StallWatch {
    pub async fn new(rig: &Rig) -> Self {
        let table = rig
            .cloud
            .embedded
            .aws(&rig.effects)
            .await
            .table(local::TABLE);
        let mut observer = rig.dispatcher();
        observer.store = Store::new(table, effects::Chance::seeded(0));
        Self {
            observer,
            looked_at: Time::default(),
            overlooked: BTreeMap::new(),
            breaches: Vec::new(),
        }
    }

    fn two_sweeps(&self) -> Duration {
        2 * self.observer.settings.pass.sweep_every
    }

    async fn placing_boards(&self) -> Vec<BoardId> {
        let boards = self.observer.store.boards().await.unwrap().into_iter();
        let placing = boards.filter(|board| board.is_placing(None, self.observer.now()));
        placing.map(|board| board.board_id).collect()
    }

    /// The board of each problem, or `None` for one of the workspace.
    async fn troubled(&self) -> Vec<Option<BoardId>> {
        let problems = self.observer.overview().await.unwrap().problems;
        // A benched agent, or missing events, do not stop placing, so they explain no stall.
        let stops = problems
            .into_iter()
            .filter(|it| it.agent_id.is_none() && !it.cause.contains("card.ready"));
        stops.map(|problem| problem.board_id).collect()
    }

    /// To be called every second of a storm.
    pub async fn look(&mut self, rig: &Rig) {
        let now = rig.effects.clock.now();
        if self.overlooked.is_empty() && now < self.looked_at + LOOK_EVERY {
            return;
        }
        self.looked_at = now;
        let mut earlier = std::mem::take(&mut self.overlooked);
        for board in self.placing_boards().await {
            let states = self.observer.store.board_states(&board).await.unwrap();
            let world = rig.world();
            let last_hold = world
                .hold_history()
                .iter()
                .rfind(|span| span.card.board_id == board)
                .map(|span| span.from);
            for card in world
                .waiting(&board)
                .filter(|card| card.stage.as_str() != "done")
            {
                if !states.contains_key(&card.id.card_id)
                    && now.since(card.state_since) >= seconds(1)
                {
                    let stay = (card.id.clone(), card.state_since);
                    // A hold on the same board shows that placing had not stopped.
                    let known = earlier
                        .remove(&stay)
                        .filter(|known| last_hold < Some(known.since));
                    self.overlooked.insert(
                        stay,
                        known.unwrap_or(Overlooked {
                            since: now,
                            is_explained: false,
                        }),
                    );
                }
            }
        }
        if self.overlooked.values().all(|card| card.is_explained) {
            return;
        }
        let troubled = self.troubled().await;
        let too_long = self.two_sweeps() + A_PASS_MAY_TAKE;
        for ((card, _), overlooked) in &mut self.overlooked {
            overlooked.is_explained |= troubled
                .iter()
                .any(|board| board.as_ref().is_none_or(|board| *board == card.board_id));
            if !overlooked.is_explained && now.since(overlooked.since) > too_long {
                self.breaches.push(format!(
                    "{card} was overlooked from {} on, and no problem was listed",
                    overlooked.since
                ));
                overlooked.is_explained = true;
            }
        }
    }

    /// Breaks one thing outright for over two sweeps, while cards keep coming. A storm's faults seldom last so long.
    pub async fn through_a_blackout(&mut self, rig: &Rig, dice: &Dice) {
        let boards = self.placing_boards().await;
        let Some(board) = boards.first().cloned() else {
            return;
        };
        let met_at = Arc::new(Mutex::new(Vec::new()));
        let clock = rig.effects.clock;
        let kinds = [
            Kind::Board,
            Kind::Card,
            Kind::Eligibility,
            Kind::Roster,
            Kind::Hold,
        ];
        let broken = match dice.below(kinds.len() + 3) {
            choice if let Some(&kind) = kinds.get(choice) => {
                let (board, met_at) = (board.clone(), met_at.clone());
                rig.sim.set_faults(move |call, _| {
                    let is_broken = call.kind == kind && call.board.as_ref() == Some(&board);
                    met_at
                        .lock()
                        .unwrap()
                        .extend(is_broken.then(|| clock.now()));
                    is_broken.then_some(Fault::Fail(500))
                });
                format!("{kind:?}")
            }
            choice if choice == kinds.len() => {
                rig.cloud
                    .set_faults(|call| call.writes_table().then_some(AwsFault::Throttle));
                "the table".to_owned()
            }
            _ => {
                // Holds are under way when it goes down, so that their agents' polls fail.
                rig.world().add_card(&board, Card::titled("Work"));
                wait(1 + dice.below(5) as u64).await;
                rig.world().set_down(true);
                "SuperPipeline".to_owned()
            }
        };
        tracing::info!("simulation: {broken} is broken for {board}");
        let length = self.two_sweeps() + CLOCK_ALLOWANCE + A_PASS_MAY_TAKE;
        for _ in 0..length.as_secs().div_ceil(4) {
            rig.world().add_card(&board, Card::titled("Work"));
            wait(4).await;
        }

        // A call that placing never needed, or stopped needing, has stopped nothing.
        let now = clock.now();
        let is_lasting = {
            let met_at = met_at.lock().unwrap();
            let was_met_early = met_at
                .first()
                .is_some_and(|at| now.since(*at) >= self.two_sweeps());
            let was_met_lately = met_at
                .last()
                .is_some_and(|at| now.since(*at) <= self.two_sweeps() / 2);
            was_met_early && was_met_lately
                || !kinds.iter().any(|kind| format!("{kind:?}") == broken)
        };
        let troubled = self.troubled().await;
        if is_lasting && !troubled.contains(&None) && !troubled.contains(&Some(board.clone())) {
            self.breaches.push(format!(
                "{broken} failed {board} for two sweeps, and no problem is listed"
            ));
        }
        rig.sim.clear_faults();
        rig.cloud.clear_faults();
        rig.world().set_down(false);
        // The agents' rests, and the holds that were made during them, come to their end.
        wait(70).await;
    }
}
