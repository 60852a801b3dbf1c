//! Does placing pay? One fleet and the same cards under each strategy, over several seeds.

mod figures;
mod fleet;
mod planner;
mod reads;
mod reference;
mod scenario;
mod trial;
mod values;

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

pub use figures::{Estimate, Figures};
pub use fleet::Arrival;
pub use scenario::{BadScenario, MAX_SEEDS, SHIPPED, Scenario};
use serde::Serialize;
use strum::{Display, VariantArray};
pub use trial::Overrun;

/// A way for cards to reach agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Strategy {
    /// No dispatcher: the first agent to ask gets the card.
    Pull,
    /// A model of the rules of SuperDispatch 0.0.1.
    Reference,
    /// This release's own planner.
    Planner,
}

/// How one strategy did.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The strategy.
    pub strategy: Strategy,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
    /// Its figures less those of pull, seed by seed, which cancels the luck of the arrivals.
    pub against_pull: Figures,
}

impl Scenario {
    /// How many trials a comparison takes.
    pub fn trials(&self) -> usize {
        Strategy::VARIANTS.len() * self.seeds() as usize
    }

    /// Runs every strategy on every seed, on all cores, and calls `trial_done` after each.
    pub fn compare(&self, trial_done: impl Fn() + Sync) -> Result<Vec<Row>, Overrun> {
        let (seeds, next) = (self.seeds() as usize, AtomicUsize::new(0));
        let work = || {
            let mut done = Vec::new();
            while let number = next.fetch_add(1, Ordering::Relaxed)
                && let Some(&strategy) = Strategy::VARIANTS.get(number / seeds)
            {
                let world = trial::run(self, strategy, (number % seeds) as u64)?;
                done.push((number, figures::measure(&world)));
                trial_done();
            }
            Ok(done)
        };
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let done: Result<Vec<_>, Overrun> = thread::scope(|scope| {
            let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .map(|it| {
                    it.join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        });
        let mut done = done?.concat();
        done.sort_by_key(|(number, _)| *number);
        let samples: Vec<_> = done.into_iter().map(|(_, sample)| sample).collect();
        let pull = &samples[..seeds];
        let rows =
            Strategy::VARIANTS
                .iter()
                .zip(samples.chunks(seeds))
                .map(|(&strategy, samples)| Row {
                    strategy,
                    figures: Figures::of(samples),
                    against_pull: Figures::of_differences(samples, pull),
                });
        Ok(rows.collect())
    }
}
