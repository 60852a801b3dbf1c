//! Training: examples in, a logistic regression and its holdout figures out. The same examples give the same model.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use itertools::Itertools;
use linfa::Dataset;
use linfa::traits::Fit;
use linfa_logistic::LogisticRegression;
use ndarray::{Array1, Array2, Axis};
use placement::{AgentId, BoardId, ModelId, StageKey, Time};

use crate::features::{Input, OWN_INPUTS};
use crate::{Body, DATASET_SCHEMA, Lesson, Metrics, Model, TrackRecords};

const KIND: &str = "logistic@2";
const WIDTH: usize = OWN_INPUTS.len() + 2;
/// One example in this many, the newest, is held out.
const HOLDOUT_ONE_IN: usize = 5;
/// The objective is the summed log loss plus half this times the squared weights.
/// The two track records are nearly alike, and with less a small set gives them large, opposite weights.
const L2_PENALTY: f64 = 10.0;
const GRADIENT_TOLERANCE_AN_EXAMPLE: f64 = 1e-7;
const MAX_ITERATIONS: u64 = 200;
const LEAST_SCALE: f64 = 1e-9;

/// Why no model came of a training.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FitError {
    /// No hold has been settled.
    #[error("no-training-rows")]
    NoRows,
    /// Every example succeeded, or none did.
    #[error("one-label")]
    OneLabel,
    /// The optimiser gave up.
    #[error("the optimiser failed: {0}")]
    Optimiser(String),
}

type Seat = (AgentId, BoardId, StageKey);

/// An example in 80 bytes, so that a million fit a small function.
#[derive(Debug)]
struct Packed {
    at: Time,
    card: u64,
    seat: Arc<Seat>,
    features: [f64; OWN_INPUTS.len()],
    success: bool,
}

impl Packed {
    fn inputs(&self, records: &TrackRecords) -> impl Iterator<Item = f64> + use<> {
        let (agent, board, stage) = &*self.seat;
        self.features
            .into_iter()
            .chain(records.of(agent, board, stage))
    }

    fn count_in(&self, records: &mut TrackRecords) {
        let (agent, board, stage) = &*self.seat;
        records.add(agent, board, stage, self.success);
    }
}

/// The examples to train on, gathered from the newest back.
#[derive(Debug, Default)]
pub struct TrainingSet {
    newest_first: Vec<Packed>,
    seats: HashSet<Arc<Seat>>,
    dataset_rows: usize,
}

/// A model that has no name yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Fitted {
    /// Its weights.
    pub body: Body,
    /// The agents' track records, up to the newest example.
    pub records: TrackRecords,
    /// How it did.
    pub metrics: Metrics,
}

impl Fitted {
    /// The model, under this id and version.
    pub fn named(&self, id: ModelId, version: u32, since: Option<Time>, created_at: Time) -> Model {
        let (rows, metrics, body) = (self.metrics.count, self.metrics.clone(), self.body.clone());
        Model {
            id,
            version,
            kind: KIND.into(),
            dataset_schema: DATASET_SCHEMA,
            rows,
            since,
            metrics,
            body,
            created_at,
        }
    }
}

impl TrainingSet {
    /// A set holds at most this many examples: the newest.
    pub const CAPACITY: usize = 1_000_000;

    /// How many examples it has.
    pub fn examples(&self) -> usize {
        self.newest_first.len()
    }

    /// Whether it takes no more.
    pub fn is_full(&self) -> bool {
        self.examples() == Self::CAPACITY
    }

    /// Adds a lesson that is no newer than any before it, unless the set is full.
    pub fn add_older(&mut self, lesson: Lesson) {
        if self.is_full() {
            return;
        }
        self.dataset_rows += lesson.rows;
        let Some(example) = lesson.example else {
            return;
        };
        let card = BuildHasherDefault::<DefaultHasher>::default()
            .hash_one((&example.board, &example.card));
        let seat = Arc::new((example.agent, example.board, example.stage));
        let seat = self.seats.get(&seat).cloned().unwrap_or(seat);
        self.seats.insert(seat.clone());
        let (features, success) = (example.features, example.success);
        self.newest_first.push(Packed {
            at: lesson.at,
            card,
            seat,
            features,
            success,
        });
    }

