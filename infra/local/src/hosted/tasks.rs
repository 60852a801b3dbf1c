//! The two functions of paid tasks. Unless they are configured, nothing of them is made or run.

use std::time::Duration;

use settings::{Metrics, Reader};
use task_api::{RateLimit, TaskApi};
use task_dispatch::Worker;
use tasks::{Chain, ChainSettings, PushSettings, Tasks};

use super::Shared;
use crate::TASKS_TABLE;
use crate::platform::{Function, Platform};

/// A batch waits for its slowest pipeline, so many must be able to wait at once.
const TASK_DISPATCH: Function = Function {
    name: "task-dispatch",
    timeout: Duration::from_mins(1),
    concurrency: 256,
};
const CHECK_SCHEDULE: Duration = Duration::from_mins(1);

/// What they read from the environment.
#[derive(Clone, Debug)]
pub struct Settings {
    chain: Option<ChainSettings>,
    push: PushSettings,
    public_url: Option<String>,
    metrics: Metrics,
}

impl Settings {
    pub fn read(reader: &mut Reader) -> Self {
        Self {
            chain: ChainSettings::read_if_on(reader),
            push: PushSettings::read(reader),
            public_url: reader.url(tasks::PUBLIC_URL),
            metrics: Metrics::read(reader),
        }
    }

    pub fn are_on(&self) -> bool {
        self.chain.is_some()
    }

    pub async fn mount(self, platform: &mut Platform, shared: &Shared) -> anyhow::Result<()> {
        let Some(chain) = self.chain else {
            return Ok(());
        };
        let (table, queue) = (
            platform.table(TASKS_TABLE, tasks::SCHEMA).await?,
            platform.queue(TASK_DISPATCH).await?,
        );
        let chain = Chain::new(
            chain,
            |setting| platform.secret(setting),
            platform.effects.http.clone(),
        );
        let tasks = Tasks::new(
            self.push,
            chain,
            table,
            queue.clone(),
            &platform.effects,
            self.metrics,
        )?;

        let public_url = self.public_url.unwrap_or_else(|| shared.base_url.clone());
        let routes = task_api::router(TaskApi {
            tasks: tasks.clone(),
            root_token_hash: shared.root_token_hash.clone(),
            public_url: public_url.clone(),
            anonymous: RateLimit::default(),
        });
        for prefix in task_api::PREFIXES {
            platform.on_requests("task-api", prefix, routes.clone());
        }

        let worker = Worker {
            tasks,
            placement: shared.dispatcher.store.clone(),
            public_url,
        };
        let work = move |trigger, deadline| async move { worker.handle(trigger, deadline).await };
        platform.on_messages(TASK_DISPATCH, &queue, work.clone());
        platform.on_schedule(TASK_DISPATCH, CHECK_SCHEDULE, work);
        Ok(())
    }
}
