//! Does placing pay? One fleet and the same cards under each strategy, over several seeds.

mod figures;
mod fleet;
mod planner;
mod reads;
mod reference;
mod scenario;
mod trial;
mod values;

pub use figures::{Estimate, Figures};
pub use fleet::Arrival;
use rayon::prelude::*;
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
        let seeds = self.seeds() as usize;
        let run_trial = |number: usize| {
            let strategy = Strategy::VARIANTS[number / seeds];
            let world = trial::run(self, strategy, (number % seeds) as u64)?;
            let sample = figures::measure(&world);
            trial_done();
            Ok(sample)
        };
        let trials = (0..self.trials()).into_par_iter().map(run_trial);
        let samples = trials.collect::<Result<Vec<_>, Overrun>>()?;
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
