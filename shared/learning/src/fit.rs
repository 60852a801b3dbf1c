//! Training: examples in, a logistic regression and its holdout figures out. The same examples give the same model.

use std::collections::HashSet;

use itertools::Itertools;
use linfa::Dataset;
use linfa::traits::Fit;
use linfa_logistic::LogisticRegression;
use ndarray::{Array1, Array2, Axis};
use placement::{ModelId, Time};

use crate::examples::{FIXED_WIDTH, Sample, TrainingSet};
use crate::features::{CARD_INPUTS, OWN_INPUTS};
use crate::{Body, DATASET_SCHEMA, Metrics, Model};

const KIND: &str = "logistic@3";
/// One example in this many, the newest, is held out.
const HOLDOUT_ONE_IN: usize = 5;
/// The objective is the summed log loss plus half this times the squared weights.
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

/// A model that has no name yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Fitted {
    /// Its weights.
    pub body: Body,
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
    /// Fits on the older examples, and measures on the newer.
    pub fn fit(&self, seed: u64) -> Result<Fitted, FitError> {
        let table = self.table();
        if table.samples.is_empty() {
            return Err(FitError::NoRows);
        }
        if has_one_label(&table.samples) {
            return Err(FitError::OneLabel);
        }
        let Split {
            fitted,
            held_out,
            holdout_from,
        } = split(table.samples);

        let fixed = OWN_INPUTS
            .into_iter()
            .chain(CARD_INPUTS)
            .map(|input| -> &str { input.into() });
        let names = fixed.chain(table.tags.iter().map(|(name, _)| *name));
        let names = names.map(str::to_owned).collect_vec();
        let mut inputs = Array2::zeros((fitted.len(), names.len()));
        for (mut row, sample) in inputs.rows_mut().into_iter().zip(&fitted) {
            row.iter_mut().set_from(sample.values(&table.tags));
        }
        let body = regress(names, inputs, fitted.iter().map(Sample::success).collect())?;

        let predicted = |sample: &Sample| {
            (
                body.probability(sample.values(&table.tags)),
                sample.success(),
            )
        };
        let metrics = Metrics::of_predictions(
            fitted.iter().map(predicted).collect(),
            held_out.iter().map(predicted).collect(),
        );
        let metrics = Metrics {
            dataset_schema: DATASET_SCHEMA,
            seed,
            dataset_rows: self.dataset_rows,
            holdout_from,
            ..metrics
        };
        Ok(Fitted { body, metrics })
    }
}

/// Both parts are oldest first.
struct Split<'a> {
    fitted: Vec<Sample<'a>>,
    held_out: Vec<Sample<'a>>,
    holdout_from: Option<Time>,
}

/// Holds out the newest fifth, and every other example of the same cards.
fn split(samples: Vec<Sample>) -> Split {
    let newest_fifth = &samples[samples.len() - samples.len() / HOLDOUT_ONE_IN..];
    let holdout_from = newest_fifth.first().map(Sample::at);
    let is_recent = |sample: &&Sample| holdout_from.is_some_and(|from| sample.at() >= from);
    let cards: HashSet<_> = samples.iter().filter(is_recent).map(Sample::card).collect();
    let (held_out, fitted): (Vec<_>, Vec<_>) = samples
        .iter()
        .partition(|sample| cards.contains(&sample.card()));
    if has_one_label(&fitted) {
        return Split {
            fitted: samples,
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

fn has_one_label(samples: &[Sample]) -> bool {
    samples.iter().map(Sample::success).all_equal()
}

fn regress(
    features: Vec<String>,
    mut inputs: Array2<f64>,
    successes: Array1<bool>,
) -> Result<Body, FitError> {
    let means = inputs.mean_axis(Axis(0)).ok_or(FitError::NoRows)?;
    let mut scales = inputs
        .std_axis(Axis(0), 0.0)
        .mapv(|scale| if scale > LEAST_SCALE { scale } else { 1.0 });
    // Scaling up a rare tag would free it from the penalty, and a few lucky cards would give it a large weight.
    for scale in scales.iter_mut().skip(FIXED_WIDTH) {
        *scale = 1.0;
    }
    inputs -= &means;
    inputs /= &scales;
    let regression = LogisticRegression::default()
        .alpha(L2_PENALTY)
        .max_iterations(MAX_ITERATIONS)
        .gradient_tolerance(GRADIENT_TOLERANCE_AN_EXAMPLE * successes.len() as f64)
        .fit(&Dataset::new(inputs, successes))
        .map_err(|error| FitError::Optimiser(error.to_string()))?;
    // linfa predicts whichever label is the commoner.
    let sign = if regression.labels().pos.class {
        1.0
    } else {
        -1.0
    };
    Ok(Body {
        features,
        weights: (regression.params() * sign).to_vec(),
        bias: regression.intercept() * sign,
        means: means.to_vec(),
        scales: scales.to_vec(),
    })
}
