//! What is measured of a trial, and what several trials say together.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;

use super::{Estimate, Script};
use crate::{CardState, Run, State, World};

/// Something that a strategy is judged by. Only cards that came after opting in count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, VariantArray)]
#[serde(rename_all = "camelCase")]
pub enum Figure {
    /// Of the cards that ended, the share that are complete and truly right.
    Finished,
    /// The share that are parked for a person. The rest are complete, with a wrong result that nobody saw.
    Parked,
    /// All that the cards that ended cost, over those that were finished.
    CostPerFinishedUsd,
    /// Finished cards an hour.
    FinishedPerHour,
    /// The mean time from a finished card's arrival to its end.
    SecondsToFinish,
    /// The mean time from ready to claimed. A card that still waits at the end counts with its wait so far.
    MeanWaitSeconds,
    /// The 95th percentile of the same.
    P95WaitSeconds,
    /// The share of the runs that ended which the board took for a success.
    Success,
    /// Such runs an hour.
    DonePerHour,
    /// Jain's index of the runs of the agents that turn up: 1 if all had as many, 1/n if one had all.
    Fairness,
    /// The share finished of the cards of the highest priority, if some have a lower one.
    UrgentFinished,
    /// Their mean wait.
    UrgentWaitSeconds,
}

/// What one trial showed.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// A figure is missing if nothing happened to measure it by.
    pub figures: BTreeMap<Figure, f64>,
    /// Each group's share of the runs, by its name.
    pub run_shares: BTreeMap<String, f64>,
}

/// Each figure over all seeds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Figures(BTreeMap<Figure, Option<Estimate>>);

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

fn mean(values: &[f64]) -> Option<f64> {
    ratio(values.iter().sum(), values.len() as f64)
}

/// Some of a world's cards.
struct Cards<'a> {
    world: &'a World,
    cards: Vec<&'a CardState>,
}

impl<'a> Cards<'a> {
    fn only(&self, keep: impl Fn(&CardState) -> bool) -> Self {
        Self {
            world: self.world,
            cards: self
                .cards
                .iter()
                .copied()
                .filter(|card| keep(card))
                .collect(),
        }
    }

    fn count(&self) -> f64 {
        self.cards.len() as f64
    }

    fn finished(&self) -> Self {
        self.only(|card| card.state == State::Completed && !card.is_flawed)
    }

    fn ended(&self) -> Self {
        self.only(|card| !matches!(card.state, State::Submitted | State::Working))
    }

    fn share_finished(&self) -> Option<f64> {
        ratio(self.finished().count(), self.ended().count())
    }

    fn runs(&self) -> impl Iterator<Item = &'a Run> {
        self.cards
            .iter()
            .flat_map(|card| self.world.attempts(&card.id))
    }

    /// In seconds, shortest first.
    fn waits(&self) -> Vec<f64> {
        let over = self.runs().map(|run| run.started_at.since(run.ready_at));
        let waiting = self.cards.iter().filter(|card| card.is_waiting());
        let so_far = waiting.map(|card| self.world.now().since(card.state_since));
        over.chain(so_far)
            .sorted()
            .map(|wait| wait.as_secs_f64())
            .collect()
    }

    fn urgent(&self) -> Option<Self> {
        let priorities = self.cards.iter().map(|card| card.card.priority);
        let (lowest, highest) = priorities.minmax().into_option()?;
        (lowest < highest).then(|| self.only(|card| card.card.priority == highest))
    }
}

fn jains_index(shares: &[f64]) -> Option<f64> {
    let squares: f64 = shares.iter().map(|share| share * share).sum();
    ratio(
        shares.iter().sum::<f64>().powi(2),
        shares.len() as f64 * squares,
    )
}

impl Script<'_> {
    /// Measures the world that this script was played in, whatever placed its cards.
    pub fn measure(&self, world: &World) -> Measurement {
        let all = Cards {
            world,
            cards: world.cards().iter().collect(),
        };
        let live = all.only(|card| card.created_at >= self.opts_in_at);
        let finished = live.finished();
        let ended = live.ended();
        let urgent = live.urgent();
        let waits = live.waits();
        let hours = world.now().since(self.opts_in_at).as_secs_f64() / 3600.0;
        let successes = live
            .runs()
            .filter_map(|run| run.end?.1.succeeded())
            .map(f64::from)
            .collect_vec();

        let runs_by_agent = live.runs().counts_by(|run| &run.agent);
        let run_count = live.runs().count().max(1) as f64;
        let mut run_shares = BTreeMap::<String, f64>::new();
        let mut workers_runs = Vec::new();
        for (member, group) in world.members().iter().zip(&self.group_names) {
            let runs = runs_by_agent
                .get(&member.id)
                .map_or(0.0, |&runs| runs as f64);
            *run_shares.entry(group.clone()).or_default() += runs / run_count;
            if member.agent.halts_at.is_none() {
                workers_runs.push(runs);
            }
        }

        let value = |figure| match figure {
            Figure::Finished => live.share_finished(),
            Figure::Parked => ratio(
                live.only(|card| card.parked_for.is_some()).count(),
                ended.count(),
            ),
            Figure::CostPerFinishedUsd => {
                ratio(ended.runs().map(Run::reported_cost).sum(), finished.count())
            }
            Figure::FinishedPerHour => ratio(finished.count(), hours),
            Figure::SecondsToFinish => {
                let times = finished
                    .cards
                    .iter()
                    .map(|card| card.state_since.since(card.created_at));
                mean(&times.map(|time| time.as_secs_f64()).collect_vec())
            }
            Figure::MeanWaitSeconds => mean(&waits),
            Figure::P95WaitSeconds => waits.get(waits.len() * 95 / 100).copied(),
            Figure::Success => mean(&successes),
            Figure::DonePerHour => ratio(successes.iter().sum(), hours),
            Figure::Fairness => jains_index(&workers_runs),
            Figure::UrgentFinished => urgent.as_ref()?.share_finished(),
            Figure::UrgentWaitSeconds => mean(&urgent.as_ref()?.waits()),
        };
        let figures = Figure::VARIANTS
            .iter()
            .filter_map(|&figure| Some((figure, value(figure)?)));
        Measurement {
            figures: figures.collect(),
            run_shares,
        }
    }
}

impl Figures {
    /// A figure, unless no seed gave anything to measure it by.
    pub fn get(&self, figure: Figure) -> Option<Estimate> {
        self.0.get(&figure).copied().flatten()
    }

    pub(super) fn of(trials: &[Measurement]) -> Self {
        Self::from_values(|figure| {
            trials
                .iter()
                .filter_map(|it| it.figures.get(&figure).copied())
                .collect()
        })
    }

    /// The figures of `trials` less those of `baseline`, seed by seed.
    pub(super) fn of_differences(trials: &[Measurement], baseline: &[Measurement]) -> Self {
        Self::from_values(|figure| {
            let less = |(one, other): (&Measurement, &Measurement)| {
                Some(one.figures.get(&figure)? - other.figures.get(&figure)?)
            };
            trials.iter().zip(baseline).filter_map(less).collect()
        })
    }

    fn from_values(values: impl Fn(Figure) -> Vec<f64>) -> Self {
        let estimates = Figure::VARIANTS
            .iter()
            .map(|&figure| (figure, Estimate::of(&values(figure))));
        Self(estimates.collect())
    }
}
