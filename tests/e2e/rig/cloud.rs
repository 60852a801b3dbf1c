//! The embedded DynamoDB and SQS, with the latency and the faults that they hide and AWS has.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use effects::{Request, Response, Transport, TransportError};
use embedded::Embedded;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::polls::Polls;

const ONE_WAY: Duration = Duration::from_millis(2);
/// How far a read that is not consistent may lag.
const MAX_LAG: Duration = Duration::from_secs(10);
const WRITES: [&str; 5] = [
    "BatchWriteItem",
    "DeleteItem",
    "PutItem",
    "TransactWriteItems",
    "UpdateItem",
];

/// A request to AWS.
#[derive(Clone, Debug)]
pub struct AwsCall {
    pub operation: String,
    pub body: String,
    /// The function that sent it, unless the host or a test did.
    pub function: Option<&'static str>,
}

impl AwsCall {
    pub fn writes_table(&self) -> bool {
        WRITES.contains(&self.operation.as_str())
    }

    /// Whether it writes anything but a count of requests, or the item by which `doctor` tries a write.
    pub fn changes_anything(&self) -> bool {
        let is_bookkeeping = ["workspace#budget#", "workspace#write-probe"]
            .iter()
            .any(|key| self.body.contains(key));
        self.sends_messages() || self.writes_table() && !is_bookkeeping
    }

    pub fn sends_messages(&self) -> bool {
        self.operation == "SendMessageBatch"
    }

    /// Whether this is the transaction that takes a lease and records a decision.
    pub fn commits_placement(&self) -> bool {
        self.operation == "TransactWriteItems" && self.body.contains("attribute_not_exists")
    }

    pub fn may_lag(&self) -> bool {
        ["BatchGetItem", "GetItem", "Query"].contains(&self.operation.as_str())
            && !self.body.contains(r#""ConsistentRead":true"#)
    }
}

/// What can go wrong with one request. Once sent, it lands even if its sender has died.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AwsFault {
    /// It does not land, and the connection breaks.
    DropRequest,
    /// It lands, and the connection breaks.
    DropReply,
    /// The connection breaks at once, and it lands this much later.
    LandLate(Duration),
    /// It lands, and is answered this much later.
    SlowReply(Duration),
    /// It is refused for lack of capacity.
    Throttle,
    /// A write meets another transaction.
    Conflict,
    /// A `BatchGetItem` leaves the second half of its keys unread.
    Unprocessed,
    /// A read gets an earlier answer to the same question. An index that was never asked shows nothing yet.
    Lag,
    /// Messages are accepted and never arrive.
    Lose,
    /// Messages are accepted and arrive this much later.
    Postpone(Duration),
    /// Messages arrive, and again this much later.
    Repeat(Duration),
}

type Hook = Box<dyn FnMut(&AwsCall) -> Option<AwsFault> + Send>;

#[derive(Default)]
struct State {
    hook: Option<Hook>,
    calls: Vec<AwsCall>,
    earlier_answers: HashMap<String, (Instant, Response)>,
}

/// AWS, shared by its clones.
#[derive(Clone)]
pub struct Cloud {
    pub embedded: Embedded,
    state: Arc<Mutex<State>>,
    polls: Polls,
}

impl Cloud {
    pub fn new() -> Self {
        Self {
            embedded: Embedded::in_memory(),
            state: Arc::default(),
            polls: Polls::default(),
        }
    }

    /// Shows each request to `hook`, which may choose a fault for it.
    pub fn set_faults(&self, hook: impl FnMut(&AwsCall) -> Option<AwsFault> + Send + 'static) {
        self.state.lock().unwrap().hook = Some(Box::new(hook));
    }

    /// Gives `fault` to the next request that `matches`, and none to any other.
    pub fn fail_next(&self, matches: fn(&AwsCall) -> bool, fault: AwsFault) {
        let mut fault = Some(fault);
        self.set_faults(move |call| fault.take_if(|_| matches(call)));
    }

    pub fn clear_faults(&self) {
        self.state.lock().unwrap().hook = None;
    }

    /// The requests since the last call.
    pub fn take_calls(&self) -> Vec<AwsCall> {
        std::mem::take(&mut self.state.lock().unwrap().calls)
    }

    fn land(&self, request: Request, after: Duration) -> JoinHandle<Option<Response>> {
        let cloud = self.clone();
        tokio::spawn(async move { cloud.arrive(request, ONE_WAY + after).await })
    }

    async fn arrive(&self, request: Request, after: Duration) -> Option<Response> {
        sleep(after).await;
        // A queue's tick of the same instant goes first, since rustack breaks such ties by chance.
        tokio::task::yield_now().await;
        match embedded::target(&request).1 {
            "ReceiveMessage" => Some(answer(
                200,
                &json!({"Messages": self.polls.receive(&self.embedded, request).await}),
            )),
            "SendMessageBatch" => self
                .embedded
                .send(request)
                .await
                .ok()
                .inspect(|sent| self.polls.note_sent(&json_of(sent))),
            _ => self.embedded.send(request).await.ok(),
        }
    }

