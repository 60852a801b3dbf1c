//! One scenario, under one strategy, from one seed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use placement::rules::seconds;
use placement::{CardRef, Usd};
use serde::Serialize;

use super::placer::Placer;
use super::planner::Planner;
use super::reference::Reference;
use super::{Measurement, Scenario, Script};
use crate::{EPOCH, World};

/// From a card's becoming ready to a dispatcher's pass over it. The pass itself takes no time.
const REACTION: Duration = Duration::from_millis(250);
/// Past this, waits only measure the length of the trial, and every sweep takes longer than the last.
const MAX_BACKLOG: usize = 5000;

/// A way for cards to reach agents.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(
    tag = "strategy",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub enum Strategy {
    /// No dispatcher: the first agent to ask gets the card.
    Pull,
    /// A model of the rules of SuperDispatch 0.0.1.
    Reference,
    /// This release's own planner.
    Planner {
        /// The boards' worth, if that is set by hand.
        worth_usd: Option<Usd>,
    },
}

/// Cards came so much faster than the fleet could work that the trial was given up.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the fleet cannot keep up: over {MAX_BACKLOG} cards were waiting after {minutes} minutes. \
     Add agents, or lower per_hour or duration"
)]
pub struct Overrun {
    minutes: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    End,
    OptIn,
    Arrival(usize),
    Sweep,
    Pass(CardRef),
}

impl Scenario {
    /// Plays one seed under one strategy.
    pub fn trial(&self, strategy: Strategy, seed: u64) -> Result<Measurement, Overrun> {
        let mut world = World::new(EPOCH, seed);
        let script = self.stage(&mut world, seed);
        let placer: Option<Box<dyn Placer>> = match strategy {
            Strategy::Pull => None,
            Strategy::Reference => Some(Box::new(Reference::new(self))),
            Strategy::Planner { worth_usd } => {
                Some(Box::new(Planner::new(self, worth_usd, script.opts_in_at)))
            }
        };
        self.play(&script, &mut world, placer)?;
        Ok(script.measure(&world))
    }

    fn play(
        &self,
        script: &Script,
        world: &mut World,
        mut placer: Option<Box<dyn Placer>>,
    ) -> Result<(), Overrun> {
        let mut agenda = BinaryHeap::from([Reverse((script.ends_at, Due::End))]);
        for (index, arrival) in script.arrivals.iter().enumerate() {
            agenda.push(Reverse((arrival.at, Due::Arrival(index))));
        }
        if placer.is_some() {
            agenda.push(Reverse((script.opts_in_at, Due::OptIn)));
        }
        loop {
            for event in world.take_events() {
                agenda.push(Reverse((event.at + REACTION, Due::Pass(event.card))));
            }
            if agenda
                .peek()
                .is_some_and(|Reverse((due, _))| world.step_towards(*due))
            {
                continue;
            }
            let Some(Reverse((now, due))) = agenda.pop() else {
                return Ok(());
            };
            let mut timers = Vec::new();
            match (due, &mut placer) {
                (Due::End, _) => return Ok(()),
                (Due::Arrival(index), _) => {
                    script.arrivals[index].happen(world);
                    check_backlog(world)?;
                }
                (Due::OptIn, _) => {
                    for board in &mut world.boards {
                        board.window_seconds = self.settings.placement_window_seconds.0;
                    }
                    agenda.push(Reverse((now, Due::Sweep)));
                }
                (Due::Sweep, Some(placer)) => {
                    agenda.push(Reverse((
                        now + seconds(self.settings.sweep_seconds.0),
                        Due::Sweep,
                    )));
                    timers = placer.sweep(world);
                }
                (Due::Pass(card), Some(placer)) => timers = placer.pass_over(world, &card),
                (Due::Sweep | Due::Pass(_), None) => {}
            }
            for (at, card) in timers {
                agenda.push(Reverse((at.max(now), Due::Pass(card))));
            }
        }
    }
}

fn check_backlog(world: &World) -> Result<(), Overrun> {
    let backlog: usize = world.boards().iter().map(|board| board.waiting.len()).sum();
    if backlog > MAX_BACKLOG {
        Err(Overrun {
            minutes: world.now().since(EPOCH).as_secs() / 60,
        })
    } else {
        Ok(())
    }
}
