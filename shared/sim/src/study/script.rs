//! One seed of a scenario: its boards and agents, the cards that are to come, and when the boards are opted in.

use std::time::Duration;

use itertools::Itertools;
use placement::{BoardId, Time};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::Scenario;
use super::fleet::Crew;
use super::scenario::{MAX_SPAN_SECONDS, Stream};
use crate::{Agent, Card, Stage, Task, World};

const USUAL_DURATION: Duration = Duration::from_hours(8);
/// A load counts on this many runs for each stage of a card, which is what a success rate of 60% comes to.
const RUNS_A_STAGE: f64 = 1.4;

/// What is to happen in a staged world.
#[derive(Debug)]
pub struct Script<'a> {
    /// The cards that come, in order.
    pub arrivals: Vec<Arrival<'a>>,
    /// Until then the boards run on plain pull, which gives them a past. Only later cards are measured.
    pub opts_in_at: Time,
    /// The end of the trial.
    pub ends_at: Time,
    /// For each of the world's agents, the name of its group.
    pub(super) group_names: Vec<String>,
}

/// Cards of one kind that come together.
#[derive(Clone, Debug)]
pub struct Arrival<'a> {
    /// When they come.
    pub at: Time,
    board: BoardId,
    stream: &'a Stream,
    luck: u64,
}

/// How much happens in a trial, on all boards together.
#[derive(Clone, Copy, Debug)]
pub struct TrialSize {
    /// The cards that can be expected before opting in.
    pub past_cards: f64,
    /// And after.
    pub live_cards: f64,
    /// The time from opting in to the end.
    pub duration: Duration,
    past: Duration,
    /// What the streams' own rates are multiplied by, to make the load.
    scale: f64,
}

impl Arrival<'_> {
    /// Puts the cards on their board.
    pub fn happen(&self, world: &mut World) {
        let stream = self.stream;
        let mut dice = Xoshiro256PlusPlus::seed_from_u64(self.luck);
        for _ in 0..stream.burst.0 {
            let card = Card {
                route: stream.route().map(|skill| skill.as_str().into()).collect(),
                priority: stream.priority.0,
                task: Some(Task {
                    luck: dice.random(),
                    failures_persist: stream.failures_persist.0,
                    failures_unseen: stream.failures_unseen.0,
                }),
                ..Card::default().at(&stream.skill)
            };
            world.add_card(&self.board, card);
        }
    }
}

/// Apart from the world's own dice, so that every strategy gets the same fleet and the same cards.
fn dice_of(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(!seed)
}

impl Scenario {
    /// The size of the first seed's trial. Under a load, that of the others depends on the models that they draw.
    pub fn size(&self) -> TrialSize {
        self.size_with(&self.crews(&mut dice_of(0)))
    }

    /// Adds the boards and the agents to `world`, and says what is to happen there.
    pub fn stage(&self, world: &mut World, seed: u64) -> Script<'_> {
        let mut dice = dice_of(seed);
        let crews = self.crews(&mut dice);
        let size = self.size_with(&crews);
        let opts_in_at = world.now() + size.past;
        world.hub_takes_pushes = self.pushes;
        let boards = (0..self.boards.0)
            .map(|_| world.add_board("", self.stages()))
            .collect_vec();

        let mut fleet = Vec::new();
        for crew in &crews {
            let group = crew.group;
            for boards in boards.chunks(if group.shared { boards.len() } else { 1 }) {
                fleet.extend(std::iter::repeat_n((crew, boards), group.count.0 as usize));
            }
        }
        // Ids break ties, so the order of the file must not decide them.
        fleet.shuffle(&mut dice);
        for (number, (crew, boards)) in fleet.iter().enumerate() {
            let agent = Agent {
                name: format!("{number:05}"),
                halts_at: crew.group.no_show_after.map(|after| opts_in_at + after.0),
                breaks_at: crew.group.breaks_after.map(|after| opts_in_at + after.0),
                ..crew.agent()
            };
            employ(world, agent, boards);
        }
        Script {
            arrivals: self.arrivals(&boards, world.now(), size, &mut dice),
            opts_in_at,
            ends_at: opts_in_at + size.duration,
            group_names: fleet.iter().map(|(crew, _)| crew.name.clone()).collect(),
        }
    }

    /// A lane for each skill.
    fn stages(&self) -> Vec<Stage> {
        let lane = |skill: &String| {
            let lane = Stage::lane(skill, skill);
            match self
                .streams()
                .find(|stream| stream.review.as_ref() == Some(skill))
            {
                Some(stream) => lane.reviewing(stream.reviewed()),
                None => lane,
            }
        };
        self.streams()
            .flat_map(Stream::route)
            .unique()
            .map(lane)
            .collect()
    }

    fn size_with(&self, crews: &[Crew]) -> TrialSize {
        let boards = f64::from(self.boards.0);
        let scale = self.load.map_or(1.0, |load| {
            let of_one_board = |crew: &Crew| {
                let share = if crew.group.shared { 1.0 / boards } else { 1.0 };
                crew.runs_per_hour() * f64::from(crew.group.count.0) * share
            };
            let runs_needed =
                |stream: &Stream| stream.rate() * stream.route().count() as f64 * RUNS_A_STAGE;
            let supply: f64 = crews.iter().map(of_one_board).sum();
            let demand: f64 = self.streams().map(runs_needed).sum();
            load.0 * supply / demand
        });
        let per_second = scale * self.streams().map(Stream::rate).sum::<f64>() / 3600.0;
        let time_for = |cards: u32| {
            Duration::from_secs_f64((f64::from(cards) / per_second).min(MAX_SPAN_SECONDS.into()))
        };
        let past = time_for(self.past_cards.0);
        let duration = match (self.duration, self.live_cards) {
            (Some(duration), _) => duration.0,
            (None, Some(cards)) => time_for(cards.0),
            (None, None) => USUAL_DURATION,
        };
        TrialSize {
            past_cards: boards * per_second * past.as_secs_f64(),
            live_cards: boards * per_second * duration.as_secs_f64(),
            duration,
            past,
            scale,
        }
    }

    /// A Poisson process for each stream on each board.
    fn arrivals(
        &self,
        boards: &[BoardId],
        start: Time,
        size: TrialSize,
        dice: &mut Xoshiro256PlusPlus,
    ) -> Vec<Arrival<'_>> {
        let length = (size.past + size.duration).as_secs_f64();
        let mut arrivals = Vec::new();
        for (stream, board) in self.streams().cartesian_product(boards) {
            let mean_gap = 3600.0 * f64::from(stream.burst.0) / (stream.rate() * size.scale);
            let mut elapsed = mean_gap * dice.sample::<f64, _>(Exp1);
            while elapsed < length {
                arrivals.push(Arrival {
                    at: start + Duration::from_secs_f64(elapsed),
                    board: board.clone(),
                    stream,
                    luck: dice.random(),
                });
                elapsed += mean_gap * dice.sample::<f64, _>(Exp1);
            }
        }
        arrivals.sort_by_key(|arrival| arrival.at);
        arrivals
    }
}

/// AgentPod runs one card at a time for a roster row, so an agent with room for more pulls directly.
fn employ(world: &mut World, agent: Agent, boards: &[BoardId]) {
    let capacity = agent.concurrency;
    if capacity == 1 {
        world.add_agent(Agent {
            boards: boards.to_vec(),
            ..agent
        });
        return;
    }
    let id = world.add_agent(agent);
    for (board, _) in boards.iter().cartesian_product(0..capacity) {
        world.add_direct_loop(board, &id);
    }
}
