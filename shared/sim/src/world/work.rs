//! What comes of a run that an agent starts by itself: whether its work is right, what it costs, how it ends.
//!
//! A card with a [`Task`] carries its own luck. Its second try then goes the same way in every world in which
//! the same agent makes it, so two ways of placing can be compared card for card.

use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::LogNormal;

use super::agenda::RunResult;
use super::{Ending, Task, World};

/// A trace has one run of a model on a task, so it cannot say how a second would go. A model of usual success
/// is taken to mend this share of its own failures, as near twins do each other's on SWE-bench Verified.
const SECOND_WIND: f64 = 0.18;
const USUAL_SUCCESS: f64 = 0.65;
/// A broken agent fails after this share of its usual time and cost.
const BROKEN_EFFORT: f64 = 0.1;

/// How a run will go, as is known from its start.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    pub length: Duration,
    pub cost_usd: f64,
    pub result: RunResult,
}

impl World {
    /// Decides the run that `member` has just started on `card`.
    pub(super) fn effort(&mut self, member: usize, card: usize) -> Effort {
        let task = self.cards[card].card.task.unwrap_or_else(|| Task {
            luck: self.dice.random(),
            failures_persist: 0.0,
            failures_unseen: 0.0,
        });
        let agent = &self.members[member].agent;
        let card = &self.cards[card];
        let ability = agent.ability_at(&card.stage);
        let hardness: f64 = Xoshiro256PlusPlus::seed_from_u64(task.luck).random();
        let mut dice =
            Xoshiro256PlusPlus::seed_from_u64(task.luck.wrapping_add(card.runs.len() as u64));
        let [fresh_draw, persistence, notice]: [f64; 3] = dice.random();
        let stretch =
            LogNormal::from_mean_cv(1.0, agent.run_spread).map_or(1.0, |it| dice.sample(it));

        let mut length = ability.run_time.mul_f64(stretch);
        let mut cost_usd = ability.cost_usd;
        let is_right = if let Some(recording) = &ability.recording {
            let recorded = recording[(hardness * recording.len() as f64) as usize];
            length = recorded.length.unwrap_or(length);
            cost_usd = recorded.cost_usd;
            let mut earlier = self.attempts(&card.id).rev().skip(1);
            let tries_again =
                earlier.any(|run| run.stage == card.stage && run.model == agent.model);
            let mends = fresh_draw < SECOND_WIND * ability.success_rate / USUAL_SUCCESS;
            recorded.succeeded || (tries_again && mends)
        } else if persistence < task.failures_persist {
            hardness < ability.success_rate
        } else {
            fresh_draw < ability.success_rate
        };

        let is_broken = agent.breaks_at.is_some_and(|at| at <= self.now);
        if is_broken {
            length = length.mul_f64(BROKEN_EFFORT);
            cost_usd *= BROKEN_EFFORT;
        }
        let is_review = self
            .stage_of(card)
            .is_some_and(|it| it.returns_to.is_some());
        let (ending, leaves_flaw) = match (is_review, is_right) {
            _ if is_broken => (Ending::Crashed, card.is_flawed),
            (true, true) if card.is_flawed => (Ending::ChangesNeeded, false),
            (true, _) | (false, true) => (Ending::Completed, card.is_flawed),
            (false, false) if notice < task.failures_unseen => (Ending::Completed, true),
            (false, false) => (Ending::Crashed, card.is_flawed),
        };
        Effort {
            length,
            cost_usd,
            result: RunResult {
                ending,
                leaves_flaw,
            },
        }
    }
}
