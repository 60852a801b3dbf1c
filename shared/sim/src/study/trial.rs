//! One scenario, under one strategy, from one seed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use itertools::Itertools;
use placement::rules::seconds;
use placement::{BoardId, CardRef, Time};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::planner::Planner;
use super::reference::Reference;
use super::{Scenario, Strategy};
use crate::{Agent, Card, EPOCH, Stage, World};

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
    Arrival { board: BoardId, stream: usize },
    Sweep,
    Pass(CardRef),
}

/// The world as it is at the end of the trial.
pub(super) fn run(scenario: &Scenario, strategy: Strategy, seed: u64) -> Result<World, Overrun> {
    // Apart from the world's own dice, so that every strategy gets the same fleet and the same cards.
    let mut dice = Xoshiro256PlusPlus::seed_from_u64(!seed);
    let window = if strategy == Strategy::Pull { 0 } else { scenario.settings.placement_window_seconds.0 };
    let mut world = staged(scenario, seed, window, &mut dice);
    let mut placer: Box<dyn Placer> = match strategy {
        Strategy::Pull => Box::new(NoPlacer),
        Strategy::Reference => Box::new(Reference::new(scenario)),
        Strategy::Planner => Box::new(Planner::new(scenario)),
    };
    let streams: Vec<_> = scenario.streams().collect();
    let mut next_arrival = |now: Time, board: BoardId, stream: usize| {
        let mean_gap = 3600.0 * f64::from(streams[stream].burst.0) / streams[stream].per_hour.0;
        let gap =
            Duration::try_from_secs_f64(mean_gap * dice.sample::<f64, _>(Exp1)).unwrap_or(Duration::MAX);
        Reverse((now + gap, Due::Arrival { board, stream }))
    };
    let mut agenda =
        BinaryHeap::from([(EPOCH, Due::Sweep), (EPOCH + scenario.duration(), Due::End)].map(Reverse));
    for (board, stream) in world.boards().iter().cartesian_product(0..streams.len()) {
        agenda.push(next_arrival(EPOCH, board.id.clone(), stream));
    }

    loop {
        agenda.extend(
            world.take_events().into_iter().map(|it| Reverse((it.at + REACTION, Due::Pass(it.card)))),
        );
        if agenda.peek().is_some_and(|Reverse((due, _))| world.step_towards(*due)) {
            continue;
        }
        let timers = match agenda.pop() {
            None | Some(Reverse((_, Due::End))) => return Ok(world),
            Some(Reverse((now, Due::Arrival { board, stream }))) => {
                for _ in 0..streams[stream].burst.0 {
                    world.add_card(&board, Card::default().at(&streams[stream].skill));
                }
                if world.boards().iter().map(|board| board.waiting.len()).sum::<usize>() > MAX_BACKLOG {
                    return Err(Overrun { minutes: now.since(EPOCH).as_secs() / 60 });
                }
                agenda.push(next_arrival(now, board, stream));
                continue;
            }
            Some(Reverse((now, Due::Sweep))) => {
                agenda.push(Reverse((now + seconds(scenario.settings.sweep_seconds.0), Due::Sweep)));
                placer.sweep(&mut world)
            }
            Some(Reverse((_, Due::Pass(card)))) => placer.pass_over(&mut world, &card),
        };
        agenda.extend(timers.into_iter().map(|(at, card)| Reverse((at, Due::Pass(card)))));
    }
}

/// The scenario's boards and agents, with no cards yet.
fn staged(scenario: &Scenario, seed: u64, window_seconds: u32, dice: &mut Xoshiro256PlusPlus) -> World {
    let mut world = World::new(EPOCH, seed);
    world.hub_takes_pushes = scenario.pushes;
    let skills = scenario.streams().map(|stream| &stream.skill).unique();
    let stages: Vec<_> = skills
        .flat_map(|skill| [Stage::lane(skill, skill), Stage::human(&format!("{skill}\ndone"))])
        .collect();
    let boards: Vec<_> = (0..scenario.boards.0).map(|_| world.add_board("", stages.clone())).collect();
    boards.iter().for_each(|board| world.board_mut(board).window_seconds = window_seconds);

    let mut fleet = Vec::new();
    for group in scenario.groups() {
        for boards in boards.chunks(if group.shared { boards.len() } else { 1 }) {
            let agent = Agent {
                capabilities: group.skills.clone(),
                boards: boards.to_vec(),
                pulls: true,
                halts_at: group.no_show_after.map(|after| EPOCH + after.0),
                poll_every: group.poll_every.0,
                run_time: group.run_time.0,
                run_spread: group.run_spread.0,
                success_rate: group.success_rate.0,
                ..Agent::new("")
            };
            fleet.extend(std::iter::repeat_n(agent, group.count.0 as usize));
        }
    }
    // Ids break ties, so the order of the file must not decide them.
    fleet.shuffle(dice);
    for (number, agent) in fleet.into_iter().enumerate() {
        world.add_agent(Agent { name: format!("{number:05}"), ..agent });
    }
    world
}
