//! A store of SuperDispatch 0.0.1, made from the answers that its API would give.

use std::path::Path;

use placement::{BoardId, CardId, DecisionId, ModelId, SuggestionId, Time};
use rusqlite::types::Value as Sql;
use rusqlite::{Connection, params_from_iter};
use serde_json::{Value, json};

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA user_version = 5;
    CREATE TABLE decisions (id TEXT PRIMARY KEY, board_id, card_id, stage_key, chosen_agent, candidates,
        reserved_until, outcome, created_at, policy, no_decision_reason, attempts_before, reservation_refused,
        outcome_by, outcome_at, tier, tier_step, requires);
    CREATE TABLE boards (board_id TEXT PRIMARY KEY, enabled, created_at, updated_at);
    CREATE TABLE suggestions (id TEXT PRIMARY KEY, kind, board_id, stage_key, body, evidence, evidence_count,
        first_seen_at, last_seen_at, resolved_at, dismissed_at);
    CREATE TABLE models (id TEXT PRIMARY KEY, version, kind, dataset_schema, body, metrics, rows, since, created_at);
    CREATE TABLE shadow (decision_id TEXT PRIMARY KEY, model_id, formula_agent, learned_agent, learned_score REAL,
        scores, acted, created_at);";
const DECISION_COLUMNS: &str = "/id /boardId /cardId /stageKey /chosen /candidates /reservation/reservedUntil \
    /outcome/status /createdAt /policy /reason /attemptsBefore /reservationRefused /outcome/by /outcome/at \
    /tier/name /tier/step /requires";
/// A score that needs all 17 digits.
pub const SHADOW_SCORE: f64 = 0.1 + 0.2;

fn time(seconds: usize) -> Time {
    Time::from_millis(1_772_439_300_000 + seconds as i64 * 1000)
}

