//! What came of a real read of everything that placing depends on.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Every check.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Checkup {
    /// Whether no check failed.
    pub ok: bool,
    /// The checks.
    pub checks: Vec<Check>,
}

/// One check.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Check {
    /// What was checked.
    pub name: String,
    /// How it went.
    pub verdict: CheckVerdict,
    /// What was found.
    pub found: String,
    /// What to do. Null if it passed.
    pub cure: Option<String>,
}

/// How a check went.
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
