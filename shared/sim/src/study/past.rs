//! A real board's past, written up as a scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::LN_2;
use std::time::Duration;

use itertools::Itertools;
use placement::{AgentId, Card, Owner, Run, Stage, StageKey, judge};
use toml::Value;

/// With fewer first tries than this, the rates would be mostly chance.
const LEAST_FIRST_TRIES: usize = 30;
/// A model's rate starts from its lane's, which counts as this many runs. Without that, the simulation would take
/// a lucky model for a good one, and promise too much.
const LANE_COUNTS_AS: f64 = 6.0;
/// Agents of one model seldom differ, so an agent's rate starts from its model's, which counts as many more.
const MODEL_COUNTS_AS: f64 = 60.0;
/// What `failures_persist` comes to for real coding agents, and how many retries that counts as.
const USUAL_PERSISTENCE: (f64, f64) = (0.85, 10.0);
const USUAL_RUN_TIME: Duration = Duration::from_mins(5);
const WORTHS: [u32; 5] = [1, 2, 5, 20, 100];
const LIVE_CARDS: u32 = 300;

/// What was read of a board.
#[derive(Debug)]
pub struct BoardPast {
    /// Its name.
    pub name: String,
    /// Its stages, in order.
    pub stages: Vec<Stage>,
    /// Its newest cards that have had a run, each with its runs.
    pub cards: Vec<(Card, Vec<Run>)>,
    /// The agents with an enabled row on its roster.
    pub rostered: BTreeSet<AgentId>,
}

/// A board has too few runs to tell its fleet from.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the agents on its roster have made {0} first tries there, and it takes {LEAST_FIRST_TRIES} to tell their \
     rates from chance. Describe the fleet in a file: `superdispatch simulate models --print` gives a start"
)]
pub struct TooLittlePast(usize);

/// A run that was good or bad.
#[derive(Clone, Copy)]
struct Try<'a> {
    run: &'a Run,
    good: bool,
    retry: bool,
}

/// The tries in one lane.
struct Lane<'a> {
    stage: &'a StageKey,
    tries: Vec<Try<'a>>,
}

/// The mean of `values`, after `prior` has been added to them `weight` times.
fn mean_from(prior: f64, weight: f64, values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((prior * weight, weight), |(sum, count), it| {
        (sum + it, count + 1.0)
    });
    if count > 0.0 { sum / count } else { prior }
}

/// As TOML writes it, so that no name can pass for a key.
fn quoted(text: impl ToString) -> String {
    Value::from(text.to_string().replace(char::is_control, " ")).to_string()
}

fn list<'a>(lanes: impl Iterator<Item = &'a Lane<'a>>) -> String {
    format!("[{}]", lanes.map(|lane| quoted(lane.stage)).join(", "))
}

impl Lane<'_> {
    fn has(&self, agent: &AgentId) -> bool {
        self.tries.iter().any(|it| it.run.agent_id == *agent)
    }

    fn success_rate(&self, agent: &AgentId, model: &Option<String>) -> f64 {
        let first_tries = self.tries.iter().filter(|it| !it.retry);
        let with_model = first_tries.clone().filter(|it| it.run.model == *model);
        let own = with_model.clone().filter(|it| it.run.agent_id == *agent);
        let score = |it: &Try| f64::from(it.good);
        let of_lane = mean_from(0.5, 0.0, first_tries.map(score));
        let of_model = mean_from(of_lane, LANE_COUNTS_AS, with_model.map(score));
        // Agents that name no model may have nothing in common.
        match model {
            Some(_) => mean_from(of_model, MODEL_COUNTS_AS, own.map(score)),
            None => mean_from(of_model, LANE_COUNTS_AS, own.map(score)),
        }
    }

    /// The mean of what the runs of `agent`'s model report, or else of what the lane's do.
    fn mean_of(
        &self,
        agent: &AgentId,
        model: &Option<String>,
        usual: f64,
        value: fn(&Run) -> Option<f64>,
    ) -> f64 {
        let runs = self.tries.iter().map(|it| it.run);
        let is_alike =
            |run: &&Run| run.model == *model && (model.is_some() || run.agent_id == *agent);
        let of_lane = mean_from(usual, 0.0, runs.clone().filter_map(value));
        mean_from(of_lane, 0.0, runs.filter(is_alike).filter_map(value))
    }

    /// The value of `agent`'s `at.<skill>`.
    fn ability(&self, agent: &AgentId, model: &Option<String>) -> String {
        let length = |run: &Run| Some(run.duration()?.as_secs_f64());
        let seconds = self.mean_of(agent, model, USUAL_RUN_TIME.as_secs_f64(), length);
        format!(
            r#"{{ success_rate = {:.3}, cost_usd = {:.4}, run_time = "{:.0}s" }}"#,
            self.success_rate(agent, model),
            self.mean_of(agent, model, 0.0, Run::known_cost),
            seconds.clamp(1.0, 86_400.0),
        )
    }
}

