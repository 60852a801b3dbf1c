//! One invocation: the event arrives as JSON, and the handler has until its deadline.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use effects::{Clock, Time};
use futures::FutureExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A failed message comes again this long after its invocation's time limit.
const VISIBILITY_MARGIN: Duration = Duration::from_secs(5);

tokio::task_local! {
    pub(super) static RUNNING: &'static str;
}

/// The function whose invocation this task is in. On AWS each has its own role, and this tells their calls apart.
pub fn running_function() -> Option<&'static str> {
    RUNNING.try_get().ok()
}

/// What the template says of a function.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub name: &'static str,
    /// An invocation is cut off after this long.
    pub timeout: Duration,
    /// How many batches of its queue are handled at once.
    pub concurrency: usize,
}

/// A closure that takes a function's event and its deadline.
pub trait Handler<Event>: Clone + Send + Sync + 'static {
    type Answer: Send;

    fn call(
        &self,
        event: Value,
        deadline: Time,
    ) -> impl Future<Output = Result<Self::Answer, String>> + Send;
}

impl<F, Event, Outcome, Answer, Error> Handler<Event> for F
where
    F: FnOnce(Event, Time) -> Outcome + Clone + Send + Sync + 'static,
    Event: DeserializeOwned + Send,
    Outcome: Future<Output = Result<Answer, Error>> + Send,
    Answer: Send,
    Error: Display,
{
    type Answer = Answer;

    async fn call(&self, event: Value, deadline: Time) -> Result<Answer, String> {
        let event = serde_json::from_value(event)
            .map_err(|error| format!("cannot read its event: {error}"))?;
        self.clone()(event, deadline)
            .await
            .map_err(|error| format!("{error:#}"))
    }
}

impl Function {
    pub(super) fn queue_name(self) -> String {
        format!("superdispatch-{}", self.name)
    }

    /// How long its queue hides a message that it has handed over.
    pub(super) fn visibility(self) -> Duration {
        self.timeout + VISIBILITY_MARGIN
    }

    /// The handler's answer. An error, a panic or a timeout is logged, and ends only this invocation.
    pub(super) async fn invoke<Event, H: Handler<Event>>(
        self,
        handler: &H,
        event: Value,
        clock: Clock,
    ) -> Option<H::Answer> {
        let call = AssertUnwindSafe(handler.call(event, clock.now() + self.timeout)).catch_unwind();
        let cause = match tokio::time::timeout(self.timeout, RUNNING.scope(self.name, call)).await {
            Ok(Ok(Ok(answer))) => return Some(answer),
            Ok(Ok(Err(cause))) => cause,
            Ok(Err(_)) => "it panicked".to_owned(),
            Err(_) => format!("it ran out of its {} s", self.timeout.as_secs()),
        };
        tracing::error!("{}: an invocation failed: {cause}", self.name);
        None
    }
}
