//! Counts what AWS would bill: requests, capacity units, and the time that functions spend waiting.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use effects::{Http, Request, Response, Transport, TransportError};
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::time::Instant;

/// Assumed: the time of one call to DynamoDB or SQS.
const AWS_ROUND_TRIP: Duration = Duration::from_millis(5);
const READS: [&str; 3] = ["BatchGetItem", "GetItem", "Query"];

#[derive(Debug, Default)]
pub struct Usage {
    pub write_units: f64,
    pub read_units: f64,
    pub queue_requests: u32,
    pub batches: u32,
    /// For each function, how long its invocations had a request in flight.
    pub waited: BTreeMap<&'static str, Duration>,
    /// For each invocation, when its latest request was answered.
    counted_until: HashMap<Option<tokio::task::Id>, Instant>,
}

/// A transport that adds to a [`Usage`].
#[derive(Debug)]
pub struct Meter {
    pub inner: Http,
    pub usage: Arc<Mutex<Usage>>,
}

impl Meter {
    async fn exchange(&self, mut request: Request) -> Result<Response, TransportError> {
        let (service, operation) = embedded::target(&request);
        let (service, operation, sent_at) =
            (service.to_owned(), operation.to_owned(), Instant::now());
        if service.starts_with("DynamoDB") {
            let mut input: Value = serde_json::from_slice(request.body()).unwrap();
            input["ReturnConsumedCapacity"] = "TOTAL".into();
            *request.body_mut() = input.to_string().into();
        }
        if !service.is_empty() {
            tokio::time::sleep(AWS_ROUND_TRIP).await;
        }
        let answer = self.inner.send(request).await?;

        let usage = &mut *self.usage.lock().unwrap();
        if let Some(function) = local::running_function() {
            let counted = usage
                .counted_until
                .insert(tokio::task::try_id(), Instant::now());
            *usage.waited.entry(function).or_default() +=
                counted.unwrap_or(sent_at).max(sent_at).elapsed();
        }
        if service.is_empty() {
            return Ok(answer);
        }
        let output: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        let consumed = &output["ConsumedCapacity"];
        let tables = consumed
            .as_array()
            .map_or(std::slice::from_ref(consumed), Vec::as_slice);
        let units: f64 = tables
            .iter()
            .filter_map(|table| table["CapacityUnits"].as_f64())
            .sum();
        match operation.as_str() {
            // Empty polls are priced by the month.
            "ReceiveMessage" if output["Messages"].get(0).is_none() => {}
            "ReceiveMessage" => {
                (usage.batches, usage.queue_requests) =
                    (usage.batches + 1, usage.queue_requests + 1)
            }
            _ if service == "AmazonSQS" => usage.queue_requests += 1,
            _ if READS.contains(&operation.as_str()) => usage.read_units += units,
            // A failed condition is billed too.
            _ => usage.write_units += units.max(1.0),
        }
        Ok(answer)
    }
}

impl Transport for Meter {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(self.exchange(request))
    }
}
