//! The `train` function: counts what settled decisions say about the models, and trains new ones.
//!
//! On its schedule it folds the newly finished decisions into evidence and lessons, and trains when a challenger
//! is due. From its queue it takes operators' requests, which could outlast an HTTP request.

mod fitting;
mod folding;
mod runs;

use std::time::Duration;

use aws::{Batch, Queue};
use aws_lambda_events::eventbridge::EventBridgeEvent;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use dispatch::LearnedSettings;
use effects::Effects;
use learning::{FitError, LearnedRules, Mode, Training, TrainingStatus};
use placement::Time;
use serde::Deserialize;
use settings::{Metrics, Reader};
use store::{Store, StoreError};
use suite::Suite;
use wire::models::TrainMessage;

use crate::folding::Folded;

/// A request gets this many invocations to read the decisions that nobody has read before.
const MAX_HOPS: u32 = 200;

/// What `train` reads from the environment.
#[derive(Clone, Copy, Debug)]
pub struct TrainSettings {
    /// The gate's rules.
    pub rules: LearnedRules,
    /// The least time between two scheduled trainings, if there are any.
    pub every: Option<Duration>,
    /// How long a run is waited for, before its claim alone counts.
    pub run_wait: Duration,
}

impl TrainSettings {
    /// Reads the section.
    pub fn read(reader: &mut Reader) -> Self {
        let hours = reader.number("SUPERDISPATCH_TRAIN_EVERY_HOURS", 0..=8760, 24);
        let minutes = reader.number("SUPERDISPATCH_TRAIN_RUN_WAIT_MINUTES", 1..=1440, 120);
        Self {
            rules: LearnedSettings::read(reader).rules,
            every: (hours > 0).then(|| Duration::from_hours(hours.into())),
            run_wait: Duration::from_mins(minutes.into()),
        }
    }
}

/// What invokes the function.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Trigger {
    /// Operators' requests.
    Requests(SqsEvent),
    /// The schedule.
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

/// The function.
#[derive(Clone, Debug)]
pub struct Trainer {
    /// Its settings.
    pub settings: TrainSettings,
    /// The placement table.
    pub store: Store,
    /// Where it reads how runs ended.
    pub suite: Suite,
    /// Its own queue, on which a long request goes on.
    pub queue: Queue<TrainMessage>,
    /// The clock, and new ids.
    pub effects: Effects,
    /// Its metrics.
    pub metrics: Metrics,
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
