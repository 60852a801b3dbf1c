//! How well a model predicts examples that it has not seen.

use placement::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const BINS: usize = 5;
const LEAST_PROBABILITY: f64 = 1e-12;

/// The held-out examples whose prediction fell from `lo` up to `hi`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = CalibrationBin)]
pub struct Bin {
    /// The least prediction.
    pub lo: f64,
    /// The bound above, which only the last bin includes.
    pub hi: f64,
    /// How many there were.
    pub count: usize,
    /// Their mean prediction.
    pub mean_predicted: Option<f64>,
    /// The share of them that succeeded.
    pub observed: Option<f64>,
}

/// What a model was trained on, and how it did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
#[schema(as = ModelMetrics)]
pub struct Metrics {
    /// The dataset's schema.
    pub dataset_schema: u32,
    /// The request's seed. Nothing in training is random, so it is only recorded.
    pub seed: u64,
    /// The dataset rows of the decisions that were read.
    pub dataset_rows: usize,
    /// The examples among them.
    pub count: usize,
    /// Those that the weights were fitted on.
    pub train_count: usize,
    /// Those that were held out.
    pub holdout_count: usize,
    /// Those that succeeded.
    pub positives: usize,
    /// The holdout's area under the ROC curve, if it has both labels.
    pub auc: Option<f64>,
    /// The holdout's share of right predictions.
    pub accuracy: Option<f64>,
    /// The holdout's mean log loss.
    pub log_loss: Option<f64>,
    /// The holdout, by prediction.
    pub calibration: Vec<Bin>,
    /// The area under the ROC curve of the fitted examples.
    pub train_auc: Option<f64>,
    /// Cards with an example from this time on were held out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout_from: Option<Time>,
}

/// A probability, and whether the example succeeded.
type Prediction = (f64, bool);

impl Metrics {
    /// The counts and figures that follow from a model's predictions.
    pub fn of_predictions(mut fitted: Vec<Prediction>, mut held_out: Vec<Prediction>) -> Self {
        let loss = |&(p, success): &Prediction| {
            -f64::max(if success { p } else { 1.0 - p }, LEAST_PROBABILITY).ln()
        };
        Self {
            count: fitted.len() + held_out.len(),
            train_count: fitted.len(),
            holdout_count: held_out.len(),
            positives: fitted
                .iter()
                .chain(&held_out)
                .filter(|(_, success)| *success)
                .count(),
            accuracy: mean(
                held_out
                    .iter()
                    .map(|&(p, success)| f64::from((p >= 0.5) == success)),
            ),
            log_loss: mean(held_out.iter().map(loss)),
            calibration: (0..BINS).map(|index| bin(index, &held_out)).collect(),
            auc: auc(&mut held_out),
            train_auc: auc(&mut fitted),
            ..Self::default()
        }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn bin(index: usize, predictions: &[Prediction]) -> Bin {
    let inside = predictions
        .iter()
        .filter(|(p, _)| ((p * BINS as f64) as usize).min(BINS - 1) == index);
    Bin {
        lo: index as f64 / BINS as f64,
        hi: (index + 1) as f64 / BINS as f64,
        count: inside.clone().count(),
        mean_predicted: mean(inside.clone().map(|&(p, _)| p)),
        observed: mean(inside.map(|&(_, success)| success.into())),
    }
}

/// The share of pairs of a success and a failure that are ranked rightly. A tie counts half.
fn auc(predictions: &mut [Prediction]) -> Option<f64> {
    predictions.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut right_pairs, mut successes, mut failures) = (0.0, 0.0, 0.0);
    for tied in predictions.chunk_by(|a, b| a.0 == b.0) {
        let tied_successes = tied.iter().filter(|(_, success)| *success).count() as f64;
        let tied_failures = tied.len() as f64 - tied_successes;
        right_pairs += tied_successes * (failures + tied_failures / 2.0);
        successes += tied_successes;
        failures += tied_failures;
    }
    (successes > 0.0 && failures > 0.0).then(|| right_pairs / (successes * failures))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_counts_half_and_certainty_falls_in_the_last_bin() {
        let metrics = Metrics::of_predictions(
            vec![],
            vec![(1.0, true), (0.5, true), (0.5, false), (0.1, false)],
        );
        assert_eq!((metrics.auc, metrics.accuracy), (Some(0.875), Some(0.75)));
        assert_eq!(
            metrics
                .calibration
                .iter()
                .map(|bin| bin.count)
                .collect::<Vec<_>>(),
            [1, 0, 2, 0, 1]
        );
        assert_eq!(
            (
                metrics.calibration[1].observed,
                metrics.calibration[2].observed
            ),
            (None, Some(0.5))
        );
    }

    #[test]
    fn a_certain_mistake_has_a_finite_loss_and_one_label_has_no_auc() {
        let metrics = Metrics::of_predictions(vec![], vec![(0.0, true)]);
        assert_eq!(
            (metrics.log_loss, metrics.auc),
            (Some(-LEAST_PROBABILITY.ln()), None)
        );
    }
}
