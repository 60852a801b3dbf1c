//! Turns a scenario into boards, agents and arriving cards.

use std::time::Duration;

use itertools::Itertools;
use placement::{BoardId, Time};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::Scenario;
use crate::{Agent, Card, Stage, World};

/// Cards of one kind that come together.
#[derive(Clone, Debug)]
pub struct Arrival<'a> {
    /// When they come.
    pub at: Time,
    board: BoardId,
    skill: &'a str,
    cards: u32,
}

impl Arrival<'_> {
    /// Puts the cards on their board.
    pub fn happen(&self, world: &mut World) {
        for _ in 0..self.cards {
            world.add_card(&self.board, Card::default().at(self.skill));
        }
    }
}

impl Scenario {
    /// Adds the boards and the agents to `world`, and gives the cards that are to come, in order.
    pub fn stage(&self, world: &mut World, seed: u64) -> Vec<Arrival<'_>> {
        // Apart from the world's own dice, so that every strategy gets the same fleet and the same cards.
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(!seed);
        world.hub_takes_pushes = self.pushes;
        // A card needs one run, so each lane leads straight to people.
        let lane = |skill: &String| {
            [
                Stage::lane(skill, skill),
                Stage::human(&format!("after {skill:?}")),
            ]
        };
        let stages = self
            .streams()
            .map(|stream| &stream.skill)
            .unique()
            .flat_map(lane)
            .collect_vec();
        let boards = (0..self.boards.0)
            .map(|_| world.add_board("", stages.clone()))
            .collect_vec();

        let mut fleet = self.fleet(&boards, world.now());
        // Ids break ties, so the order of the file must not decide them.
        fleet.shuffle(&mut dice);
        for (number, agent) in fleet.into_iter().enumerate() {
            world.add_agent(Agent {
                name: format!("{number:05}"),
                ..agent
            });
        }
        self.arrivals(&boards, world.now(), &mut dice)
    }

    fn fleet(&self, boards: &[BoardId], start: Time) -> Vec<Agent> {
        let mut fleet = Vec::new();
        for group in self.groups() {
            for boards in boards.chunks(if group.shared { boards.len() } else { 1 }) {
                let agent = Agent {
                    capabilities: group.skills.clone(),
                    boards: boards.to_vec(),
                    halts_at: group.no_show_after.map(|after| start + after.0),
                    poll_every: group.poll_every.0,
                    run_time: group.run_time.0,
                    run_spread: group.run_spread.0,
                    success_rate: group.success_rate.0,
                    ..Agent::new("").pulling()
                };
                fleet.extend(std::iter::repeat_n(agent, group.count.0 as usize));
            }
        }
        fleet
    }

    /// A Poisson process for each stream on each board.
    fn arrivals(
        &self,
        boards: &[BoardId],
        start: Time,
        dice: &mut Xoshiro256PlusPlus,
    ) -> Vec<Arrival<'_>> {
        let mut arrivals = Vec::new();
        for (stream, board) in self.streams().cartesian_product(boards) {
            let mean_gap = 3600.0 * f64::from(stream.burst.0) / stream.per_hour.0;
            let mut elapsed = 0.0;
            loop {
                elapsed += mean_gap * dice.sample::<f64, _>(Exp1);
                let Some(after) = Duration::try_from_secs_f64(elapsed)
                    .ok()
                    .filter(|it| *it < self.duration())
                else {
                    break;
                };
                arrivals.push(Arrival {
                    at: start + after,
                    board: board.clone(),
                    skill: &stream.skill,
                    cards: stream.burst.0,
                });
            }
        }
        arrivals.sort_by_key(|arrival| arrival.at);
        arrivals
    }
}
