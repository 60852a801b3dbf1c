//! What the task queue carries.

use serde::{Deserialize, Serialize};

use crate::{PipelineId, TaskId};

/// A hint on the task queue. It may come twice, late or never: the table says what is owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Message {
    /// Something may have fallen due for this task, or for its x402 payment.
    Advance(TaskId),
    /// This pipeline is new, or could not be reached.
    Sync(PipelineId),
}
