//! A trace: how each of several models did on each of a set of tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::sheet::{Sheet, decimal_mark};
use crate::RecordedRun;

const COLUMNS: [&str; 5] = ["task", "model", "succeeded", "cost_usd", "seconds"];
/// All but `seconds`.
const REQUIRED_COLUMNS: usize = 4;
/// A model that ran fewer than one in so many tasks is rare.
const RARE_ONE_IN: usize = 20;
const MAX_COST_USD: f64 = 10_000.0;
const MAX_SECONDS: f64 = 86_400.0;
/// Every model is given a run on every task, so a trace takes this much room however few rows it has.
const MAX_MODELS_TIMES_TASKS: usize = 5_000_000;

/// What is wrong with a trace, and where.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadTrace(String);

/// Real or made-up runs, to be replayed.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// In order of name.
    pub(super) models: Vec<TracedModel>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct TracedModel {
    pub name: String,
    /// A run for each task of the trace, in order of the tasks' names.
    pub runs: Arc<[RecordedRun]>,
    /// Whether it ran too few of the tasks to be drawn. A name that is misspelt in one row makes such a model.
    pub is_rare: bool,
    pub success_rate: f64,
    pub mean_cost_usd: f64,
    pub mean_length: Option<Duration>,
}

#[derive(Clone, Copy)]
struct TraceRow {
    line: u64,
    succeeded: bool,
    cost_usd: Option<f64>,
    seconds: Option<f64>,
}

/// One model's rows, by task.
type ModelRows<'a> = BTreeMap<&'a str, TraceRow>;

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

impl Trace {
    /// Reads a CSV file with the columns `task`, `model`, `succeeded`, `cost_usd` and, if it likes, `seconds`.
    pub fn read(bytes: &[u8]) -> Result<Self, BadTrace> {
        let sheet = Sheet::read(bytes, COLUMNS, REQUIRED_COLUMNS).map_err(BadTrace)?;
        let by_model = rows_by_model(&sheet).map_err(BadTrace)?;
        let tasks: BTreeSet<&str> = by_model
            .values()
            .flat_map(|it| it.keys().copied())
            .collect();
        if tasks.is_empty() {
            return Err(BadTrace("there are no runs below the column names".into()));
        }
        if by_model.len() * tasks.len() > MAX_MODELS_TIMES_TASKS {
            return Err(BadTrace(format!(
                "{} models times {} tasks are more than the {MAX_MODELS_TIMES_TASKS} allowed",
                by_model.len(),
                tasks.len()
            )));
        }
        let models = by_model
            .iter()
            .map(|(name, rows)| TracedModel::of(name, rows, &tasks));
        Ok(Self {
            models: models.collect(),
        })
    }

    pub(super) fn model(&self, name: &str) -> Option<&TracedModel> {
        self.models
            .iter()
            .find(|model| model.name.eq_ignore_ascii_case(name.trim()))
    }
}

fn rows_by_model(sheet: &Sheet<5>) -> Result<BTreeMap<&str, ModelRows<'_>>, String> {
    let mark = decimal_mark(sheet.rows().flat_map(|[.., cost, seconds]| [cost, seconds]));
    let mut by_model = BTreeMap::<_, ModelRows>::new();
    for [task, model, succeeded, cost, seconds] in sheet.rows() {
        // A blank row, a note or a row of totals.
        if model.is_empty() && succeeded.yes_or_no().is_err() {
            continue;
        }
        if let Some(empty) = [task, model].into_iter().find(|cell| cell.is_empty()) {
            return Err(empty.refuse("every run needs a task and a model"));
        }
        let row = TraceRow {
            line: task.line,
            succeeded: succeeded.yes_or_no()?,
            cost_usd: cost.number(mark, MAX_COST_USD)?,
            seconds: seconds.number(mark, MAX_SECONDS)?,
        };
        if let Some(earlier) = by_model
            .entry(model.text)
            .or_default()
            .insert(task.text, row)
        {
            let cure = format!(
                "line {} has this model's run on it too: keep one",
                earlier.line
            );
            return Err(task.refuse(&cure));
        }
    }
    Ok(by_model)
}

impl TracedModel {
    /// An empty cost or length is the model's mean. For a task that it never ran, one of its other runs stands in.
    fn of(name: &str, rows: &ModelRows, tasks: &BTreeSet<&str>) -> Self {
        let own = rows.values().collect_vec();
        let mean_cost_usd = mean(own.iter().filter_map(|row| row.cost_usd)).unwrap_or_default();
        let mean_seconds = mean(own.iter().filter_map(|row| row.seconds));
        let runs = tasks.iter().enumerate().map(|(index, task)| {
            let row = rows.get(task).unwrap_or(own[index % own.len()]);
            RecordedRun {
                succeeded: row.succeeded,
                cost_usd: row.cost_usd.unwrap_or(mean_cost_usd),
                length: row.seconds.or(mean_seconds).map(Duration::from_secs_f64),
            }
        });
        let successes = own.iter().filter(|row| row.succeeded).count();
        Self {
            name: name.to_owned(),
            runs: runs.collect(),
            is_rare: own.len() * RARE_ONE_IN < tasks.len(),
            success_rate: successes as f64 / own.len() as f64,
            mean_cost_usd,
            mean_length: mean_seconds.map(Duration::from_secs_f64),
        }
    }
}
