//! Which of a card's runs were good, which were bad, and which were retries.

use std::time::Duration;

use itertools::Itertools;

use crate::{Run, StageKey, Time};

/// A greater cost is taken for a fault of whatever reported it.
const MAX_COST_USD: f64 = 1000.0;

/// A run that was good or bad.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JudgedRun<'a> {
    /// The run.
    pub run: &'a Run,
    /// Whether it completed or was submitted, and the card was not sent back to its stage.
    pub good: bool,
    /// For a retry, the bad run at the same stage that it followed.
    pub after: Option<&'a Run>,
}

impl Run {
    /// What it cost. SuperPipeline shows 0 for a run that reported nothing, so 0 is unknown and not free.
    pub fn known_cost(&self) -> Option<f64> {
        self.cost_usd
            .filter(|cost| *cost > 0.0 && *cost <= MAX_COST_USD)
    }

    /// How long it took, if it has ended.
    pub fn duration(&self) -> Option<Duration> {
        Some(self.ended_at?.since(self.started_at?))
    }

    pub(crate) fn at(&self) -> Option<Time> {
        self.ended_at.or(self.started_at)
    }

    /// `None` for a run that says nothing of its agent: still working, released, moved, or ended in a new way.
    fn ended_well(&self) -> Option<bool> {
        match self.outcome.as_deref()? {
            "completed" | "submitted" => Some(true),
            "crashed" | "reclaimed" | "blocked" => Some(false),
            _ => None,
        }
    }
}

/// Judges all the runs of one card, which come oldest first. Those that were neither good nor bad are left out.
pub fn judge(runs: &[Run]) -> Vec<JudgedRun<'_>> {
    let mut judged = Vec::new();
    for (position, run) in runs.iter().enumerate() {
        let after = arrive(&mut judged, &runs[..position], &run.stage_key);
        if let Some(good) = run.ended_well() {
            judged.push(JudgedRun { run, good, after });
        }
    }
    judged
}

/// The bad runs in a row at `stage`, newest first, of a card that has had `runs` and now waits there.
pub(crate) fn failures_before_retry<'a>(runs: &'a [Run], stage: &StageKey) -> Vec<&'a Run> {
    let mut judged = judge(runs);
    arrive(&mut judged, runs, stage);
    let at_stage = judged.iter().rev().filter(|it| it.run.stage_key == *stage);
    at_stage
        .take_while(|it| !it.good)
        .map(|it| it.run)
        .collect()
}

/// The card comes to `stage` after the `earlier` runs. Gives the bad run that makes this a retry, if any.
///
/// Coming back to a stage makes the last run there bad. Coming forward to it again does not: in build, review,
/// build, review, the first build was sent back, and the first review did its job.
fn arrive<'a>(judged: &mut [JudgedRun<'a>], earlier: &[Run], stage: &StageKey) -> Option<&'a Run> {
    let last_there = judged.iter_mut().rfind(|it| it.run.stage_key == *stage)?;
    let stages = || earlier.iter().map(|run| &run.stage_key).unique();
    let place = |wanted: &StageKey| stages().position(|stage| stage == wanted);
    let previous = earlier.last()?;
    let was_put_down = previous.stage_key == *stage && previous.ended_well().is_none();
    if place(stage) <= place(&previous.stage_key) && !was_put_down {
        last_there.good = false;
    }
    (!last_there.good).then_some(last_there.run)
}
