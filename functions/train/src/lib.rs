//! The `train` function: counts what settled decisions say about the models, and trains new ones.
//!
//! On its schedule it folds the newly finished decisions into evidence and lessons, and trains when a challenger
//! is due. From its queue it takes operators' requests, which could outlast an HTTP request.

mod fitting;
mod folding;
mod runs;
mod trainer;

use std::time::Duration;

use aws::Batch;
use aws_lambda_events::eventbridge::EventBridgeEvent;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use learning::{FitError, Mode, Training, TrainingStatus};
use placement::Time;
use serde::Deserialize;
use store::StoreError;
use wire::models::TrainMessage;

use crate::folding::Folded;
pub use crate::trainer::{TrainSettings, Trainer};

/// A request gets this many invocations to read the decisions that nobody has read before.
const MAX_HOPS: u32 = 200;

/// What invokes the function.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Trigger {
    /// Operators' requests.
    Requests(SqsEvent),
    Schedule(Box<EventBridgeEvent>),
}

/// Why no model came of a training.
#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error("{error} ({count} examples)")]
    Unfit { error: FitError, count: usize },
    #[error("the decisions could not all be read in time: ask again with a later `since`")]
    OutOfTime,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Trainer {
    /// One invocation, which must end by `deadline`.
    pub async fn handle(
        &self,
        trigger: Trigger,
        deadline: Time,
    ) -> Result<SqsBatchResponse, StoreError> {
        let answer = match trigger {
            Trigger::Requests(event) => Ok(self.on_requests(Batch::read(event), deadline).await),
            Trigger::Schedule(_) => self
                .on_schedule(deadline)
                .await
                .map(|()| SqsBatchResponse::default()),
        };
        self.metrics.flush(self.now());
        answer
    }

    fn now(&self) -> Time {
        self.effects.clock.now()
    }

    /// When reading must stop: the last third of the time that is left is for fitting.
    fn reading_ends(&self, deadline: Time) -> Time {
        deadline - deadline.since(self.now()) / 3
    }

    async fn on_schedule(&self, deadline: Time) -> Result<(), StoreError> {
        if self.settings.rules.mode == Mode::Off
            || self.fold(self.reading_ends(deadline)).await? == Folded::Partly
        {
            return Ok(());
        }
        match self.train_if_due(deadline).await {
            Err(Setback::Store(error)) => return Err(error),
            Err(setback) => tracing::warn!("train: no model: {setback}"),
            Ok(()) => {}
        }
        Ok(())
    }

    async fn on_requests(
        &self,
        mut batch: Batch<TrainMessage>,
        deadline: Time,
    ) -> SqsBatchResponse {
        let mut unhandled = Vec::new();
        for (id, message) in std::mem::take(&mut batch.messages) {
            if let Err(error) = self.on_request(message, deadline).await {
                tracing::error!("train: a request will be tried again: {error}");
                unhandled.push(id);
            }
        }
        batch.answer(unhandled)
    }

    async fn on_request(&self, message: TrainMessage, deadline: Time) -> Result<(), StoreError> {
        let stored = self.store.training(&message.training).await?;
        let Some(training) = stored.filter(|training| training.status == TrainingStatus::Pending)
        else {
            return Ok(());
        };
        let trained = match self.fold(self.reading_ends(deadline)).await? {
            Folded::Partly if message.hops < MAX_HOPS => {
                return self
                    .queue
                    .send(
                        TrainMessage {
                            hops: message.hops + 1,
                            ..message
                        },
                        Duration::ZERO,
                    )
                    .await;
            }
            Folded::Partly => Err(Setback::OutOfTime),
            Folded::AsFarAsCanBe => self.train_as_asked(&training, deadline).await,
        };
        let status = match trained {
            Ok(()) => TrainingStatus::Trained,
            Err(Setback::Store(error)) => return Err(error),
            Err(Setback::Unfit {
                error: error @ (FitError::NoRows | FitError::OneLabel),
                count,
            }) => TrainingStatus::Refused {
                error: error.to_string(),
                count,
            },
            Err(setback) => TrainingStatus::Failed {
                error: setback.to_string(),
            },
        };
        self.store
            .put_training(&Training { status, ..training })
            .await
    }
}
