//! The two functions that run the pass: `card-ready` and `sweep`.

use std::convert::Infallible;
use std::time::Duration;

use dispatch::{DispatchSettings, Dispatcher};
use settings::{Metrics, Reader};
use store::Store;
use sweep::Sweeper;

use crate::TABLE;
use crate::platform::{Function, Platform};

const CARD_READY: Function = Function {
    name: "card-ready",
    timeout: Duration::from_secs(30),
    concurrency: 32,
};
pub const SWEEP: Function = Function {
    name: "sweep",
    timeout: Duration::from_mins(1),
    concurrency: 8,
};
const SWEEP_SCHEDULE: Duration = Duration::from_mins(1);

/// What they read from the environment.
#[derive(Clone, Debug)]
pub struct Settings {
    dispatch: DispatchSettings,
    metrics: Metrics,
}

impl Settings {
    pub fn read(reader: &mut Reader) -> Self {
        Self {
            dispatch: DispatchSettings::read(reader),
            metrics: Metrics::read(reader),
        }
    }

    pub async fn mount(self, platform: &mut Platform) -> anyhow::Result<Dispatcher> {
        let store = Store::new(
            platform.table(TABLE, store::SCHEMA).await?,
            platform.effects.chance.clone(),
        );
        store.check_format().await?;
        let (cards, ticks) = (
            platform.queue(CARD_READY).await?,
            platform.queue(SWEEP).await?,
        );
        let credential = platform.secret(&self.dispatch.suite.credential);
        let effects = platform.effects.clone();
        let dispatcher = Dispatcher::new(
            &self.dispatch,
            credential,
            store,
            cards.clone(),
            effects,
            self.metrics,
        );

        let shared = dispatcher.clone();
        platform.on_messages(CARD_READY, &cards, move |event, deadline| async move {
            Ok::<_, Infallible>(card_ready::handle(&shared, event, deadline).await)
        });

        let sweeper = Sweeper::new(dispatcher.clone(), ticks.clone());
        let sweep = move |trigger, deadline| async move { sweeper.handle(trigger, deadline).await };
        platform.on_messages(SWEEP, &ticks, sweep.clone());
        platform.on_schedule(SWEEP, SWEEP_SCHEDULE, sweep);
        Ok(dispatcher)
    }
}
