//! Moving a funded task on: pushing it, taking its result, and picking up what a crash left behind.

use std::time::Duration;

use aws::{AwsError, Consistency, Item, Query, Tried};
use effects::Time;
use futures::future::try_join_all;
use itertools::iproduct;
use serde::{Deserialize, Serialize};
use settings::Unit;
use utoipa::ToSchema;

use crate::life::{Phase, TaskRecord, Transition};
use crate::table::{BODY, Kind, OWED, SHARDS, sortable};
use crate::token::{digest, has_digest};
use crate::x402::task_of;
use crate::{
    Dispatch, Listing, Message, PipelineId, Report, Status, TaskError, TaskId, Tasks, Viewer,
};

/// How many overdue tasks of each shard one check queues. The next check takes the rest.
const MAX_OVERDUE: usize = 500;
/// Among how many of its newest tasks a deactivated pipeline's waiting ones are looked for.
const MAX_WITHDRAWN: usize = 1000;
/// The longest delay of SQS. A deadline further off is left to the scheduled check.
const MAX_DELAY: Duration = Duration::from_mins(15);

/// The answer to a callback.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResultReceipt {
    pub task_id: TaskId,
    /// How it ended, by this result or by an earlier one.
    pub status: Status,
}

/// The body of our POST.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Push<'a> {
    task_id: TaskId,
    #[serde(flatten)]
    dispatch: &'a Dispatch,
    deadline: Time,
    callback_url: String,
    callback_token: &'a str,
}

