//! What AWS does for a function: it makes its tables and queues, and invokes it on each trigger.

mod backlog;
mod gateway;
mod lambda;
mod poller;
mod schedule;
#[cfg(test)]
mod tests;

use std::time::Duration;

use aws::{Aws, AwsError, Queue, Schema, Table};
use aws_lambda_events::sqs::SqsBatchResponse;
use axum::Router;
use effects::{Effects, Secret};
use futures::future::BoxFuture;
use serde::Serialize;
use settings::SecretSetting;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::gateway::Gateway;
pub use self::lambda::{Function, Handler, running_function};

/// Where the tables and the queues are.
#[derive(Clone, Debug)]
pub struct Backend {
    /// DynamoDB.
    pub tables: Aws,
    /// SQS.
    pub queues: Aws,
}

impl From<Aws> for Backend {
    fn from(aws: Aws) -> Self {
        Self {
            tables: aws.clone(),
            queues: aws,
        }
    }
}

/// Gathers the functions' routes and triggers. No trigger fires before [`Platform::launch`].
pub struct Platform {
    pub backend: Backend,
    pub effects: Effects,
    gateway: Gateway,
    triggers: Vec<BoxFuture<'static, ()>>,
    stopping: CancellationToken,
}

/// The triggers at work. Dropping this ends every invocation wherever it is, as a crash would.
#[derive(Debug)]
pub struct Triggers {
    tasks: JoinSet<()>,
    stopping: CancellationToken,
}

impl Platform {
    pub fn new(backend: Backend, effects: Effects) -> Self {
        let stopping = CancellationToken::new();
        Self {
            backend,
            effects,
            gateway: Gateway::default(),
            triggers: Vec::new(),
            stopping,
        }
    }

    /// The table `name`, made if need be.
    pub async fn table(&self, name: &str, schema: Schema) -> Result<Table, AwsError> {
        let table = self.backend.tables.table(name);
        table.create_if_absent(schema).await?;
        Ok(table)
    }

    /// The queue that feeds `function`, made if need be, with its dead-letter queue.
    pub async fn queue<M>(&self, function: Function) -> Result<Queue<M>, AwsError> {
        let queues = &self.backend.queues;
        let url =
            embedded::make_queue(queues, &function.queue_name(), function.visibility()).await?;
        Ok(queues.queue(&url))
    }

    /// The secret that `setting` holds.
    pub fn secret(&self, setting: &SecretSetting) -> Secret {
        self.backend.tables.secret(setting)
    }

    /// Gives the `routes` of `function` the requests for `prefix` and the paths under it. The longest prefix wins.
    pub fn on_requests(&mut self, function: &'static str, prefix: &'static str, routes: Router) {
        self.gateway.add(function, prefix, routes);
    }

    /// Invokes `handler` with batches of the messages of `queue`.
    pub fn on_messages<M: Serialize, Event: 'static>(
        &mut self,
        function: Function,
        queue: &Queue<M>,
        handler: impl Handler<Event, Answer = SqsBatchResponse>,
    ) {
        let poller = poller::Poller::new(
            &self.backend.queues,
            queue.url(),
            function,
            self.effects.clock,
        );
        self.triggers
            .push(Box::pin(poller.run(handler, self.stopping.clone())));
    }

    /// Invokes `handler` with a scheduled event at launch, and then once in each `interval`.
    pub fn on_schedule<Event: 'static>(
        &mut self,
        function: Function,
        interval: Duration,
        handler: impl Handler<Event>,
    ) {
        let firing = schedule::run(
            function,
            interval,
            handler,
            self.effects.clock,
            self.stopping.clone(),
        );
        self.triggers.push(Box::pin(firing));
    }

    /// Starts the triggers, and gives all routes as one.
    pub fn launch(self) -> (Router, Triggers) {
        let tasks = self.triggers.into_iter().collect();
        (
            self.gateway.into_router(),
            Triggers {
                tasks,
                stopping: self.stopping,
            },
        )
    }
}

impl Triggers {
    /// Starts no more invocations, and waits for those under way.
    pub async fn finish(mut self) {
        self.stopping.cancel();
        while self.tasks.join_next().await.is_some() {}
    }
}