    async fn exchange(&self, request: Request) -> Option<Response> {
        // The SDK writes maps in any order, and equal questions must look equal.
        let mut body: Value = serde_json::from_slice(request.body()).unwrap();
        body.sort_all_objects();
        let call = AwsCall {
            operation: embedded::target(&request).1.to_owned(),
            body: body.to_string(),
            function: local::running_function(),
        };
        let fault = {
            let mut state = self.state.lock().unwrap();
            state.calls.push(call.clone());
            state.hook.as_mut().and_then(|hook| hook(&call))
        };
        let landed = async |request| self.land(request, Duration::ZERO).await.ok()?;
        let accepted = || answer(200, &json!({"Successful": [], "Failed": []}));
        match fault {
            // A poll ends with its poller, as a closed connection's does.
            None if call.operation == "ReceiveMessage" => self.arrive(request, ONE_WAY).await,
            None if call.may_lag() => {
                let fresh = landed(request).await?;
                self.state
                    .lock()
                    .unwrap()
                    .earlier_answers
                    .insert(call.body, (Instant::now(), fresh.clone()));
                Some(fresh)
            }
            None => landed(request).await,
            Some(AwsFault::DropRequest) => None,
            Some(AwsFault::DropReply) => landed(request).await.and(None),
            Some(AwsFault::LandLate(delay)) => {
                self.land(request, delay);
                None
            }
            Some(AwsFault::SlowReply(delay)) => tokio::join!(landed(request), sleep(delay)).0,
            Some(AwsFault::Throttle) => {
                Some(refusal(&call, "ThrottlingException", "ThrottlingError"))
            }
            Some(AwsFault::Conflict) => Some(refusal(
                &call,
                "TransactionConflictException",
                "TransactionConflict",
            )),
            Some(AwsFault::Unprocessed) => {
                let (read, unread) = halves(&call);
                let mut half = json_of(&landed(request.map(|_| read.to_string().into())).await?);
                half["UnprocessedKeys"] = unread;
                Some(answer(200, &half))
            }
            Some(AwsFault::Lag) => match self.earlier_answer(&call) {
                Some(earlier) => Some(earlier),
                None => landed(request).await,
            },
            Some(AwsFault::Lose) => Some(accepted()),
            Some(AwsFault::Postpone(delay)) => {
                self.land(request, delay);
                Some(accepted())
            }
            Some(AwsFault::Repeat(delay)) => {
                self.land(request.clone(), delay);
                landed(request).await
            }
        }
    }

    fn earlier_answer(&self, call: &AwsCall) -> Option<Response> {
        match self.state.lock().unwrap().earlier_answers.get(&call.body) {
            Some((at, earlier)) => (at.elapsed() < MAX_LAG).then(|| earlier.clone()),
            None => call
                .body
                .contains("IndexName")
                .then(|| answer(200, &json!({"Items": [], "Count": 0}))),
        }
    }
}

pub fn json_of(answer: &Response) -> Value {
    serde_json::from_slice(answer.body()).unwrap()
}

fn answer(status: u16, body: &Value) -> Response {
    http::Response::builder()
        .status(status)
        .body(body.to_string().into())
        .unwrap()
}

/// A lone request fails with `exception`. A transaction is cancelled, with `reason` for its first item.
fn refusal(call: &AwsCall, exception: &str, reason: &str) -> Response {
    let body = match call.operation.as_str() {
        "TransactWriteItems" => {
            json!({"__type": "TransactionCanceledException", "CancellationReasons": [{"Code": reason}]})
        }
        _ => json!({"__type": exception, "message": "injected"}),
    };
    answer(400, &body)
}

/// A `BatchGetItem` for the first half of the keys of `call`, and the `UnprocessedKeys` of the rest.
fn halves(call: &AwsCall) -> (Value, Value) {
    let mut read: Value = serde_json::from_str(&call.body).unwrap();
    let mut unread = json!({});
    for (table, wanted) in read["RequestItems"].as_object_mut().unwrap() {
        let keys = wanted["Keys"].as_array_mut().unwrap();
        let rest = keys.split_off(keys.len().div_ceil(2));
        if !rest.is_empty() {
            unread[table] = wanted.clone();
            unread[table]["Keys"] = rest.into();
        }
    }
    (read, unread)
}

impl Transport for Cloud {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move {
            let answer = self.exchange(request).await;
            sleep(ONE_WAY).await;
            answer.ok_or_else(|| TransportError("connection reset".into()))
        })
    }
}

impl fmt::Debug for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cloud").finish_non_exhaustive()
    }
}