impl Tasks {
    /// Acts on `message`. Pipelines are told to call back under `public_url`.
    pub async fn handle(&self, message: Message, public_url: &str) -> Result<(), TaskError> {
        let handled = match message {
            Message::Advance(task) => self.advance(task, public_url).await,
            Message::Sync(pipeline) => self.sync_if_active(pipeline).await,
        };
        // After a restore, the queue may name what the table no longer has.
        handled.or_else(|error| {
            if matches!(error, TaskError::NotFound) {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    async fn advance(&self, id: TaskId, public_url: &str) -> Result<(), TaskError> {
        let worker = self.chance.draw();
        let read = match self.task_record(id).await {
            Err(TaskError::NotFound) => return self.confirm(id).await,
            read => read?,
        };
        let pipeline = self.pipeline_record(read.parties.pipeline).await?;
        let pipeline = pipeline.ok_or(TaskError::NotFound)?;
        let event = if pipeline.shown.is_active {
            TaskRecord::woken
        } else {
            TaskRecord::withdrawn
        };
        let mut task = self
            .apply(read, |task, now| event(task, worker, now))
            .await?;
        if task.is_sent_by(worker) {
            let push = Push {
                task_id: id,
                dispatch: &task.dispatch,
                deadline: task.deadline,
                callback_url: format!("{}/v1/tasks/{id}/result", public_url.trim_end_matches('/')),
                callback_token: task.callback_token.expose(),
            };
            let body = serde_json::to_string(&push)
                .expect("a push has string keys and no failing serialiser");
            let answer = self.courier.push(&pipeline, id, body).await;
            task = self
                .apply(task, |task, now| task.answered(worker, &answer, now))
                .await?;
            if answer.is_absence() {
                self.hint(Message::Sync(task.parties.pipeline), Duration::ZERO)
                    .await;
            }
        }
        let now = self.clock.now();
        match task.progress.phase {
            Phase::Backoff { until } => self.hint(Message::Advance(id), until.since(now)).await,
            Phase::Accepted if task.deadline < now + MAX_DELAY => {
                self.hint(Message::Advance(id), task.deadline.since(now))
                    .await;
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks that `token` is the task's own. An unknown task is refused as a wrong token is.
    async fn task_of_token(&self, id: TaskId, token: &str) -> Result<TaskRecord, TaskError> {
        match self.task_record(id).await {
            Ok(task) if has_digest(token, &digest(task.callback_token.expose())) => Ok(task),
            Ok(_) | Err(TaskError::NotFound) => Err(TaskError::Unauthorized),
            Err(error) => Err(error),
        }
    }

    /// Ends a task with its pipeline's `report`, or only logs that if the task has ended.
    pub async fn report(
        &self,
        id: TaskId,
        token: &str,
        report: &Report,
    ) -> Result<ResultReceipt, TaskError> {
        let task = self.task_of_token(id, token).await?;
        let task = self
            .apply(task, |task, now| task.reported(report, now))
            .await?;
        Ok(ResultReceipt {
            task_id: id,
            status: task.status(),
        })
    }

    /// Queues each task and payment that is overdue: its message was lost, its worker died, or its deadline has passed.
    pub async fn requeue_overdue(&self) -> Result<usize, AwsError> {
        let now = sortable(self.clock.now());
        let overdue = |(kind, shard): (Kind, u8)| {
            Query::index(OWED, kind.partition(shard))
                .between("0", &now)
                .limit(MAX_OVERDUE)
        };
        let queries: Vec<_> = iproduct!([Kind::Tasks, Kind::Payments], 0..SHARDS)
            .map(overdue)
            .collect();
        let found = try_join_all(queries.iter().map(|query| self.table.query(query))).await?;
        let ids = found
            .iter()
            .flatten()
            .filter_map(|item| task_of(&item.key()));
        let messages: Vec<_> = ids
            .map(|id| (Message::Advance(id), Duration::ZERO))
            .collect();
        let count = messages.len();
        self.queue.send_all(messages).await?;
        self.metrics
            .record("TasksRequeued", Unit::Count, count as u64);
        Ok(count)
    }

    /// Queues the tasks that wait to be sent to `pipeline` again, so that they are refunded now. One that is missed is
    /// refunded when its retry falls due.
    pub(crate) async fn wake_waiting(&self, pipeline: PipelineId) -> Result<(), TaskError> {
        let listing = Listing {
            pipeline_id: Some(pipeline),
            ..Listing::default()
        };
        let keys = self
            .newest(&Viewer::Operator, Kind::Tasks, &listing, MAX_WITHDRAWN)
            .await?;
        let keys: Vec<_> = keys.iter().map(Item::key).collect();
        let mut messages = Vec::new();
        for item in self
            .table
            .get_many(keys, Consistency::Strong)
            .await?
            .values()
        {
            let task: TaskRecord = item.json(BODY)?;
            if task.status() == Status::Pending {
                messages.push((Message::Advance(task.id), Duration::ZERO));
            }
        }
        Ok(self.queue.send_all(messages).await?)
    }

    /// Queues `message` if it can. The scheduled check makes up for one that is lost.
    pub(crate) async fn hint(&self, message: Message, delay: Duration) {
        if let Err(error) = self.queue.send(message, delay).await {
            tracing::warn!("tasks: {message:?} is left to the scheduled check: {error}");
        }
    }

    /// Writes what `event` makes of `task`, from a fresh read if another writer was first. Gives the result.
    async fn apply(
        &self,
        task: TaskRecord,
        event: impl Fn(&TaskRecord, Time) -> Option<Transition>,
    ) -> Result<TaskRecord, TaskError> {
        let id = task.id;
        let attempt = async |reread: Option<TaskRecord>| {
            let task = reread.as_ref().unwrap_or(&task);
            let Some(mut change) = event(task, self.clock.now()) else {
                return Ok::<_, TaskError>(Tried::Done(task.clone()));
            };
            change.task.progress.write_id = self.chance.draw();
            if !self.table.transact(change.writes()?).await?.is_applied() {
                let stored = self.task_record(id).await?;
                // The SDK repeats a write whose reply was lost, and the repeat is refused.
                if stored.progress.write_id != change.task.progress.write_id {
                    return Ok(Tried::Again(Some(stored)));
                }
            }
            if change.ends {
                let status = change.task.status();
                self.metrics.count(if status == Status::Completed {
                    "TasksCompleted"
                } else {
                    "TasksFailed"
                });
                tracing::info!(task_id = %task.id, "tasks: {} {status}", task.id);
            }
            Ok(Tried::Done(change.task))
        };
        let applied = self.table.retry_races(None, attempt).await?;
        applied.ok_or_else(|| TaskError::contended(id))
    }
}
