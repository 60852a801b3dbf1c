//! What DynamoDB does to requests that overlap, and the embedded server does not.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use effects::{Request, Response, Transport, TransportError};
use futures::future::{BoxFuture, join_all};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Market;
use crate::rig::{AwsFault, Cloud};

/// How long a transaction keeps others from its items.
const TRANSACTION_TAKES: Duration = Duration::from_millis(40);

#[tokio::test(flavor = "multi_thread")]
async fn fifty_tasks_at_once_are_all_funded_though_overlapping_transactions_are_cancelled() {
    let cloud = Cloud::new();
    let market = Market::open_over(Arc::new(cloud.clone()), &[]).await;
    let payment = market.pay(50);
    let mut busy_until = Instant::now();
    cloud.set_faults(move |call| {
        if !call.writes_table() || !call.body.contains("ledger#") {
            return None;
        }
        if Instant::now() < busy_until {
            return Some(AwsFault::Conflict);
        }
        busy_until = Instant::now() + TRANSACTION_TAKES;
        None
    });
    join_all((0..50).map(|_| market.fund("complete", &payment))).await;
    assert_eq!(market.balance().await, "0");
}

/// Leaves a task's last log out of the next few answers that have it.
#[derive(Debug)]
struct TornQueries {
    cloud: Cloud,
    left: Mutex<usize>,
}

impl Transport for TornQueries {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move {
            let answer = self.cloud.send(request).await?;
            let mut body: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
            let is_log = |item: &Value| item["sk"]["S"].as_str().unwrap().starts_with("log_");
            let mut left = self.left.lock().unwrap();
            if *left > 0
                && let Some(items) = body.get_mut("Items").and_then(Value::as_array_mut)
                && let Some(last) = items.iter().rposition(is_log)
            {
                *left -= 1;
                items.remove(last);
                return Ok(Response::new(body.to_string().into()));
            }
            Ok(answer)
        })
    }
}

#[tokio::test]
async fn a_read_that_sees_a_tasks_end_before_its_log_reads_again() {
    let torn = Arc::new(TornQueries {
        cloud: Cloud::new(),
        left: Mutex::new(0),
    });
    let market = Market::open_over(torn.clone(), &[]).await;
    let id = market.fund("complete", &market.pay(1)).await;
    market.ended(&id).await;
    *torn.left.lock().unwrap() = 2;
    let task = market.ended(&id).await;
    assert_eq!(
        (&task["result"], *torn.left.lock().unwrap()),
        (&json!({"score": 0.1}), 0)
    );
}
