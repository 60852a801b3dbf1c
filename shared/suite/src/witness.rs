//! SuperWitness: the runs that ended at a stage.

use std::time::Duration;

use placement::{BoardId, PastRun, PrincipalId, StageKey, Time, has_id_shape};
use serde::Deserialize;

use crate::call::Call;
use crate::lenient::{Rows, or_none};
use crate::{Suite, SuiteError};

const SOURCE: &str = "superpipeline";
const PAGE_SIZE: &str = "200";
const MAX_RUNS: usize = 1000;
/// An old server ignores the stage, and would otherwise be paged through the board's whole history.
const MAX_PAGES: usize = 25;
/// No further page is asked for after this long.
const PAGING_TIME: Duration = Duration::from_secs(4);

#[derive(Deserialize)]
struct Page {
    runs: Rows<RunRow>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct RunRow {
    source: String,
    scope: Option<Named>,
    stage_key: Option<StageKey>,
    executor: Option<Named>,
    status: String,
    #[serde(default, deserialize_with = "or_none")]
    started_at: Option<Time>,
    #[serde(default, deserialize_with = "or_none")]
    ended_at: Option<Time>,
    #[serde(default, deserialize_with = "or_none")]
    latest_verdict: Option<Verdict>,
}

#[derive(Deserialize)]
struct Named {
    id: Option<String>,
}

#[derive(Deserialize)]
struct Verdict {
    value: Judgement,
}

#[derive(Deserialize)]
struct Judgement {
    score: Option<f64>,
    decision: Option<String>,
}

impl Judgement {
    fn mark(self) -> Option<f64> {
        let decided = || match self.decision?.trim().to_lowercase().as_str() {
            "pass" | "passed" | "approve" | "approved" | "accept" | "accepted" => Some(1.0),
            "fail" | "failed" | "reject" | "rejected" | "request_changes" | "changes_requested" => {
                Some(0.0)
            }
            _ => None,
        };
        self.score
            .filter(|score| (0.0..=1.0).contains(score))
            .or_else(decided)
    }
}

impl RunRow {
    /// The run, if it is one that was asked for: the server is not relied on to filter.
    fn ended_in(self, board: &BoardId, stage: &StageKey) -> Option<PastRun> {
        if self.source != SOURCE || self.scope?.id? != board.as_str() || self.stage_key? != *stage {
            return None;
        }
        let succeeded = match self.status.as_str() {
            "succeeded" => true,
            "failed" => false,
            _ => return None,
        };
        let executor = self
            .executor?
            .id
            .filter(|id| has_id_shape(id, "prn_", 20))?;
        Some(PastRun {
            executor: PrincipalId::from(executor.as_str()),
            succeeded,
            at: self.ended_at.or(self.started_at)?,
            mark: self.latest_verdict.and_then(|verdict| verdict.value.mark()),
        })
    }
}

fn page_path(board: &BoardId, stage: &StageKey, since: Time, cursor: Option<&str>) -> String {
    let since = since.to_string();
    let query = [
        ("source", Some(SOURCE)),
        ("scope", Some(board.as_str())),
        ("stage_key", Some(stage.as_str())),
        ("status", Some("succeeded")),
        ("status", Some("failed")),
        ("since", Some(since.as_str())),
        ("limit", Some(PAGE_SIZE)),
        ("cursor", cursor),
    ];
    format!(
        "/v1/runs?{}",
        serde_urlencoded::to_string(query).expect("pairs of text always encode")
    )
}

impl Suite {
    /// Whether SuperWitness is configured.
    pub fn has_witness(&self) -> bool {
        self.witness.is_some()
    }

    /// The newest runs that ended at a stage: at most 1,000, and none without SuperWitness.
    pub async fn runs(
        &self,
        board: &BoardId,
        stage: &StageKey,
        since: Time,
    ) -> Result<Vec<PastRun>, SuiteError> {
        let Some(witness) = &self.witness else {
            return Ok(Vec::new());
        };
        let stop_at = self.clock.now() + PAGING_TIME;
        let (mut kept, mut cursor) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let path = page_path(board, stage, since, cursor.as_deref());
            let reply = witness.send(Call::get("read past runs", path)).await?;
            let page: Page = reply.json()?;
            kept.extend(
                page.runs
                    .good
                    .into_iter()
                    .filter_map(|row| row.ended_in(board, stage)),
            );
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() || kept.len() >= MAX_RUNS || self.clock.now() >= stop_at {
                break;
            }
        }
        kept.truncate(MAX_RUNS);
        Ok(kept)
    }
}
