//! What came of a real read of everything that placing depends on.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Every check.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Checkup {
    /// Whether no check failed.
    pub ok: bool,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub name: String,
    pub verdict: CheckVerdict,
    pub found: String,
    /// What to do. Null if it passed.
    pub cure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckVerdict {
    /// All is well.
    Passed,
    /// It deserves a look, but is no reason to refuse a release.
    Warning,
    /// Placing is broken or unsafe until it is cured.
    Failed,
}
