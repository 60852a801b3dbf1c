//! The function that pushes funded tasks to their pipelines, and picks up what a crash left behind.

use std::time::Duration;

use aws::{AwsError, Batch};
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use effects::Time;
use futures::future::join_all;
use serde::Deserialize;
use store::Store;
use store::reversals::ReversedCredits;
use tasks::{Message, Reversals, TaskError, Tasks};

/// What is kept back from an invocation's time, to say which messages were not handled.
const TIME_TO_ANSWER: Duration = Duration::from_secs(1);
/// How long the list of problems believes a note of reversals. It outlasts a few checks that fail.
const NOTE_HOLDS_FOR: Duration = Duration::from_mins(5);
/// What is kept back from the look at credits, to note the reversals that it made.
const TIME_TO_NOTE: Duration = Duration::from_secs(10);

/// What invokes the function.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Trigger {
    /// Messages of the task queue.
    Messages(SqsEvent),
    /// The schedule. Nothing in its event matters.
    Schedule {},
}

/// Pushes tasks.
#[derive(Clone, Debug)]
pub struct Worker {
    pub tasks: Tasks,
    /// Placement's table, which the list of problems is read from.
    pub placement: Store,
    /// Where pipelines reach our API.
    pub public_url: String,
}

impl Worker {
    /// Handles one invocation, which must end by `deadline`.
    pub async fn handle(
        &self,
        trigger: Trigger,
        deadline: Time,
    ) -> Result<SqsBatchResponse, AwsError> {
        let answer = match trigger {
            Trigger::Messages(event) => Ok(self.handle_batch(Batch::read(event), deadline).await),
            Trigger::Schedule {} => {
                let (requeued, reviewed) =
                    futures::join!(self.tasks.requeue_overdue(), self.review_credits(deadline));
                requeued.and(reviewed).map(|()| SqsBatchResponse::default())
            }
        };
        self.tasks.metrics.flush(self.tasks.clock.now());
        answer
    }

    /// Reverses the credits that the chain has dropped, and keeps recent reversals in the list of problems.
    async fn review_credits(&self, deadline: Time) -> Result<(), AwsError> {
        let time_left = (deadline - TIME_TO_NOTE).since(self.tasks.clock.now());
        let finalised = tokio::time::timeout(time_left, self.tasks.finalise_credits()).await;
        if let Some(Reversals { count, since }) = self.tasks.recent_reversals().await? {
            let until = self.tasks.clock.now() + NOTE_HOLDS_FOR;
            let note = ReversedCredits {
                count,
                since,
                until,
            };
            self.placement.save_reversed_credits(&note).await?;
        }
        match finalised {
            Ok(Err(TaskError::Aws(error))) => Err(error),
            // A fault of the node has its own alarm, and the next check goes on where this one stopped.
            _ => Ok(()),
        }
    }

    /// All at once, so that a slow pipeline holds up no other.
    async fn handle_batch(&self, batch: Batch<Message>, deadline: Time) -> SqsBatchResponse {
        let time_left = (deadline - TIME_TO_ANSWER).since(self.tasks.clock.now());
        let unhandled = join_all(batch.messages.iter().map(|(id, message)| async move {
            let cause = match tokio::time::timeout(
                time_left,
                self.tasks.handle(*message, &self.public_url),
            )
            .await
            {
                Ok(Ok(())) => return None,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "the invocation ran out of time".to_owned(),
            };
            tracing::error!(
                message_id = id,
                "tasks: {message:?} will come again: {cause}"
            );
            Some(id.clone())
        }))
        .await;
        batch.answer(unhandled.into_iter().flatten())
    }
}
