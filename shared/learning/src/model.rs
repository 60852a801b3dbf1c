//! A trained model, as it is stored and served, and scoring with one.

use itertools::izip;
use placement::{AgentId, BoardId, CardFacts, Estimate, ModelId, StageKey, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::features::{Features, Input, card_values, log_odds};
use crate::tags::{is_tag, tags_of};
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
    /// Each one's standard deviation there, or 1 if it had none or is a tag.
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

    fn inputs(&self) -> Result<Vec<Weighed>, Flaw> {
        if self.features.is_empty() || self.scales.iter().any(|scale| *scale <= 0.0) {
            return Err(Flaw::Unreadable);
        }
        if [&self.weights, &self.means, &self.scales]
            .iter()
            .any(|list| list.len() != self.features.len())
        {
            return Err(Flaw::FeaturesChanged);
        }
        let weighed = |name: &String| match name.parse() {
            Ok(input) => Ok(Weighed::Input(input)),
            Err(_) if is_tag(name) => Ok(Weighed::Tag(name.clone())),
            Err(_) => Err(Flaw::FeaturesChanged),
        };
        self.features.iter().map(weighed).collect()
    }
}

/// What one of a model's weights applies to.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Weighed {
    Input(Input),
    Tag(String),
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
    /// `logistic@3`, which refines the records' chance of success. An older `logistic@2` predicts success from
    /// tallies of its own, and an imported `logistic@1` predicts a claim.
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
    inputs: Vec<Weighed>,
    body: Body,
    records: TrackRecords,
}

/// One agent and one card, for a model to score.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    /// The agent.
    pub agent: &'a AgentId,
    /// The card's board.
    pub board: &'a BoardId,
    /// Its stage.
    pub stage: &'a StageKey,
    /// What is known of it.
    pub card: &'a CardFacts,
    /// The agent's features.
    pub features: &'a Features,
    /// What the records expect of the agent, if the lane has any.
    pub estimate: Option<&'a Estimate>,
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

    /// Whether its scores refine the records' chances, and so are ranked by value. An older model's are not.
    pub fn refines_records(&self) -> bool {
        self.inputs.contains(&Weighed::Input(Input::RecordChance))
    }

    /// The probability that the agent, if held, claims the card and its run succeeds.
    pub fn score(&self, case: Case) -> f64 {
        let track = self.records.of(case.agent, case.board, case.stage);
        let record = case
            .estimate
            .map_or(0.0, |estimate| log_odds(estimate.chance));
        let card = card_values(record, case.card.priority, case.card.tries);
        let model = case.estimate.and_then(|estimate| estimate.model.as_deref());
        let tags = tags_of(case.card, model.unwrap_or(case.agent.as_str()));
        let value = |weighed: &Weighed| match weighed {
            Weighed::Input(input) => input.value(case.features, track, card),
            Weighed::Tag(tag) => tags.contains(tag).into(),
        };
        self.body.probability(self.inputs.iter().map(value))
    }
}
