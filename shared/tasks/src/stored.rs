//! A task's partition: the record and its logs, and what is written with them.

use aws::{AwsError, Item, Key, Query, Tried, Write};

use crate::ledger::post;
use crate::life::{Payload, Phase, TaskRecord, Transition};
use crate::pipeline::count_completion;
use crate::table::{BODY, Kind, OWED, item, put_version, shard, sortable, stamp};
use crate::{
    EntryKind, LedgerEntry, RoutingLog, Task, TaskError, TaskId, TaskVerdict, Tasks, Viewer,
};

/// The record's sort key. It sorts after the logs', which are their ids.
const RECORD: &str = "task";

impl Transition {
    /// One transaction. The first write is the task's, whose version guards the rest against a repeat.
    pub(crate) fn writes(&self) -> Result<Vec<Write>, AwsError> {
        let task = &self.task;
        let shard = shard(task.id.0);
        let record = item(&Key::new(task.id.to_string(), RECORD), task);
        let mut record =
            task.parties
                .list(record, Kind::Tasks, shard, stamp(task.created_at, task.id));
        if let Some(overdue_at) = task.overdue_at() {
            record = record
                .with(OWED.name, Kind::Tasks.partition(shard))
                .with(OWED.sort, sortable(overdue_at));
        }
        let mut writes = vec![put_version(record, task.progress.version)];
        writes.extend(self.logs.iter().map(|log| {
            let stored = item(&Key::new(task.id.to_string(), &log.id), log);
            Write::put(
                task.parties
                    .list(stored, Kind::Logs, shard, stamp(log.timestamp, &log.id)),
            )
        }));
        match task.progress.phase {
            Phase::Ended {
                verdict: TaskVerdict::Completed,
                ..
            } if self.ends => {
                writes.push(count_completion(task.parties.pipeline, task.id));
            }
            Phase::Ended { refunded: true, .. } if self.ends => {
                writes.extend(post(
                    &task.parties,
                    &[LedgerEntry::for_task(EntryKind::Refund, task)],
                )?);
            }
            _ => {}
        }
        Ok(writes)
    }
}

impl TaskRecord {
    /// The task as the API shows it. Its result is stored once, in the log that ended it.
    pub(crate) fn shown(self, logs: Vec<RoutingLog>) -> Task {
        let (completed_at, refunded, ending) = match self.progress.phase {
            Phase::Ended {
                at, refunded, log, ..
            } => (Some(at), refunded, logs.get(log as usize)),
            _ => (None, false, None),
        };
        Task {
            id: self.id,
            agent_id: self.parties.pipeline,
            payer_id: self.parties.payer,
            status: self.status(),
            agent_name: self.pipeline_name,
            role: self.dispatch.role,
            title: self.dispatch.title,
            description: self.dispatch.description,
            payment: None,
            transaction_hash: Some(self.dispatch.transaction_hash),
            amount_fnd: self.dispatch.amount_fnd,
            refunded,
            created_at: self.created_at,
            updated_at: self.progress.updated_at,
            completed_at,
            result: ending.and_then(|log| {
                serde_json::from_str::<Payload>(&log.payload.to_string())
                    .ok()?
                    .result
            }),
            logs,
        }
    }
}

impl Tasks {
    pub(crate) async fn task_record(&self, id: TaskId) -> Result<TaskRecord, TaskError> {
        self.record(&Key::new(id.to_string(), RECORD))
            .await?
            .ok_or(TaskError::NotFound)
    }

    /// A task that the viewer paid for or was asked to do, and the items of its logs, oldest first.
    pub(crate) async fn task_and_logs(
        &self,
        viewer: &Viewer,
        id: TaskId,
    ) -> Result<(TaskRecord, Vec<Item>), TaskError> {
        let attempt = |()| async move {
            let mut items = self.table.query(&Query::partition(id.to_string())).await?;
            let record = items.pop().filter(|item| item.key().sort == RECORD);
            let task: TaskRecord = record.ok_or(TaskError::NotFound)?.json(BODY)?;
            if !viewer.may_read(&task.parties) {
                return Err(TaskError::NotFound);
            }
            items.truncate(task.progress.logs as usize);
            // A query may see part of a transaction: a task that has ended, and not yet the log with its result.
            let counted = (0..task.progress.logs).map(|number| id.log(number));
            if counted.eq(items.iter().map(|item| item.key().sort)) {
                Ok(Tried::Done((task, items)))
            } else {
                Ok(Tried::Again(()))
            }
        };
        let whole = self.table.retry_races((), attempt).await?;
        whole.ok_or_else(|| TaskError::contended(id))
    }

    /// A task, with its round trip.
    pub(crate) async fn funded_task(&self, viewer: &Viewer, id: TaskId) -> Result<Task, TaskError> {
        let (task, logs) = self.task_and_logs(viewer, id).await?;
        Ok(task.shown(
            logs.iter()
                .map(|log| log.json(BODY))
                .collect::<Result<_, _>>()?,
        ))
    }
}
