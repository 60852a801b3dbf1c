//! An operator's request for a model, and what became of it.

use placement::{ModelId, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Training {
    /// The id that its model will have.
    pub id: ModelId,
    /// Decisions before this time are left out.
    pub since: Option<Time>,
    /// Recorded in the model's metrics.
    pub seed: u64,
    /// When it was asked for.
    pub requested_at: Time,
    /// How far it is.
    #[serde(flatten)]
    pub status: TrainingStatus,
}

/// How far a training is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum TrainingStatus {
    /// It is queued or under way.
    Pending,
    /// Its model exists.
    Trained,
    /// The examples cannot give a model.
    Refused {
        /// `no-training-rows` or `one-label`.
        error: String,
        /// How many examples there were.
        count: usize,
    },
    /// Something broke. Asking again may work.
    Failed {
        /// What.
        error: String,
    },
}
