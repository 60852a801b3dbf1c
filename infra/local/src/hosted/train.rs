//! Training, under `serve`.

use std::time::Duration;

use settings::Reader;
use train::{TrainSettings, Trainer};

use super::Shared;
use crate::platform::{Function, Platform};

pub const TRAIN: Function = Function {
    name: "train",
    timeout: Duration::from_mins(10),
    concurrency: 2,
};
const SCHEDULE: Duration = Duration::from_mins(5);

/// What it reads from the environment.
#[derive(Clone, Debug)]
pub struct Settings(TrainSettings);

impl Settings {
    pub fn read(reader: &mut Reader) -> Self {
        Self(TrainSettings::read(reader))
    }

    pub async fn mount(
        self,
        platform: &mut Platform,
        Shared { dispatcher, .. }: &Shared,
    ) -> anyhow::Result<()> {
        let queue = platform.queue(TRAIN).await?;
        let trainer = Trainer {
            settings: self.0,
            store: dispatcher.store.clone(),
            suite: dispatcher.suite.clone(),
            queue: queue.clone(),
            effects: dispatcher.effects.clone(),
            metrics: dispatcher.metrics.clone(),
        };
        let train = move |trigger, deadline| async move { trainer.handle(trigger, deadline).await };
        platform.on_messages(TRAIN, &queue, train.clone());
        platform.on_schedule(TRAIN, SCHEDULE, train);
        Ok(())
    }
}
