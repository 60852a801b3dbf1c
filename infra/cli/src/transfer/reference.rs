//! The SQLite store of SuperDispatch 0.0.1, at schema 5.
//!
//! Each query shapes a row as the JSON that our own types read, so they do the checking. A column of broken JSON
//! is passed on as text, so that the error can name its row.

use std::path::Path;

use indicatif::ProgressBar;
use learning::Model;
use placement::{Board, Decision};
use rusqlite::{Connection, OpenFlags, Params, Row};
use serde::de::DeserializeOwned;
use store::decisions::{Record, StoredCandidates};
use store::suggestions::ImportedSuggestion;

/// How every SQLite file starts.
pub const MAGIC: &[u8] = b"SQLite format 3\0";
const SCHEMA: u32 = 5;
const TABLES: u32 = 5;
const ROWS_A_CHECK: usize = 500;

const OUR_TABLES: &str = "SELECT count(*) FROM sqlite_schema
    WHERE type = 'table' AND name IN ('decisions', 'boards', 'suggestions', 'models', 'shadow')";

const BOARDS: &str = "SELECT board_id, json_object(
    'boardId', board_id, 'enabled', json(iif(enabled, 'true', 'false')),
    'createdAt', created_at, 'updatedAt', updated_at) FROM boards";

const SUGGESTIONS: &str = "SELECT id, json_object(
    'id', id, 'kind', kind, 'board_id', board_id, 'stage_key', stage_key,
    'body', iif(json_valid(body), json(body), body),
    'evidence', iif(json_valid(evidence), json(evidence), evidence),
    'evidence_count', evidence_count, 'first_seen_at', first_seen_at,
    'last_seen_at', last_seen_at, 'resolved_at', resolved_at, 'dismissed_at', dismissed_at) FROM suggestions";

const MODELS: &str = "SELECT id, json_object(
    'id', id, 'version', version, 'kind', kind, 'datasetSchema', dataset_schema, 'rows', rows, 'since', since,
    'metrics', iif(json_valid(metrics), json(metrics), metrics),
    'body', iif(json_valid(body), json(body), body), 'createdAt', created_at) FROM models ORDER BY version";

/// As in 0.0.1 itself, an outcome that it does not know reads as none.
const DECISIONS: &str = "SELECT d.id, json_object(
    'id', d.id, 'boardId', board_id, 'cardId', card_id, 'stageKey', stage_key, 'policy', coalesce(policy, ''),
    'chosen', chosen_agent, 'reason', no_decision_reason, 'requires', iif(json_valid(requires), json(requires), requires),
    'tier', iif(tier IS NULL, NULL, json_object('name', tier, 'step', coalesce(tier_step, 1))),
    'reservation', iif(reserved_until IS NULL, NULL, json_object('reservedUntil', reserved_until)),
    'reservationRefused', reservation_refused,
    'outcome', iif(outcome IN ('claimed', 'claimed-by-other', 'expired', 'superseded', 'not-reserved'),
        json_object('status', outcome, 'by', outcome_by, 'at', outcome_at), NULL),
    'createdAt', d.created_at, 'attemptsBefore', coalesce(attempts_before, 0),
    'learned', (SELECT json_object(
            'formula', formula_agent, 'placedBy', iif(acted, version, NULL),
            'models', json_array(json_object('version', version, 'choice', learned_agent,
                'score', json(printf('%!.17g', learned_score)), 'share', acted)))
        FROM shadow JOIN models ON models.id = model_id WHERE decision_id = d.id)),
    candidates, d.rowid
    FROM decisions d WHERE d.rowid > ?1 ORDER BY d.rowid LIMIT ?2";

/// Why the file cannot be imported. Each completes a sentence about the file.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("is not a store: it is a SQLite file, but not SuperDispatch's")]
    NotAStore,
    #[error("is newer than this release reads: its schema is {0}, not {SCHEMA}")]
    Newer(u32),
    #[error("has schema {0}: start SuperDispatch 0.0.1 on it once, which brings it to {SCHEMA}")]
    Older(u32),
    #[error("is damaged: {0}")]
    Damaged(String),
    #[error("cannot be read: {0}. Copy it, with its -wal file, to a folder that you can write to")]
    Unreadable(rusqlite::Error),
}

impl From<rusqlite::Error> for Refusal {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{CannotOpen, DatabaseBusy, ReadOnly};
        match error.sqlite_error_code() {
            Some(CannotOpen | DatabaseBusy | ReadOnly) => Self::Unreadable(error),
            _ => Self::Damaged(error.to_string()),
        }
    }
}

/// The small tables, and the size of the large one.
pub struct Contents {
    pub boards: Vec<Board>,
    pub suggestions: Vec<ImportedSuggestion>,
    pub models: Vec<Model>,
    pub decisions: usize,
}

/// One snapshot of the file, which is never written to.
pub struct Reference(Connection);

impl Reference {
    pub fn open(path: &Path) -> Result<Self, Refusal> {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // What is written is then what was checked, even if the old dispatcher is still running.
        connection.execute_batch("BEGIN")?;
        let number = |query| connection.query_row(query, [], |row| row.get::<_, u32>(0));
        match (number(OUR_TABLES)?, number("PRAGMA user_version")?) {
            (0, _) | (_, 0) => Err(Refusal::NotAStore),
            (_, schema @ ..SCHEMA) => Err(Refusal::Older(schema)),
            (TABLES, SCHEMA) => Ok(Self(connection)),
            (_, SCHEMA) => Err(Refusal::Damaged("a table is missing".to_owned())),
            (_, schema) => Err(Refusal::Newer(schema)),
        }
    }

    /// Reads every page and every row.
    pub fn check(&self, bar: &ProgressBar) -> Result<Contents, Refusal> {
        let verdict: String = self
            .0
            .query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(Refusal::Damaged(verdict.replace('\n', " ")));
        }
        let mut decisions = 0;
        let mut after = i64::MIN;
        while let Some((records, last)) = self.decisions(after, ROWS_A_CHECK)? {
            (decisions, after) = (decisions + records.len(), last);
            bar.set_position(decisions as u64);
        }
        Ok(Contents {
            boards: self.rows(BOARDS, [], |row| column(row, 1))?,
            suggestions: self.rows(SUGGESTIONS, [], |row| column(row, 1))?,
            models: self.rows(MODELS, [], |row| column(row, 1))?,
            decisions,
        })
    }

    /// The next decisions after row `after`, and the row of the last, until there are none.
    pub fn decisions(
        &self,
        after: i64,
        limit: usize,
    ) -> Result<Option<(Vec<Record>, i64)>, Refusal> {
        let mut last = None;
        let records = self.rows(DECISIONS, (after, limit), |row| {
            let rowid: i64 = row.get(3)?;
            last = Some(rowid);
            let (decision, candidates): (Decision, _) = (column(row, 1)?, column(row, 2)?);
            Ok(Record {
                decision,
                sequence: rowid.unsigned_abs(),
                candidates: StoredCandidates::imported(candidates),
            })
        })?;
        Ok(last.map(|last| (records, last)))
    }

    fn rows<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> Result<T, Refusal>,
    ) -> Result<Vec<T>, Refusal> {
        self.0
            .prepare_cached(query)?
            .query_and_then(parameters, read)?
            .collect()
    }
}

/// The JSON in one column of a row whose first column is its id.
fn column<T: DeserializeOwned>(row: &Row, index: usize) -> Result<T, Refusal> {
    let (id, text): (String, String) = (row.get(0)?, row.get(index)?);
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .map_err(|error| Refusal::Damaged(format!("row {id:?}: {error}")))
}
