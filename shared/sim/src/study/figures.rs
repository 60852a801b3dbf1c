//! What is measured of a trial, and what several trials say together.

use itertools::Itertools;
use serde::Serialize;

use crate::{EPOCH, Ending, World};

/// A mean over seeds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Half the width of its 95% interval, by Student's t. One seed gives none.
    pub margin: Option<f64>,
}

/// One trial's figures, in the order of [`Figures`]. One is missing if nothing happened to measure it by.
pub(super) type Sample = [Option<f64>; 5];

/// What a strategy is judged by. A figure is missing if no seed gave anything to measure it by.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    /// The mean time from ready to claimed. A card that still waits at the end counts with its wait so far.
    pub mean_wait_seconds: Option<Estimate>,
    /// The 95th percentile of the same.
    pub p95_wait_seconds: Option<Estimate>,
    /// The share of the runs that ended which succeeded.
    pub success: Option<Estimate>,
    /// Successful runs an hour.
    pub done_per_hour: Option<Estimate>,
    /// Jain's index of the runs of the agents that turn up: 1 if all had as many, 1/n if one had all.
    pub fairness: Option<Estimate>,
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

pub(super) fn measure(world: &World) -> Sample {
    let now = world.now();
    let unclaimed = world
        .boards()
        .iter()
        .flat_map(|board| world.waiting(&board.id));
    let waits = world
        .runs()
        .iter()
        .map(|run| run.started_at.since(run.ready_at));
    let waits = waits
        .chain(unclaimed.map(|card| now.since(card.state_since)))
        .sorted();
    let waits: Vec<_> = waits.map(|wait| wait.as_secs_f64()).collect();
    let endings: Vec<_> = world
        .runs()
        .iter()
        .filter_map(|run| Some(run.end?.1))
        .collect();
    let done = endings
        .iter()
        .filter(|&&ending| ending == Ending::Completed)
        .count() as f64;
    let runs_by_agent = world.runs().iter().counts_by(|run| &run.agent);
    let workers = world
        .members()
        .iter()
        .filter(|member| member.agent.halts_at.is_none());
    let shares = workers
        .map(|it| runs_by_agent.get(&it.id).map_or(0.0, |&runs| runs as f64))
        .collect_vec();
    let squares: f64 = shares.iter().map(|share| share * share).sum();
    [
        ratio(waits.iter().sum(), waits.len() as f64),
        waits.get(waits.len() * 95 / 100).copied(),
        ratio(done, endings.len() as f64),
        ratio(done, now.since(EPOCH).as_secs_f64() / 3600.0),
        ratio(
            shares.iter().sum::<f64>().powi(2),
            shares.len() as f64 * squares,
        ),
    ]
}

/// The 97.5th percentile of Student's t. Past the table, the formula is within 0.3%.
fn students_t(freedom: usize) -> Option<f64> {
    const TABLE: [f64; 10] = [
        12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
    ];
    Some(
        TABLE
            .get(freedom.checked_sub(1)?)
            .copied()
            .unwrap_or(1.96 + 2.6 / freedom as f64),
    )
}

impl Estimate {
    fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = ratio(values.iter().sum(), count)?;
        let variance = values
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>()
            / (count - 1.0);
        Some(Self {
            mean,
            margin: students_t(values.len() - 1).map(|t| t * (variance / count).sqrt()),
        })
    }

    /// Whether its interval leaves out zero.
    pub fn is_beyond_chance(self) -> bool {
        self.margin.is_some_and(|margin| self.mean.abs() > margin)
    }
}

impl Figures {
    /// The figures of worlds that each started at [`EPOCH`], whatever placed their cards.
    pub fn of_worlds<'a>(worlds: impl IntoIterator<Item = &'a World>) -> Self {
        Self::of(&worlds.into_iter().map(measure).collect_vec())
    }

    pub(super) fn of(samples: &[Sample]) -> Self {
        let [
            mean_wait_seconds,
            p95_wait_seconds,
            success,
            done_per_hour,
            fairness,
        ] = std::array::from_fn(|figure| {
            Estimate::of(&samples.iter().filter_map(|it| it[figure]).collect_vec())
        });
        Self {
            mean_wait_seconds,
            p95_wait_seconds,
            success,
            done_per_hour,
            fairness,
        }
    }

    pub(super) fn of_differences(samples: &[Sample], baseline: &[Sample]) -> Self {
        let less = |(one, other): (&Sample, &Sample)| {
            std::array::from_fn(|figure| Some(one[figure]? - other[figure]?))
        };
        Self::of(&samples.iter().zip(baseline).map(less).collect_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_students() {
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_eq!(
            format!("{:.3} ± {:.3}", estimate.mean, estimate.margin.unwrap()),
            "3.000 ± 1.963"
        );
        assert_eq!(
            Estimate::of(&[7.0]),
            Some(Estimate {
                mean: 7.0,
                margin: None
            })
        );
        assert_eq!(Estimate::of(&[]), None);
    }
}
