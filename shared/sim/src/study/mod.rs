//! Does placing pay? One fleet and the same cards under each strategy, over several seeds.

mod checks;
mod estimate;
mod figures;
mod fleet;
mod past;
mod placer;
mod planner;
mod reads;
mod records;
mod reference;
mod scenario;
mod script;
mod sheet;
mod shipped;
mod trace;
mod trial;
mod values;

use std::collections::BTreeMap;

pub use estimate::Estimate;
pub use figures::{Figure, Figures, Measurement};
use itertools::Itertools;
pub use past::{BoardPast, TooLittlePast};
use rayon::prelude::*;
pub use scenario::{BadScenario, MAX_LOAD, MAX_SEEDS, Overrides, Scenario};
pub use script::{Arrival, Script, TrialSize};
use serde::Serialize;
pub use shipped::SHIPPED;
pub use trace::{BadTrace, Trace};
pub use trial::{Overrun, Strategy};

/// How one strategy did.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The strategy.
    #[serde(flatten)]
    pub strategy: Strategy,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
    /// Its figures less those of pull, seed by seed, which cancels the luck of the fleet and the cards.
    pub against_pull: Figures,
    /// Each group's mean share of the runs, by its name.
    pub run_shares: BTreeMap<String, f64>,
}

impl Scenario {
    /// Pull, 0.0.1, this release as it comes, and this release at each of the scenario's worths.
    pub fn strategies(&self) -> Vec<Strategy> {
        let stated = self.worths.iter().map(|worth| Some(worth.0));
        let placing = [None]
            .into_iter()
            .chain(stated)
            .map(|worth_usd| Strategy::Planner { worth_usd });
        [Strategy::Pull, Strategy::Reference]
            .into_iter()
            .chain(placing)
            .collect()
    }

    /// How many trials a comparison takes.
    pub fn trials(&self) -> usize {
        self.strategies().len() * self.seeds() as usize
    }

    /// Runs every strategy on every seed, on all cores, and calls `trial_done` after each.
    pub fn compare(&self, trial_done: impl Fn() + Sync) -> Result<Vec<Row>, Overrun> {
        let strategies = self.strategies();
        let seeds = 0..u64::from(self.seeds());
        let trials = strategies.iter().cartesian_product(seeds).collect_vec();
        let measured = trials
            .into_par_iter()
            .map(|(&strategy, seed)| self.trial(strategy, seed));
        let measured: Vec<_> = measured
            .inspect(|_| trial_done())
            .collect::<Result<_, _>>()?;

        let by_strategy = measured.chunks(self.seeds() as usize).collect_vec();
        let pull = by_strategy[0];
        let row = |(strategy, trials)| Row {
            strategy,
            figures: Figures::of(trials),
            against_pull: Figures::of_differences(trials, pull),
            run_shares: mean_shares(trials),
        };
        Ok(strategies.into_iter().zip(by_strategy).map(row).collect())
    }
}

fn mean_shares(trials: &[Measurement]) -> BTreeMap<String, f64> {
    let mut means = BTreeMap::<String, f64>::new();
    for (group, share) in trials.iter().flat_map(|trial| &trial.run_shares) {
        *means.entry(group.clone()).or_default() += share / trials.len() as f64;
    }
    means
}
