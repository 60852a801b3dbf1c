//! One scenario, under one strategy, from one seed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use placement::rules::seconds;
use placement::{CardRef, Time};

use super::planner::Planner;
use super::reference::Reference;
use super::{Scenario, Strategy};
use crate::{EPOCH, World};

/// From a card's becoming ready to a dispatcher's pass over it. The pass itself takes no time.
const REACTION: Duration = Duration::from_millis(250);
/// Past this, waits only measure the length of the trial, and every sweep takes longer than the last.
const MAX_BACKLOG: usize = 5000;

/// Cards came so much faster than the fleet could work that the trial was given up.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the fleet cannot keep up: over {MAX_BACKLOG} cards were waiting after {minutes} minutes. \
     Add agents, or lower per_hour or duration"
)]
pub struct Overrun {
    minutes: u64,
}

/// A dispatcher. Each pass returns its timers: when to pass over which card again.
pub(super) trait Placer {
    fn sweep(&mut self, world: &mut World) -> Vec<(Time, CardRef)>;
    fn pass_over(&mut self, world: &mut World, card: &CardRef) -> Vec<(Time, CardRef)>;
}

struct NoPlacer;

impl Placer for NoPlacer {
    fn sweep(&mut self, _: &mut World) -> Vec<(Time, CardRef)> {
        Vec::new()
    }

    fn pass_over(&mut self, _: &mut World, _: &CardRef) -> Vec<(Time, CardRef)> {
        Vec::new()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    End,
    Arrival(usize),
    Sweep,
    Pass(CardRef),
}

/// The world as it is at the end of the trial.
pub(super) fn run(scenario: &Scenario, strategy: Strategy, seed: u64) -> Result<World, Overrun> {
    let (mut world, settings) = (World::new(EPOCH, seed), &scenario.settings);
    let arrivals = scenario.stage(&mut world, seed);
    let (mut placer, window_seconds): (Box<dyn Placer>, _) = match strategy {
        Strategy::Pull => (Box::new(NoPlacer), 0),
        Strategy::Reference => (
            Box::new(Reference::new(scenario)),
            settings.placement_window_seconds.0,
        ),
        Strategy::Planner => (
            Box::new(Planner::new(scenario)),
            settings.placement_window_seconds.0,
        ),
    };
    world
        .boards
        .iter_mut()
        .for_each(|board| board.window_seconds = window_seconds);
    let mut agenda: BinaryHeap<_> = (arrivals.iter().enumerate())
        .map(|(index, arrival)| (arrival.at, Due::Arrival(index)))
        .chain([(EPOCH, Due::Sweep), (EPOCH + scenario.duration(), Due::End)])
        .map(Reverse)
        .collect();

    loop {
        agenda.extend(
            world
                .take_events()
                .into_iter()
                .map(|it| Reverse((it.at + REACTION, Due::Pass(it.card)))),
        );
        if agenda
            .peek()
            .is_some_and(|Reverse((due, _))| world.step_towards(*due))
        {
            continue;
        }
        let timers = match agenda.pop().map(|Reverse((_, due))| due) {
            None | Some(Due::End) => return Ok(world),
            Some(Due::Arrival(index)) => {
                arrivals[index].happen(&mut world);
                check_backlog(&world)?;
                continue;
            }
            Some(Due::Sweep) => {
                agenda.push(Reverse((
                    world.now() + seconds(settings.sweep_seconds.0),
                    Due::Sweep,
                )));
                placer.sweep(&mut world)
            }
            Some(Due::Pass(card)) => placer.pass_over(&mut world, &card),
        };
        agenda.extend(
            timers
                .into_iter()
                .map(|(at, card)| Reverse((at, Due::Pass(card)))),
        );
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
