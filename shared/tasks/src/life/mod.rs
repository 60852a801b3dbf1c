//! The life of a task, without I/O: each event turns the stored record into a [`Transition`].
//!
//! ```text
//! Queued ─▶ Sending ─▶ Accepted ─▶ Ended      a callback or the deadline ends it from any phase
//!             ▲ ▼
//!           Backoff
//! ```

mod record;
#[cfg(test)]
mod tests;
mod transition;

use std::time::Duration;

use effects::Time;

pub(crate) use self::record::{Answer, Phase, Progress, TaskRecord};
pub(crate) use self::transition::{Payload, Transition};
use crate::table::QUEUE_GRACE;
use crate::{Report, Status, TaskVerdict};

const MAX_ATTEMPTS: u32 = 8;
/// Doubles with each attempt, so that the last comes about two minutes after the first.
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// How long an attempt has the task to itself: longer than a pipeline may take to answer.
const SENDING_LEASE: Duration = Duration::from_secs(45);
/// Past this many logs, a pipeline that keeps calling back is no longer logged.
const MAX_LOGS: u32 = 32;

impl TaskRecord {
    pub(crate) fn status(&self) -> Status {
        match self.progress.phase {
            Phase::Backoff { .. } => Status::Pending,
            Phase::Queued | Phase::Sending { .. } | Phase::Accepted => Status::Running,
            Phase::Ended {
                verdict: TaskVerdict::Completed,
                ..
            } => Status::Completed,
            Phase::Ended {
                verdict: TaskVerdict::Failed,
                ..
            } => Status::Failed,
        }
    }

    pub(crate) fn is_sent_by(&self, worker: u64) -> bool {
        matches!(self.progress.phase, Phase::Sending { worker: holder, .. } if holder == worker)
    }

    /// When the scheduled check should step in, if nothing else has moved the task by then.
    pub(crate) fn overdue_at(&self) -> Option<Time> {
        match self.progress.phase {
            Phase::Queued => Some(self.deadline.min(self.created_at + QUEUE_GRACE)),
            Phase::Backoff { until } => Some(self.deadline.min(until + QUEUE_GRACE)),
            Phase::Sending { until, .. } => Some(until),
            Phase::Accepted => Some(self.deadline),
            Phase::Ended { .. } => None,
        }
    }

    /// A new task, with the log of its first attempt.
    pub(crate) fn funded(self) -> Transition {
        let now = self.created_at;
        Transition::first(self, now).next_attempt()
    }

    /// Whatever has fallen due: an attempt by `worker`, or the end.
    pub(crate) fn woken(&self, worker: u64, now: Time) -> Option<Transition> {
        let change = Transition::after(self, now);
        let sending = Phase::Sending {
            worker,
            until: now + SENDING_LEASE,
        };
        let give_up = |change: Transition, cause| {
            change.end(
                TaskVerdict::Failed,
                if self.progress.reached { 500 } else { 503 },
                Payload::error(cause),
            )
        };
        Some(match self.progress.phase {
            Phase::Ended { .. } => return None,
            // The answer that may be on its way counts, even if the deadline passes meanwhile.
            Phase::Sending { until, .. } if now < until => return None,
            _ if now >= self.deadline => give_up(change, "the task passed its deadline"),
            Phase::Accepted => return None,
            Phase::Backoff { until } if now < until => return None,
            Phase::Queued => change.enter(sending),
            _ if self.progress.attempts >= MAX_ATTEMPTS => {
                give_up(change, "the last attempt was cut short")
            }
            Phase::Backoff { .. } | Phase::Sending { .. } => change.next_attempt().enter(sending),
        })
    }

    /// The pipeline's answer to the attempt by `worker`.
    pub(crate) fn answered(&self, worker: u64, answer: &Answer, now: Time) -> Option<Transition> {
        let (code, payload) = Payload::of_answer(answer);
        let change = Transition::after(self, now);
        if matches!(self.progress.phase, Phase::Ended { .. }) {
            return self.only_logged(code, payload, now);
        }
        Some(match (code, answer) {
            (200, _) => change.reached().end(TaskVerdict::Completed, code, payload),
            (202, _) => change
                .reached()
                .inbound(code, payload)
                .enter(Phase::Accepted),
            // Another worker has taken over, and its attempt may yet succeed.
            _ if !self.is_sent_by(worker) => return self.only_logged(code, payload, now),
            (429 | 503, Answer::Http { retry_after, .. }) => {
                self.retry(change, code, payload, *retry_after, now)
            }
            (503, _) => self.retry(change, code, payload, None, now),
            (_, Answer::Silent(_)) => change.end(TaskVerdict::Failed, code, payload),
            _ => change.reached().end(TaskVerdict::Failed, code, payload),
        })
    }

    /// What falls due while the pipeline is not active. Nothing more is sent, and a task that it has may still end.
    pub(crate) fn withdrawn(&self, worker: u64, now: Time) -> Option<Transition> {
        match self.progress.phase {
            Phase::Accepted | Phase::Ended { .. } => self.woken(worker, now),
            Phase::Sending { until, .. } if now < until => None,
            Phase::Queued | Phase::Sending { .. } | Phase::Backoff { .. } => {
                let cause = Payload::error("the pipeline's owner has deactivated it");
                Some(Transition::after(self, now).end(TaskVerdict::Failed, 503, cause))
            }
        }
    }

    fn retry(
        &self,
        change: Transition,
        code: u16,
        payload: Payload,
        asked: Option<Duration>,
        now: Time,
    ) -> Transition {
        let backoff = FIRST_BACKOFF * 2u32.pow(self.progress.attempts - 1);
        let until = now + backoff.max(asked.unwrap_or_default());
        if self.progress.attempts < MAX_ATTEMPTS && until < self.deadline {
            change
                .inbound(code, payload)
                .enter(Phase::Backoff { until })
        } else {
            change.end(TaskVerdict::Failed, code, payload)
        }
    }

    /// The pipeline's callback. The first result wins.
    pub(crate) fn reported(&self, report: &Report, now: Time) -> Option<Transition> {
        let (code, payload) = Payload::of_report(report);
        match self.progress.phase {
            Phase::Ended { .. } => self.only_logged(code, payload, now),
            _ => Some(
                Transition::after(self, now)
                    .reached()
                    .end(report.status, code, payload),
            ),
        }
    }

    fn only_logged(&self, code: u16, payload: Payload, now: Time) -> Option<Transition> {
        (self.progress.logs < MAX_LOGS)
            .then(|| Transition::after(self, now).inbound(code, payload.late()))
    }
}
