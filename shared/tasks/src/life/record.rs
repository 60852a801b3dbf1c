//! A task as it is stored, and what a pipeline can answer.

use bytes::Bytes;
use effects::Time;
use serde::{Deserialize, Serialize};
use std::time::Duration;

use crate::table::Parties;
use crate::token::Credential;
use crate::{Dispatch, RefundPolicy, TaskId, TaskVerdict};

/// What came of calling a pipeline.
#[derive(Debug)]
pub(crate) enum Answer {
    /// It answered.
    Http {
        status: u16,
        retry_after: Option<Duration>,
        body: Bytes,
    },
    /// No connection was made, or it was closed unanswered, as a TCP proxy does for a dead server.
    Unreachable(String),
    /// No answer began in time. It may or may not have taken the request.
    Silent(String),
    /// It took the request, and gave no answer that can be used.
    Broken(String),
}

impl Answer {
    /// Whether nothing shows that the pipeline is there. These statuses are what a proxy says in its place: 520 to
    /// 530 are Cloudflare's.
    pub(crate) fn is_absence(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Http { status: 408 | 502..=504 | 520..=530, .. })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Phase {
    /// Funded, and not yet sent.
    #[default]
    Queued,
    /// One worker, known by `worker`, is sending it.
    Sending { worker: u64, until: Time },
    /// It waits for a retry.
    Backoff { until: Time },
    /// The pipeline has it, and will call back.
    Accepted,
    /// It is over. The log numbered `log` says how.
    Ended {
        verdict: TaskVerdict,
        code: u16,
        log: u32,
        refunded: bool,
        at: Time,
    },
}

/// A task as it is stored. Its logs are items beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskRecord {
    pub id: TaskId,
    pub parties: Parties,
    pub pipeline_name: String,
    pub dispatch: Dispatch,
    pub refund_policy: RefundPolicy,
    pub callback_token: Credential,
    pub created_at: Time,
    pub deadline: Time,
    pub progress: Progress,
}

/// The part of a task that changes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Progress {
    pub phase: Phase,
    /// Raised by every write, each of which is conditional on it.
    pub version: u32,
    /// Drawn for each write, so that a writer can recognise its own.
    pub write_id: u64,
    pub attempts: u32,
    pub logs: u32,
    /// Whether the pipeline is known to have taken the task. Doubt goes to the payer.
    pub reached: bool,
    pub sent_at: Time,
    pub updated_at: Time,
}