fn decision_id(number: usize) -> DecisionId {
    (number as u128 + 1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
        .into()
}

fn candidates(number: usize) -> Value {
    let who = |id: &str, source| json!({"agentId": id, "principalId": null, "stationId": null, "source": source});
    let member = json!({
        "candidate": who("agt_oak", "roster"),
        "filters": [{"filter": "roster", "passed": true}],
        "score": {"total": 1, "terms": {"successRate": 1.0 / (number + 3) as f64, "sinceLastDispatchS": number}},
        "stageHistory": null,
    });
    let outsider = |n: usize| {
        let filters = json!([{"filter": "roster", "passed": false, "reason": "not-on-roster"}]);
        let candidate = who(&format!("agt_{n}"), "direct");
        json!({"candidate": candidate, "filters": filters, "score": null, "capable": n < 2, "stageHistory": null})
    };
    (0..4).map(outsider).chain([member]).collect()
}

/// Every shape of decision comes up in turn, and seven at a time share their time, as those of one pass do.
pub fn decision(number: usize) -> Value {
    let at = time(number / 7);
    let mut decision = json!({
        "id": decision_id(number), "boardId": BoardId::from(number as u128 % 2),
        "cardId": CardId::from(number as u128 / 3), "stageKey": "révision \"2\"",
        "policy": "idle-stage-success-lru@3", "chosen": "agt_oak", "reason": null,
        "tier": {"name": "runner-up", "step": 2}, "requires": {"all": ["code"], "any": []},
        "candidates": candidates(number), "reservation": {"reservedUntil": time(number + 60)},
        "reservationRefused": null, "outcome": null, "createdAt": at, "attemptsBefore": number % 3,
    });
    let differences = match number % 6 {
        0 => json!({"outcome": {"status": "claimed", "by": "agt_oak", "at": at}}),
        1 => json!({"outcome": {"status": "expired", "by": null, "at": at}}),
        2 => json!({"chosen": null, "reason": "one-candidate", "reservation": null}),
        3 => json!({
            "reservation": null, "reservationRefused": "CARD_NOT_READY",
            "outcome": {"status": "not-reserved", "by": null, "at": at},
        }),
        4 => json!({
            "policy": "", "tier": null, "requires": null, "attemptsBefore": 0,
            "candidates": [{"candidate": {"agentId": "agt_oak"}, "filters": [{"filter": "retired", "passed": true}]}],
        }),
        _ => json!({}),
    };
    decision
        .as_object_mut()
        .unwrap()
        .extend(differences.as_object().unwrap().clone());
    decision
}

pub fn board(number: u128) -> Value {
    json!({"boardId": BoardId::from(number), "enabled": number == 0, "createdAt": time(0), "updatedAt": time(9)})
}

fn advice() -> Value {
    json!({
        "capability": {"all": ["code"], "any": []}, "rostered": ["agt_oak"],
        "candidates": [{"agentId": "agt_0", "principalId": null, "stationId": null}],
        "reasons": ["one-candidate"], "reason": "Only agt_oak can do this stage.",
    })
}

pub fn suggestion() -> Value {
    let mut suggestion = json!({
        "id": SuggestionId::from(1), "kind": "add-agent-to-board", "boardId": BoardId::from(1), "stageKey": "build",
        "evidence": [decision_id(2)], "evidenceCount": 31, "firstSeenAt": time(1), "lastSeenAt": time(2),
        "resolvedAt": time(4), "dismissedAt": time(3),
    });
    suggestion
        .as_object_mut()
        .unwrap()
        .extend(advice().as_object().unwrap().clone());
    suggestion
}

pub fn model() -> Value {
    json!({
        "id": ModelId::from(1), "version": 1, "kind": "logistic@1", "datasetSchema": 1, "rows": 9, "since": null,
        "body": {"features": ["direct"], "weights": [-0.25], "bias": 0.5, "means": [0.1], "scales": [1.5]},
        "metrics": {
            "datasetSchema": 1, "seed": 1, "datasetRows": 20, "count": 9, "trainCount": 9, "holdoutCount": 0,
            "positives": 4, "auc": null, "accuracy": null, "logLoss": null, "calibration": [], "trainAuc": 0.75,
        },
        "createdAt": time(5),
    })
}

/// Adds the row whose columns are at these JSON pointers of `record`.
fn insert(store: &Connection, table: &str, record: &Value, pointers: &str) {
    let column = |pointer| match record.pointer(pointer).unwrap_or(&Value::Null) {
        Value::Null => Sql::Null,
        Value::String(text) if text.is_empty() => Sql::Null,
        Value::String(text) => text.clone().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or(number.as_f64().into(), Sql::from),
        json => json.to_string().into(),
    };
    let row: Vec<_> = pointers.split(' ').map(column).collect();
    let insert = format!(
        "INSERT INTO {table} VALUES ({})",
        vec!["?"; row.len()].join(",")
    );
    store
        .prepare_cached(&insert)
        .unwrap()
        .execute(params_from_iter(row))
        .unwrap();
}

/// Makes the store at `path`. While the connection is open, its newest rows are in the `-wal` file alone.
pub fn make(path: &Path, decisions: usize) -> Connection {
    let store = Connection::open(path).unwrap();
    store.execute_batch(&format!("{SCHEMA} BEGIN")).unwrap();
    (0..decisions)
        .for_each(|number| insert(&store, "decisions", &decision(number), DECISION_COLUMNS));
    (0..2).for_each(|number| {
        insert(
            &store,
            "boards",
            &board(number),
            "/boardId /enabled /createdAt /updatedAt",
        )
    });
    let mut suggestion = suggestion();
    suggestion["body"] = advice();
    let columns = "/id /kind /boardId /stageKey /body /evidence /evidenceCount /firstSeenAt /lastSeenAt \
                   /resolvedAt /dismissedAt";
    insert(&store, "suggestions", &suggestion, columns);
    insert(
        &store,
        "models",
        &model(),
        "/id /version /kind /datasetSchema /body /metrics /rows /since /createdAt",
    );
    let shadow = json!([
        decision_id(0),
        model()["id"],
        "agt_oak",
        "agt_0",
        SHADOW_SCORE,
        {},
        false,
        time(0)
    ]);
    insert(&store, "shadow", &shadow, "/0 /1 /2 /3 /4 /5 /6 /7");
    store.execute_batch("COMMIT").unwrap();
    store
}