/// Where two runs are both decided by their card, the retry fails too. So retries succeed less often than their
/// agents' first tries, by the square of the persistence.
fn persistence(lanes: &[Lane]) -> f64 {
    let mut mended = 0.0;
    let mut expected = 0.0;
    for lane in lanes {
        for retry in lane.tries.iter().filter(|it| it.retry) {
            mended += f64::from(retry.good);
            expected += lane.success_rate(&retry.run.agent_id, &retry.run.model);
        }
    }
    let (usual, weight) = USUAL_PERSISTENCE;
    let kept = (mended + weight * (1.0 - usual * usual)) / (expected + weight);
    (1.0 - kept).max(0.0).sqrt()
}

impl BoardPast {
    /// The text of a scenario with this board's agents, lanes and flow of cards.
    pub fn scenario(&self) -> Result<String, TooLittlePast> {
        let lanes = self.lanes();
        let tries = lanes.iter().flat_map(|lane| &lane.tries);
        let tries = tries.filter(|it| self.rostered.contains(&it.run.agent_id));
        let first_tries = tries.clone().filter(|it| !it.retry).count();
        if first_tries < LEAST_FIRST_TRIES {
            return Err(TooLittlePast(first_tries));
        }

        let title = format!("{}, as its last {} cards went", self.name, self.cards.len());
        let mut tables = vec![format!(
            "title = {}\npast_cards = {}\nlive_cards = {LIVE_CARDS}\nworths = {WORTHS:?}",
            quoted(title),
            self.cards.len(),
        )];
        tables.extend(self.streams(&lanes));
        let by_time = tries.sorted_by_key(|it| it.run.started_at);
        let mut models = BTreeMap::new();
        for Try { run, .. } in by_time {
            let latest: &mut Option<String> = models.entry(&run.agent_id).or_default();
            *latest = run.model.clone().or(latest.take());
        }
        tables.extend(
            models
                .iter()
                .map(|(agent, model)| group(agent, model, &lanes)),
        );
        Ok(tables.join("\n\n") + "\n")
    }

    /// The lanes in which somebody who is still on the roster has worked.
    fn lanes(&self) -> Vec<Lane<'_>> {
        let judged = self.cards.iter().flat_map(|(_, runs)| judge(runs));
        let tries = judged.map(|it| Try {
            run: it.run,
            good: it.good,
            retry: it.after.is_some(),
        });
        let mut by_stage = tries.into_group_map_by(|it| &it.run.stage_key);
        let lanes = self
            .stages
            .iter()
            .filter(|stage| stage.owner == Owner::Capability);
        let lanes = lanes.map(|stage| Lane {
            stage: &stage.key,
            tries: by_stage.remove(&stage.key).unwrap_or_default(),
        });
        lanes
            .filter(|lane| self.rostered.iter().any(|agent| lane.has(agent)))
            .collect()
    }

    /// A `[[cards]]` table for each lane that cards started in, and one more for its urgent cards.
    fn streams(&self, lanes: &[Lane]) -> Vec<String> {
        let priorities = self.cards.iter().map(|(card, _)| card.priority);
        let usual_priority = priorities
            .sorted_by(f64::total_cmp)
            .nth(self.cards.len() / 2);
        let kinds = self.cards.iter().filter_map(|(card, runs)| {
            let lane_of = |run: &Run| lanes.iter().position(|lane| *lane.stage == run.stage_key);
            Some((
                runs.iter().find_map(lane_of)?,
                Some(card.priority) > usual_priority,
            ))
        });
        let per_hour = self.cards_per_hour();
        let failures_persist = persistence(lanes);
        let table = |((first, is_urgent), count): ((usize, bool), usize)| {
            format!(
                "[[cards]]\nskill = {}\nthen = {}\nper_hour = {:.4}\npriority = {}\nfailures_persist = {failures_persist:.2}",
                quoted(lanes[first].stage),
                list(lanes[first + 1..].iter()),
                per_hour * count as f64 / self.cards.len() as f64,
                u8::from(is_urgent),
            )
        };
        kinds.counts().into_iter().sorted().map(table).collect()
    }

    /// From the median gap between two cards' first runs, so that nights and weekends do not hide how busy the
    /// board is while it works. Among random arrivals, the median gap is ln 2 of the mean one.
    fn cards_per_hour(&self) -> f64 {
        let starts = self
            .cards
            .iter()
            .filter_map(|(_, runs)| runs.first()?.started_at);
        let gaps = starts
            .sorted()
            .tuple_windows()
            .map(|(earlier, later)| later.since(earlier));
        let gaps = gaps.sorted().collect_vec();
        let median = gaps.get(gaps.len() / 2).copied().unwrap_or(USUAL_RUN_TIME);
        3600.0 * LN_2 / median.as_secs_f64().clamp(1.0, 3600.0)
    }
}

fn group(agent: &AgentId, model: &Option<String>, lanes: &[Lane]) -> String {
    let own_lanes = lanes.iter().filter(|lane| lane.has(agent));
    let mut lines = vec![
        format!("[[agents]] # {}", quoted(agent)),
        match model {
            Some(model) => format!("model = {}", quoted(model)),
            None => format!("name = {}", quoted(agent)),
        },
        format!("skills = {}", list(own_lanes.clone())),
    ];
    lines.extend(
        own_lanes.map(|lane| format!("at.{} = {}", quoted(lane.stage), lane.ability(agent, model))),
    );
    lines.join("\n")
}
