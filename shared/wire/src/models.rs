//! Models, their training, who places, and the dataset.

use learning::{Lineup, Mode, Model, Pin, Seats, Training};
use placement::{ModelId, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The header of a page of the dataset that says where the next one starts.
pub const NEXT_CURSOR_HEADER: &str = "x-next-cursor";
/// The cursor that asks for the dataset's first page.
pub const FIRST_PAGE: &str = "start";

/// A message of the train queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrainMessage {
    /// The stored request to carry out.
    pub training: ModelId,
    /// How many invocations have worked on it already.
    #[serde(default)]
    pub hops: u32,
}

/// What to train on.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct TrainRequest {
    /// Decisions before this time are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// Recorded in the model's metrics. The default is 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
}

/// Why the examples cannot give a model.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TrainRefusal {
    /// `no-training-rows` or `one-label`.
    pub error: String,
    /// How many examples there were.
    pub count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelAnswer {
    pub model: Model,
}

/// Models, newest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelList {
    /// One page of them.
    pub models: Vec<Model>,
    /// Send it back as `cursor` for the older ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

/// A request for a model.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TrainingAnswer {
    /// The request, and how far it is.
    pub training: Training,
    /// The path to ask again at.
    pub location: String,
}

/// An operator's override.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PinRequest {
    /// `"formula"`, or `{"version": 3}`.
    pub pin: Pin,
}

/// Who places, and why.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Routing {
    /// How far models are trusted.
    pub mode: Mode,
    /// The versions of the champion, the challenger and the newest model.
    pub seats: Seats,
    /// The operator's override.
    pub pin: Option<Pin>,
    /// The models that are asked, and the share that each places.
    pub lineup: Lineup,
    /// When the newest decision that has been counted was made.
    pub as_of: Option<Time>,
}
