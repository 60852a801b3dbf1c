//! Decisions, as the API serves them.

use placement::{Candidate, Decision};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FullDecision {
    #[serde(flatten)]
    pub decision: Decision,
    /// Every agent of the workspace. Those of an imported decision are served as they were stored.
    #[schema(value_type = Vec<Candidate>)]
    pub candidates: Box<RawValue>,
}

impl FullDecision {
    /// The candidates as values.
    pub fn parse_candidates(&self) -> serde_json::Result<Vec<Candidate>> {
        serde_json::from_str(self.candidates.get())
    }
}

/// Part of a list of decisions.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DecisionPage {
    /// The decisions. A page may be short, or empty, and still have a next one.
    pub decisions: Vec<FullDecision>,
    /// Send it as `cursor`, with the same filters, for the next page. Null on the last.
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OneDecision {
    pub decision: FullDecision,
}
