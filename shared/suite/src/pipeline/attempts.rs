//! A card's runs, as they come over the wire.

use placement::{AgentId, CardRef, Run, RunId, StageKey, Time};
use serde::Deserialize;

use super::card_path;
use crate::call::Call;
use crate::lenient::or_none;
use crate::{Suite, SuiteError};

/// A model's name becomes a key of our records. SuperPipeline bounds a stage's model ids by the same length.
const MAX_MODEL_CHARS: usize = 200;

#[derive(Deserialize)]
struct Body {
    // A run is found by its place in the list, so a list with a row left out would mislead.
    attempts: Vec<RunRow>,
}

/// What only feeds the records may be wrong: the run then counts without it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunRow {
    run_id: RunId,
    stage_key: StageKey,
    agent_id: AgentId,
    #[serde(default, deserialize_with = "or_none")]
    started_at: Option<Time>,
    #[serde(default, deserialize_with = "or_none")]
    ended_at: Option<Time>,
    #[serde(default, deserialize_with = "or_none")]
    outcome: Option<String>,
    #[serde(default, deserialize_with = "or_none")]
    cost_usd: Option<f64>,
    #[serde(default, deserialize_with = "or_none")]
    model: Option<String>,
}

impl From<RunRow> for Run {
    fn from(row: RunRow) -> Self {
        let model = (row.model.as_deref().map(str::trim))
            .filter(|model| !model.is_empty())
            .map(|model| model.chars().take(MAX_MODEL_CHARS).collect());
        Self {
            run_id: row.run_id,
            stage_key: row.stage_key,
            agent_id: row.agent_id,
            started_at: row.started_at,
            ended_at: row.ended_at,
            outcome: row.outcome,
            cost_usd: row.cost_usd,
            model,
        }
    }
}

impl Suite {
    /// A card's runs, oldest first.
    pub async fn attempts(&self, card: &CardRef) -> Result<Vec<Run>, SuiteError> {
        let call = Call::get("read the attempts", card_path(card, "/attempts"));
        let body: Body = self.pipeline.send(call).await?.json()?;
        Ok(body.attempts.into_iter().map(Run::from).collect())
    }
}
