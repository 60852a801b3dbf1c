//! What a decision records for learned models, and of their part in it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AgentId, Card};

/// A decision keeps this many of a card's labels, and this much of an id, since it is billed by its size.
const MAX_LABELS: usize = 8;
const MAX_ID_CHARS: usize = 64;

/// What a model may know of a card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct CardFacts {
    /// The ids of its first labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// The id of its project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Its priority.
    pub priority: f64,
    /// The bad runs in a row that it has had at its stage.
    pub tries: u32,
}

impl CardFacts {
    pub(crate) fn of(card: &Card, tries: usize) -> Self {
        let shortened = |id: &String| id.chars().take(MAX_ID_CHARS).collect();
        Self {
            labels: card.labels.iter().take(MAX_LABELS).map(shortened).collect(),
            project: card.project.as_ref().map(shortened),
            priority: card.priority,
            tries: tries as u32,
        }
    }

    /// Whether there is nothing to tell the card from any other.
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

/// What one model made of one decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModelChoice {
    pub version: u32,
    /// The agent that it ranked first.
    pub choice: AgentId,
    /// Its estimate that this agent claims the card and the run succeeds.
    pub score: f64,
    /// The probability with which it was to place this card: 0 in shadow. The formula had what no model had.
    pub share: f64,
}

/// The models' part in one decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Learned {
    /// The agent that the formula ranked first.
    pub formula: AgentId,
    /// Each model that was asked.
    pub models: Vec<ModelChoice>,
    /// The model whose order was used, if not the formula's. Matching may still have given its first elsewhere.
    pub placed_by: Option<u32>,
}

impl Learned {
    /// The probability with which this model, or the formula for `None`, was to place the card.
    pub fn share_of(&self, version: Option<u32>) -> f64 {
        match version {
            Some(version) => self
                .models
                .iter()
                .find(|model| model.version == version)
                .map_or(0.0, |model| model.share),
            None => 1.0 - self.models.iter().map(|model| model.share).sum::<f64>(),
        }
    }

    /// What the decision's policy name gains when a model placed.
    pub fn policy_suffix(&self) -> Option<String> {
        self.placed_by.map(|version| format!("+learned:v{version}"))
    }
}
