//! A trained model, as it is stored and served, and scoring with one.

use itertools::izip;
use placement::{AgentId, BoardId, ModelId, StageKey, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::features::{Features, Input};
use crate::{Metrics, TrackRecords};

/// A logistic regression: p = σ(bias + Σ weight · (feature − mean) / scale).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = ModelBody)]
pub struct Body {
    /// The features' names.
    pub features: Vec<String>,
    /// Each one's weight.
    pub weights: Vec<f64>,
    /// The intercept.
    pub bias: f64,
    /// Each one's mean over the fitted examples.
    pub means: Vec<f64>,
    /// Each one's standard deviation there, or 1 if it had none.
    pub scales: Vec<f64>,
}

impl Body {
    pub(crate) fn probability(&self, values: impl IntoIterator<Item = f64>) -> f64 {
        let terms = izip!(values, &self.means, &self.scales, &self.weights);
        let sum: f64 = terms
            .map(|(value, mean, scale, weight)| weight * (value - mean) / scale)
            .sum();
        1.0 / (1.0 + (-self.bias - sum).exp())
    }

    fn inputs(&self) -> Result<Vec<Input>, Flaw> {
        if self.features.is_empty() || self.scales.iter().any(|scale| *scale <= 0.0) {
            return Err(Flaw::Unreadable);
        }
        if [&self.weights, &self.means, &self.scales]
            .iter()
            .any(|list| list.len() != self.features.len())
        {
            return Err(Flaw::FeaturesChanged);
        }
        self.features
            .iter()
            .map(|name| name.parse().map_err(|_| Flaw::FeaturesChanged))
            .collect()
    }
}

/// Why a model cannot score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    /// Its body makes no sense.
    #[error("its body cannot be read")]
    Unreadable,
    /// It needs features that this release does not compute.
    #[error("its features are not ones that this release computes")]
    FeaturesChanged,
}

/// One trained model. It never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    /// Its id.
    pub id: ModelId,
    /// Its number, from 1.
    pub version: u32,
    /// `logistic@2`, which predicts success, or an imported `logistic@1`, which predicts a claim.
    pub kind: String,
    /// The schema of the dataset that it learnt from.
    pub dataset_schema: u32,
    /// How many examples it learnt from.
    pub rows: usize,
    /// Decisions before this time were left out.
    pub since: Option<Time>,
    /// How it did.
    pub metrics: Metrics,
    /// Its weights.
    pub body: Body,
    /// When it was trained.
    pub created_at: Time,
}

impl Model {
    /// What keeps it from scoring, if anything does.
    pub fn flaw(&self) -> Option<Flaw> {
        self.body.inputs().err()
    }
}

/// A model that is fit to score.
#[derive(Clone, Debug)]
pub struct Scorer {
    inputs: Vec<Input>,
    body: Body,
    records: TrackRecords,
}

impl Scorer {
    /// Checks `body` once, so that scoring cannot fail.
    pub fn new(body: Body, records: TrackRecords) -> Result<Self, Flaw> {
        Ok(Self {
            inputs: body.inputs()?,
            body,
            records,
        })
    }

    /// The probability that `agent`, held at this lane, claims the card and its run succeeds.
    pub fn score(
        &self,
        agent: &AgentId,
        board: &BoardId,
        stage: &StageKey,
        features: &Features,
    ) -> f64 {
        let track = self.records.of(agent, board, stage);
        self.body
            .probability(self.inputs.iter().map(|input| input.value(features, track)))
    }
}
