//! One lane's records, and who is benched there.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::agent::{AgentRecord, RecentRun};
use super::judge::JudgedRun;
use super::mean::{Mean, Record};
use super::retry::RetryRecords;
use super::streak::likelihood;
use crate::{AgentId, Run, Time};

/// A lane's success rate starts as two runs at this rate.
const USUAL_RATE: f64 = 0.7;
const USUAL_RATE_RUNS: f64 = 2.0;
/// Failures show in a lane when this share of its first tries is bad, and more than two of them.
const VISIBLE_FAILURE_SHARE: f64 = 0.1;
const VISIBLE_FAILURES: f64 = 2.5;
/// An agent is benched for a run of failures that is less likely than this, which bounds false alarms per run.
const BENCH_LIKELIHOOD: f64 = 0.001;
const BENCH_FAILURES: usize = 3;
/// It goes behind all others for a run of failures that is less likely than this.
const SLUMP_LIKELIHOOD: f64 = 0.01;
/// Below this it goes behind its equals only. A sound 70% agent fails twice in a row every 11 runs, and putting it
/// behind far worse agents each time costs cards.
const STUMBLE_LIKELIHOOD: f64 = 0.1;
const SLUMP_FAILURES: usize = 2;
/// A model whose runs have faded to this weight is forgotten.
const FADED_AWAY: f64 = 0.05;

/// The records of one stage of one board.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LaneRecords {
    /// All its runs.
    pub all: Record,
    /// Its runs by model.
    pub models: BTreeMap<String, Record>,
    /// Its runs by agent.
    pub agents: BTreeMap<AgentId, AgentRecord>,
    pub(crate) retries: RetryRecords,
    /// When every agent that was working was last seen failing. No failure up to then is an agent's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    shared_failure_at: Option<Time>,
}

impl LaneRecords {
    /// The smoothed share of its first tries that were good.
    pub fn success_rate(&self) -> f64 {
        smoothed(self.all.first_tries)
    }

    /// Whether enough of its first tries fail to show that something checks the work.
    pub fn shows_failures(&self) -> bool {
        let tries = self.all.first_tries;
        let failed = tries.weight - tries.sum;
        failed >= VISIBLE_FAILURES && failed >= VISIBLE_FAILURE_SHARE * tries.weight
    }

    /// Whether `agent` has just failed more often in a row than its record makes likely.
    pub(crate) fn is_slumping(&self, agent: &AgentId) -> bool {
        self.streak_is_rarer(agent, SLUMP_FAILURES, SLUMP_LIKELIHOOD)
    }

    /// The same by a lower standard, which sound agents often meet.
    pub(crate) fn is_stumbling(&self, agent: &AgentId) -> bool {
        self.streak_is_rarer(agent, SLUMP_FAILURES, STUMBLE_LIKELIHOOD)
    }

    /// Counts a run. Runs must come in the order of their ends, as far as that is known.
    pub(super) fn add(&mut self, judged: &JudgedRun, at: Time, weight: f64) {
        let id = &judged.run.agent_id;
        self.all.add(judged, weight);
        let agent = self.agents.entry(id.clone()).or_default();
        agent.add(judged, at, weight);
        if let Some(model) = self.model_of(judged.run).cloned() {
            let record = self.models.entry(model).or_default();
            record.add_of_one_model(judged, weight);
        }
        if judged.good {
            self.bench_the_broken(at);
        } else if self.fails_with_everyone(id) {
            self.shared_failure_at = self.shared_failure_at.max(Some(at));
        }
    }

    /// Compares a retry with what the prior expected. The first tries that were read with it must be counted by now.
    pub(super) fn learn_from_retry(&mut self, judged: &JudgedRun, weight: f64) {
        let Some(failed) = judged.after else { return };
        let own_rate = self.rate_behind(judged.run);
        let failed_rate = self.rate_behind(failed);
        let same_model = self.is_same_model(judged.run, failed);
        self.retries
            .add(own_rate, failed_rate, same_model, judged.good, weight);
    }

    /// A run that was counted as good has turned out bad.
    pub(super) fn take_back(&mut self, judged: &JudgedRun, at: Time, weight: f64) {
        self.all.take_back(judged, weight);
        let model = self.model_of(judged.run).cloned();
        if let Some(record) = model.and_then(|model| self.models.get_mut(&model)) {
            record.take_back(judged, weight);
        }
        if let Some(agent) = self.agents.get_mut(&judged.run.agent_id) {
            agent.take_back(judged, at, weight);
        }
        if let Some(failed) = judged.after {
            let same_model = self.is_same_model(judged.run, failed);
            self.retries.take_back(same_model, weight);
        }
    }

