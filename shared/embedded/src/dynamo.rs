//! DynamoDB's JSON protocol, answered by dynoxide.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use dynoxide::Database;
use dynoxide::actions::transact_write_items::TransactWriteItemsRequest;
use dynoxide::errors::DynoxideError;
use effects::{Request, Response, TransportError};
use http::StatusCode;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use crate::data_dir::Opened;
use crate::group_commit::{self, Pending};
use crate::idempotency::Applied;
use crate::target;

const EXPIRE_EVERY: Duration = Duration::from_mins(10);

const READS: [&str; 6] = [
    "BatchGetItem",
    "DescribeTable",
    "GetItem",
    "Query",
    "Scan",
    "TransactGetItems",
];

type Job = (Request, oneshot::Sender<Response>);

/// Every call to dynoxide blocks, so what matters is whose thread it blocks.
#[derive(Clone)]
pub enum Dynamo {
    /// The caller's: virtual time stands still meanwhile, and calls land in a repeatable order.
    InMemory(Database, Arc<Mutex<Applied>>),
    /// Its own, since a write waits for the disk.
    OnFile(mpsc::Sender<Job>),
}

impl Dynamo {
    pub fn in_memory() -> Self {
        let database = Database::memory().expect("SQLite is bundled, and needs only memory");
        Self::InMemory(database, Arc::default())
    }

    pub fn on_file(opened: Opened) -> Self {
        let (jobs, waiting) = mpsc::channel();
        thread::spawn(move || work(&opened, &waiting));
        Self::OnFile(jobs)
    }

    pub async fn answer(&self, request: Request) -> Result<Response, TransportError> {
        match self {
            Self::InMemory(database, applied) => {
                // Without this, callers that race would run one after the other.
                tokio::task::yield_now().await;
                let mut applied = applied.lock().unwrap_or_else(PoisonError::into_inner);
                Ok(answer(database, &mut applied, &request))
            }
            Self::OnFile(jobs) => {
                let stopped = || TransportError("the embedded DynamoDB has stopped".to_owned());
                let (reply, answer) = oneshot::channel();
                jobs.send((request, reply)).map_err(|_| stopped())?;
                answer.await.map_err(|_| stopped())
            }
        }
    }
}

impl fmt::Debug for Dynamo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dynamo").finish_non_exhaustive()
    }
}

/// Answers jobs until no sender is left, and deletes expired items now and then.
fn work(opened: &Opened, jobs: &mpsc::Receiver<Job>) {
    let log = opened.log.clone();
    let answers = group_commit::start(move || log.sync_data());
    let mut applied = Applied::default();
    let mut expired_at = Instant::now();
    loop {
        match jobs.recv_timeout(EXPIRE_EVERY) {
            Ok((request, reply)) => {
                let pending = Pending {
                    answer: answer(&opened.database, &mut applied, &request),
                    reply,
                    wrote: !READS.contains(&target(&request).1),
                };
                if answers.send(pending).is_err() {
                    return;
                }
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if expired_at.elapsed() >= EXPIRE_EVERY {
            expired_at = Instant::now();
            // It gives way between pages, so on a thread of its own it delays no request for long.
            let database = opened.database.clone();
            thread::spawn(move || {
                database
                    .sweep_ttl()
                    .inspect_err(|error| tracing::warn!("store: cannot expire items: {error}"))
            });
        }
    }
}

fn answer(database: &Database, applied: &mut Applied, request: &Request) -> Response {
    let body = request.body();
    let result = match target(request).1 {
        "BatchGetItem" => call(body, |input| database.batch_get_item(input)),
        "BatchWriteItem" => call(body, |input| database.batch_write_item(input)),
        "CreateTable" => call(body, |input| database.create_table(input)),
        "DeleteItem" => call(body, |input| database.delete_item(input)),
        "DescribeTable" => call(body, |input| database.describe_table(input)),
        "GetItem" => call(body, |input| database.get_item(input)),
        "PutItem" => call(body, |input| database.put_item(input)),
        "Query" => call(body, |input| database.query(input)),
        "Scan" => call(body, |input| database.scan(input)),
        "TransactGetItems" => call(body, |input| database.transact_get_items(input)),
        "TransactWriteItems" => transact(database, applied, body),
        "UpdateItem" => call(body, |input| database.update_item(input)),
        "UpdateTimeToLive" => call(body, |input| database.update_time_to_live(input)),
        other => Err(DynoxideError::ValidationException(format!(
            "the embedded DynamoDB has no {other:?}"
        ))),
    };
    let (status, json) = result.map_or_else(
        |error| (error.status_code(), error.to_json()),
        |json| (200, json),
    );
    let mut answer = Response::new(json.into());
    *answer.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    answer
}

fn transact(database: &Database, applied: &mut Applied, body: &[u8]) -> dynoxide::Result<String> {
    let mut input: TransactWriteItemsRequest = serde_json::from_slice(body).map_err(invalid)?;
    let token = input.client_request_token.take();
    let apply = || serde_json::to_string(&database.transact_write_items(input)?).map_err(invalid);
    match token {
        Some(token) => applied.once(token, Instant::now(), apply),
        None => apply(),
    }
}

fn call<Input: DeserializeOwned, Output: Serialize>(
    body: &[u8],
    operation: impl FnOnce(Input) -> dynoxide::Result<Output>,
) -> dynoxide::Result<String> {
    serde_json::to_string(&operation(serde_json::from_slice(body).map_err(invalid)?)?)
        .map_err(invalid)
}

fn invalid(error: serde_json::Error) -> DynoxideError {
    DynoxideError::ValidationException(error.to_string())
}
