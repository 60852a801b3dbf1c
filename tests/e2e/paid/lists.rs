//! Lists, the export and insights.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Caller, Market, text};

async fn every_row(caller: &Caller, path: &str, field: &str) -> Vec<Value> {
    let (mut rows, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = caller.get(&format!("{path}&cursor={cursor}")).await.json;
        rows.extend(page[field].as_array().unwrap().clone());
        let Some(next) = page["nextCursor"].as_str() else {
            return rows;
        };
        cursor = next.to_owned();
    }
}

async fn market_after_seven_tasks() -> (Market, Vec<String>) {
    let market = Market::open().await;
    let (payment, mut ids) = (market.pay(7), Vec::new());
    for title in [
        "complete",
        "fail",
        "complete",
        "complete",
        "malformed",
        "complete",
        "complete",
    ] {
        ids.insert(0, text(&market.run(title, &payment).await["id"]));
    }
    (market, ids)
}

#[tokio::test]
async fn pages_hold_every_row_once_newest_first_with_or_without_a_filter() {
    let (market, ids) = market_after_seven_tasks().await;
    for caller in [&market.payer, &market.owner, &market.operator] {
        let tasks = every_row(caller, "/v1/tasks?limit=3", "tasks").await;
        assert_eq!(
            tasks.iter().map(|task| text(&task["id"])).collect_vec(),
            ids
        );
    }
    for (path, field, count) in [
        ("/v1/tasks?limit=1&status=failed", "tasks", 2),
        ("/v1/tasks?since=2999-01-01", "tasks", 0),
        ("/v1/routing-logs?limit=4", "logs", 14),
        ("/v1/routing-logs?limit=2&direction=outbound", "logs", 7),
        ("/v1/routing-logs?limit=1&minStatus=400", "logs", 2),
        (
            &format!("/v1/routing-logs?limit=1&taskId={}", ids[0]),
            "logs",
            2,
        ),
        ("/v1/ledger?limit=4", "entries", 10),
        ("/v1/pipelines?limit=1", "pipelines", 1),
    ] {
        let rows = every_row(&market.payer, path, field).await;
        assert_eq!(
            (
                rows.len(),
                rows.iter().map(|row| text(&row["id"])).unique().count()
            ),
            (count, count),
            "{path}"
        );
    }
}

#[tokio::test]
async fn an_owner_reads_insights_and_exports_the_logs_a_line_each() {
    let (market, _) = market_after_seven_tasks().await;
    let roles = market
        .owner
        .get(&format!("{}/insights", market.pipeline_path()))
        .await
        .json["roles"]
        .take();
    let counts = [
        "role",
        "tasks",
        "completed",
        "failuresByStatus",
        "earnedFnd",
    ]
    .map(|field| &roles[0][field]);
    assert_eq!(json!(counts), json!(["auditor", 7, 5, {"500": 2}, 5]));
    assert!(
        roles[0]["durationMs"]["p50"].as_u64() > Some(0)
            && roles[0]["fndPerSecond"].as_f64() > Some(0.0)
    );
    assert_eq!(
        (&roles[1]["tasks"], &roles[1]["durationMs"]),
        (&json!(0), &Value::Null)
    );

    let export = market
        .owner
        .get(&format!(
            "/v1/routing-logs?format=jsonl&limit=10&pipelineId={}",
            market.pipeline
        ))
        .await;
    let lines: Vec<Value> = export
        .text
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert!(lines.len() == 10 && lines.iter().all(|log| log["payload"].is_object()));
    assert!(export.headers.contains_key("x-next-cursor"));
}
