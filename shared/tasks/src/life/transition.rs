//! One step in a task's life, and what its logs say.

use effects::Time;
use serde::{Deserialize, Serialize};

use super::{Answer, Phase, TaskRecord};
use crate::token::redact;
use crate::{Direction, Dispatch, Json, RefundPolicy, Report, RoutingLog, TaskVerdict};

/// How much is logged of an answer that is not the task's result.
const EXCERPT_BYTES: usize = 2048;

/// What an inbound log says.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Payload {
    /// The status that the pipeline really answered with.
    #[serde(skip_serializing_if = "Option::is_none")]
    http_status: Option<u16>,
    /// The status in its callback.
    #[serde(skip_serializing_if = "Option::is_none")]
    callback: Option<TaskVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// It came after something else had settled the matter.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    late: bool,
}

/// Redacts before it cuts, since half a token would not be recognised.
fn excerpt(text: &str) -> Option<String> {
    let mut text = redact(text.trim());
    text.truncate(text.floor_char_boundary(EXCERPT_BYTES));
    Some(text).filter(|text| !text.is_empty())
}

impl Payload {
    pub(super) fn error(cause: impl Into<String>) -> Self {
        Self {
            error: Some(cause.into()),
            ..Self::default()
        }
    }

    /// The status code to log `answer` under, and the payload.
    pub(super) fn of_answer(answer: &Answer) -> (u16, Self) {
        let (status, body) = match answer {
            Answer::Unreachable(cause) => {
                return (
                    503,
                    Self::error(format!("the pipeline cannot be reached: {cause}")),
                );
            }
            Answer::Silent(cause) | Answer::Broken(cause) => {
                return (500, Self::error(format!("the pipeline failed: {cause}")));
            }
            Answer::Http { status, body, .. } => (
                *status,
                body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body),
            ),
        };
        let bare = Self {
            http_status: Some(status),
            ..Self::default()
        };
        let quoted = Self {
            http_status: Some(status),
            excerpt: excerpt(&String::from_utf8_lossy(body)),
            ..Self::default()
        };
        let faulted = |quoted, fault: String| {
            (
                500,
                Self {
                    error: Some(fault),
                    ..quoted
                },
            )
        };
        match status {
            200 if body.trim_ascii().is_empty() => (200, bare),
            200 => match serde_json::from_slice(body) {
                Ok(result) => (200, Self { result, ..bare }),
                Err(error) => faulted(
                    quoted,
                    format!("the pipeline's answer is not JSON: {error}"),
                ),
            },
            _ if answer.is_absence() => (503, quoted),
            202 | 400 | 429 | 500 => (status, quoted),
            300..400 => faulted(
                quoted,
                "the pipeline redirected, and redirects are not followed".into(),
            ),
            _ => faulted(
                quoted,
                format!("the pipeline answered {status}, and not 200 or 202"),
            ),
        }
    }

    /// The status code to log `report` under, and the payload.
    pub(super) fn of_report(report: &Report) -> (u16, Self) {
        let code = if report.status == TaskVerdict::Completed {
            200
        } else {
            500
        };
        (
            code,
            Self {
                callback: Some(report.status),
                result: report.result.clone(),
                ..Self::default()
            },
        )
    }

    pub(super) fn late(self) -> Self {
        let excerpt = self
            .result
            .map_or(self.excerpt, |result| excerpt(&result.to_string()));
        Self {
            late: true,
            result: None,
            excerpt,
            ..self
        }
    }
}

/// A task's next record, and all that must be written with it or not at all.
#[derive(Debug)]
pub(crate) struct Transition {
    pub task: TaskRecord,
    pub logs: Vec<RoutingLog>,
    /// Whether this is the change that ends the task, and so carries its refund or its count.
    pub ends: bool,
}

impl Transition {
    pub(super) fn first(mut task: TaskRecord, now: Time) -> Self {
        task.progress.updated_at = now;
        Self {
            task,
            logs: Vec::new(),
            ends: false,
        }
    }

    pub(super) fn after(task: &TaskRecord, now: Time) -> Self {
        // Another function's clock may be a little ahead, and logs must stay in order.
        let mut change = Self::first(task.clone(), now.max(task.progress.updated_at));
        change.task.progress.version += 1;
        change
    }

    pub(super) fn enter(mut self, phase: Phase) -> Self {
        self.task.progress.phase = phase;
        self
    }

    pub(super) fn reached(mut self) -> Self {
        self.task.progress.reached = true;
        self
    }

    pub(super) fn next_attempt(mut self) -> Self {
        #[derive(Serialize)]
        struct Outbound<'a> {
            #[serde(flatten)]
            dispatch: &'a Dispatch,
            attempt: u32,
        }
        let progress = &mut self.task.progress;
        progress.attempts += 1;
        progress.sent_at = progress.updated_at;
        let payload = Json::for_log(&Outbound {
            dispatch: &self.task.dispatch,
            attempt: progress.attempts,
        });
        self.log(Direction::Outbound, 202, payload)
    }

    pub(super) fn inbound(self, code: u16, payload: Payload) -> Self {
        self.log(Direction::Inbound, code, Json::for_log(&payload))
    }

    pub(super) fn end(self, verdict: TaskVerdict, code: u16, payload: Payload) -> Self {
        let TaskRecord {
            progress,
            refund_policy,
            ..
        } = self.task;
        let refunded = verdict == TaskVerdict::Failed
            && (refund_policy == RefundPolicy::Full || !progress.reached);
        let ended = Phase::Ended {
            verdict,
            code,
            log: progress.logs,
            refunded,
            at: progress.updated_at,
        };
        Self {
            ends: true,
            ..self.inbound(code, payload).enter(ended)
        }
    }

    fn log(mut self, direction: Direction, status_code: u16, payload: Json) -> Self {
        let progress = &mut self.task.progress;
        self.logs.push(RoutingLog {
            id: self.task.id.log(progress.logs),
            task_id: self.task.id,
            direction,
            payload,
            status_code,
            timestamp: progress.updated_at,
            duration: progress.updated_at.since(progress.sent_at).as_millis() as u64,
        });
        progress.logs += 1;
        self
    }
}
