//! Advice, under `serve`.

use std::time::Duration;

use serde::de::IgnoredAny;
use settings::Reader;
use suggest::{AdviceSettings, Adviser};

use super::Shared;
use crate::platform::{Function, Platform};

const SUGGEST: Function = Function {
    name: "suggest",
    timeout: Duration::from_mins(5),
    concurrency: 1,
};
const SCHEDULE: Duration = Duration::from_mins(1);

/// What it reads from the environment.
#[derive(Clone, Debug)]
pub struct Settings(AdviceSettings);

impl Settings {
    pub fn read(reader: &mut Reader) -> Self {
        Self(AdviceSettings::read(reader))
    }

    pub async fn mount(
        self,
        platform: &mut Platform,
        Shared { dispatcher, .. }: &Shared,
    ) -> anyhow::Result<()> {
        let adviser = Adviser::new(
            self.0,
            dispatcher.store.clone(),
            platform.effects.clock,
            dispatcher.metrics.clone(),
        );
        platform.on_schedule(
            SUGGEST,
            SCHEDULE,
            move |_: IgnoredAny, deadline| async move { adviser.on_schedule(deadline).await },
        );
        Ok(())
    }
}
