//! An operator's override of the gate.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An operator's override: `"formula"`, or `{"version": 3}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    /// No model places.
    Formula,
    /// This model places, whatever its gate says.
    Version(u32),
}

impl Pin {
    /// The model that is pinned, if one is.
    pub fn version(self) -> Option<u32> {
        match self {
            Self::Formula => None,
            Self::Version(version) => Some(version),
        }
    }
}