    /// Fits on the older examples, and measures on the newer.
    pub fn fit(&self, seed: u64) -> Result<Fitted, FitError> {
        if self.newest_first.is_empty() {
            return Err(FitError::NoRows);
        }
        if has_one_label(&self.newest_first) {
            return Err(FitError::OneLabel);
        }
        let Split {
            fitted,
            held_out,
            holdout_from,
        } = self.split();

        // Each example sees the records as they were before it, so that none holds its own label.
        let mut records = TrackRecords::default();
        let mut inputs = Array2::zeros((fitted.len(), WIDTH));
        for (mut row, example) in inputs.rows_mut().into_iter().zip(&fitted) {
            row.iter_mut().set_from(example.inputs(&records));
            example.count_in(&mut records);
        }
        let body = regress(
            &inputs,
            fitted.iter().map(|example| example.success).collect(),
        )?;

        // The holdout meets the records frozen, as placing will.
        let on_fitted = inputs
            .rows()
            .into_iter()
            .map(|row| body.probability(row.iter().copied()));
        let metrics = Metrics::of_predictions(
            on_fitted
                .zip(fitted.iter().map(|example| example.success))
                .collect(),
            held_out
                .iter()
                .map(|example| (body.probability(example.inputs(&records)), example.success))
                .collect(),
        );
        held_out
            .iter()
            .for_each(|example| example.count_in(&mut records));
        records.trim();
        let (dataset_schema, dataset_rows) = (DATASET_SCHEMA, self.dataset_rows);
        Ok(Fitted {
            body,
            records,
            metrics: Metrics {
                dataset_schema,
                seed,
                dataset_rows,
                holdout_from,
                ..metrics
            },
        })
    }

    /// Holds out the newest fifth, and every other example of the same cards.
    fn split(&self) -> Split<'_> {
        let oldest_first = || self.newest_first.iter().rev();
        let holdout_from = self.newest_first[..self.examples() / HOLDOUT_ONE_IN]
            .last()
            .map(|example| example.at);
        let recent = self
            .newest_first
            .iter()
            .take_while(|example| holdout_from.is_some_and(|from| example.at >= from));
        let cards: HashSet<_> = recent.map(|example| example.card).collect();
        let (held_out, fitted): (Vec<_>, Vec<_>) =
            oldest_first().partition(|example| cards.contains(&example.card));
        if has_one_label(fitted.iter().copied()) {
            return Split {
                fitted: oldest_first().collect(),
                held_out: Vec::new(),
                holdout_from: None,
            };
        }
        Split {
            fitted,
            held_out,
            holdout_from,
        }
    }
}

/// Both parts are oldest first.
struct Split<'a> {
    fitted: Vec<&'a Packed>,
    held_out: Vec<&'a Packed>,
    holdout_from: Option<Time>,
}

fn has_one_label<'a>(examples: impl IntoIterator<Item = &'a Packed>) -> bool {
    examples
        .into_iter()
        .map(|example| example.success)
        .all_equal()
}

fn regress(inputs: &Array2<f64>, successes: Array1<bool>) -> Result<Body, FitError> {
    let means = inputs.mean_axis(Axis(0)).ok_or(FitError::NoRows)?;
    let scales = inputs
        .std_axis(Axis(0), 0.0)
        .mapv(|scale| if scale > LEAST_SCALE { scale } else { 1.0 });
    let regression = LogisticRegression::default()
        .alpha(L2_PENALTY)
        .max_iterations(MAX_ITERATIONS)
        .gradient_tolerance(GRADIENT_TOLERANCE_AN_EXAMPLE * successes.len() as f64)
        .fit(&Dataset::new((inputs - &means) / &scales, successes))
        .map_err(|error| FitError::Optimiser(error.to_string()))?;
    // linfa predicts whichever label is the commoner.
    let sign = if regression.labels().pos.class {
        1.0
    } else {
        -1.0
    };
    let names = OWN_INPUTS
        .into_iter()
        .chain([Input::AgentRecord, Input::LaneRecord]);
    Ok(Body {
        features: names.map(|input| <&str>::from(input).to_owned()).collect(),
        weights: (regression.params() * sign).to_vec(),
        bias: regression.intercept() * sign,
        means: means.to_vec(),
        scales: scales.to_vec(),
    })
}