    pub(super) fn fade(&mut self, factor: f64) {
        self.all.fade(factor);
        self.retries.fade(factor);
        for agent in self.agents.values_mut() {
            agent.record.fade(factor);
        }
        self.models.retain(|_, record| {
            record.fade(factor);
            record.runs() > FADED_AWAY
        });
    }

    /// Forgets the agents that have not run here after `time`, and all but the `most` best-known models.
    pub(super) fn trim(&mut self, time: Time, most: usize) {
        self.agents
            .retain(|_, agent| agent.last_run_at() > Some(time));
        if self.models.len() > most {
            let models = std::mem::take(&mut self.models).into_iter();
            let best_known = models.sorted_by(|(_, a), (_, b)| b.runs().total_cmp(&a.runs()));
            self.models = best_known.take(most).collect();
        }
    }

    /// A run that names no model, as one that crashed at its start, had its agent's usual one.
    fn model_of<'a>(&'a self, run: &'a Run) -> Option<&'a String> {
        let usual = || self.agents.get(&run.agent_id)?.model.as_ref();
        run.model.as_ref().or_else(usual)
    }

    fn is_same_model(&self, run: &Run, other: &Run) -> bool {
        let model = self.model_of(run);
        run.agent_id == other.agent_id || model.is_some() && model == self.model_of(other)
    }

    /// The first-try success rate of the model that made `run`, or else of its agent.
    fn rate_behind(&self, run: &Run) -> f64 {
        let record = match self.model_of(run) {
            Some(model) => self.models.get(model),
            None => self.agents.get(&run.agent_id).map(|agent| &agent.record),
        };
        let tries = record.map(|record| record.first_tries).unwrap_or_default();
        tries.starting_from(self.success_rate(), USUAL_RATE_RUNS)
    }

    /// Only somebody's good run benches, since it proves that the lane's work can be done now.
    fn bench_the_broken(&mut self, at: Time) {
        let broken = (self.agents.iter())
            .filter(|(_, agent)| agent.benched_since.is_none())
            .filter(|(id, _)| self.streak_is_rarer(id, BENCH_FAILURES, BENCH_LIKELIHOOD))
            .map(|(id, _)| id.clone())
            .collect_vec();
        for id in broken {
            self.agents.entry(id).or_default().benched_since = Some(at);
        }
    }

    /// Whether `id` keeps failing, and so does every other agent that ran during the later half of those failures.
    fn fails_with_everyone(&self, id: &AgentId) -> bool {
        let keeps_failing = |agent: &AgentRecord| agent.failures_in_a_row().len() >= 2;
        let Some(agent) = self.agents.get(id).filter(|agent| keeps_failing(agent)) else {
            return false;
        };
        let failures = agent.failures_in_a_row();
        let halfway = failures[(failures.len() - 1) / 2].at;
        let mut working = (self.others(id))
            .filter(|other| other.last_run_at() >= Some(halfway))
            .peekable();
        working.peek().is_some() && working.all(keeps_failing)
    }

    fn streak_is_rarer(&self, id: &AgentId, at_least: usize, than: f64) -> bool {
        let Some(agent) = self.agents.get(id) else {
            return false;
        };
        let failures = self.own_failures(agent);
        if failures.len() < at_least {
            return false;
        }
        // The lane's own rate will not do: an agent that crashes fast may have most of its runs.
        let peers = self.others(id).map(|other| other.record.first_tries);
        let peers = smoothed(peers.fold(Mean::default(), Mean::plus));
        likelihood(agent, failures, peers) < than
    }

    fn own_failures<'a>(&self, agent: &'a AgentRecord) -> &'a [RecentRun] {
        let failures = agent.failures_in_a_row();
        let shared = failures.partition_point(|run| Some(run.at) <= self.shared_failure_at);
        &failures[shared..]
    }

    fn others(&self, id: &AgentId) -> impl Iterator<Item = &AgentRecord> {
        let others = self.agents.iter().filter(move |(other, _)| *other != id);
        others.map(|(_, agent)| agent)
    }
}

fn smoothed(tries: Mean) -> f64 {
    tries.starting_from(USUAL_RATE, USUAL_RATE_RUNS)
}
