mod dataset;
#[cfg(feature = "fit")]
mod experiments;
#[cfg(feature = "fit")]
mod fit;
#[cfg(feature = "fit")]
mod fleet;
mod gate;
mod payoff;
mod records;
mod router;

use crate::{Body, Metrics, Model};

/// A model that weighs only `feature`.
fn model(version: u32, feature: &str, weight: f64) -> Model {
    let (features, weights) = (vec![feature.into()], vec![weight]);
    Model {
        id: u128::from(version).into(),
        version,
        kind: "logistic@1".into(),
        dataset_schema: 1,
        rows: 500,
        since: None,
        metrics: Metrics::default(),
        body: Body {
            features,
            weights,
            bias: 0.0,
            means: vec![0.0],
            scales: vec![1.0],
        },
        created_at: records::NOON,
    }
}
