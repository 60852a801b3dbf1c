//! One agent's record in one lane.

use serde::{Deserialize, Serialize};

use super::judge::JudgedRun;
use super::mean::Record;
use crate::Time;

/// So many of an agent's runs are listed, and more only while they are all failures.
const RUNS_LISTED: usize = 6;
const FAILURES_LISTED: usize = 40;

/// One of an agent's latest runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(i64, u8)", into = "(i64, u8)")]
pub struct RecentRun {
    /// When it ended, on SuperPipeline's clock.
    pub at: Time,
    /// Whether it was good.
    pub good: bool,
    /// Whether it was a retry.
    pub retry: bool,
}

impl From<(i64, u8)> for RecentRun {
    fn from((millis, flags): (i64, u8)) -> Self {
        Self {
            at: Time::from_millis(millis),
            good: flags & 1 != 0,
            retry: flags & 2 != 0,
        }
    }
}

impl From<RecentRun> for (i64, u8) {
    fn from(run: RecentRun) -> Self {
        let flags = u8::from(run.good) | u8::from(run.retry) << 1;
        (run.at.as_millis(), flags)
    }
}

/// One agent's record in one lane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentRecord {
    /// The model of its latest run that named one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Its runs with that model.
    pub record: Record,
    /// Its latest runs, oldest first.
    pub latest: Vec<RecentRun>,
    /// Since when it is benched. Its next good run ends that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub benched_since: Option<Time>,
}

impl AgentRecord {
    /// When its latest run ended.
    pub fn last_run_at(&self) -> Option<Time> {
        self.latest.last().map(|run| run.at)
    }

    /// Its bad runs since its last good one, oldest first.
    pub fn failures_in_a_row(&self) -> &[RecentRun] {
        let last_good = self.latest.iter().rposition(|run| run.good);
        &self.latest[last_good.map_or(0, |position| position + 1)..]
    }

    pub(super) fn add(&mut self, judged: &JudgedRun, at: Time, weight: f64) {
        let is_latest = self.last_run_at() <= Some(at);
        if is_latest && self.ran_another_model(judged) {
            self.record = Record::default();
        }
        if is_latest && judged.run.model.is_some() {
            self.model.clone_from(&judged.run.model);
        }
        if !self.ran_another_model(judged) {
            self.record.add_of_one_model(judged, weight);
        }
        if is_latest && judged.good {
            self.benched_since = None;
        }

        let run = RecentRun {
            at,
            good: judged.good,
            retry: judged.after.is_some(),
        };
        let position = self.latest.partition_point(|listed| listed.at <= at);
        self.latest.insert(position, run);
        let failures = self.failures_in_a_row().len();
        let listed = (failures + RUNS_LISTED).min(FAILURES_LISTED);
        self.latest
            .drain(..self.latest.len().saturating_sub(listed));
    }

    /// A run that was counted as good has turned out bad.
    pub(super) fn take_back(&mut self, judged: &JudgedRun, at: Time, weight: f64) {
        if !self.ran_another_model(judged) {
            self.record.take_back(judged, weight);
        }
        if let Some(run) = self.latest.iter_mut().find(|run| run.at == at && run.good) {
            run.good = false;
        }
    }

    fn ran_another_model(&self, judged: &JudgedRun) -> bool {
        matches!((&self.model, &judged.run.model), (Some(known), Some(ran)) if known != ran)
    }
}
