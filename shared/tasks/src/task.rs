//! Tasks and routing logs, as the API shows them.

use std::fmt;

use effects::Time;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::text::words;
use crate::token::redact;
use crate::{AccountId, Amount, PipelineId, Role, TaskId, TransactionHash};

words! {
    /// Where a task stands.
    #[schema(as = TaskStatus)]
    pub enum Status {
        /// It waits for its x402 payment, or for a retry.
        Pending,
        /// It is on its way to the pipeline, or the pipeline is at work.
        Running,
        /// It has a result.
        Completed,
        /// It has ended without one.
        Failed,
    }
}

words! {
    /// How far an x402 payment has come.
    pub enum PaymentState {
        /// It is not known to be on the chain yet.
        Settling,
        /// It waits for its confirmations.
        Confirming,
        /// It has funded its task.
        Funded,
        /// It was never settled, and now cannot be.
        Unpaid,
        /// It was settled, and went to the wallet's balance without funding this task.
        Credited,
    }
}

words! {
    /// Which way a logged message went.
    pub enum Direction {
        /// To the pipeline.
        Outbound,
        /// From the pipeline, or in place of its answer.
        Inbound,
    }
}

words! {
    /// How a pipeline ends a task.
    pub enum TaskVerdict {
        /// It did the work.
        Completed,
        /// It could not.
        Failed,
    }
}

/// Any JSON, kept as text so that no number in it is rounded.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = AnyJson, value_type = Value)]
pub struct Json(Box<RawValue>);

impl Json {
    /// `value` as it may be logged: on one line, and without credentials.
    pub(crate) fn for_log(value: &impl Serialize) -> Self {
        let text = serde_json::to_string(value)
            .expect("payloads have string keys and no failing serialiser");
        // Inside a JSON string these are escaped, so any that are left are white space.
        let line = redact(&text).replace(['\n', '\r', '\t'], " ");
        Self(RawValue::from_string(line).expect("redacting changes only the inside of strings"))
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a task asks for, and the transfer that paid for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Dispatch {
    /// The pipeline that is to do it.
    pub pipeline_id: PipelineId,
    /// One of the pipeline's roles.
    pub role: Role,
    /// One line.
    pub title: String,
    /// What is wanted.
    #[serde(default)]
    pub description: String,
    /// What to take from the balance: at least the pipeline's price.
    pub amount_fnd: Amount,
    /// A payment to the pipeline. Later tasks may cite it again while the balance lasts.
    pub transaction_hash: TransactionHash,
}

/// What a pipeline sends to a task's callback URL.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = TaskReport)]
pub struct Report {
    /// How the task ended.
    pub status: TaskVerdict,
    /// The result, or why there is none.
    #[schema(value_type = Json, required = false)]
    pub result: Option<Json>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    /// The pipeline's id.
    pub agent_id: PipelineId,
    /// The pipeline's name when the task was funded.
    pub agent_name: String,
    /// Who paid.
    pub payer_id: AccountId,
    /// The role that was asked for.
    pub role: Role,
    /// One line.
    pub title: String,
    /// What is wanted.
    pub description: String,
    /// Where it stands.
    pub status: Status,
    /// Its x402 payment, for as long as that has not funded it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment: Option<PaymentState>,
    /// The transfer that paid for it. It is null only while an x402 payment is not settled.
    pub transaction_hash: Option<TransactionHash>,
    /// What it was funded with.
    pub amount_fnd: Amount,
    /// Whether that went back to the balance.
    pub refunded: bool,
    /// When it was funded.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    /// When it last changed.
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Time,
    /// When it ended, once it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub completed_at: Option<Time>,
    /// What the pipeline ended it with, or null.
    #[schema(value_type = Json)]
    pub result: Option<Json>,
    /// Its round trip, oldest first.
    pub logs: Vec<RoutingLog>,
}

/// One message to or from a pipeline.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoutingLog {
    /// Its id. A task's logs sort by it.
    pub id: String,
    pub task_id: TaskId,
    /// Which way it went.
    pub direction: Direction,
    /// An object: the dispatch parameters, or what came back.
    pub payload: Json,
    /// 200 completed, 202 accepted, 400 bad parameters, 429 rate limit, 500 failed, 503 not reached.
    pub status_code: u16,
    /// When it was logged.
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Time,
    /// Milliseconds since the task was last sent; 0 when outbound.
    pub duration: u64,
}

impl RoutingLog {
    /// What happened, in words.
    pub fn meaning(&self) -> &'static str {
        match (self.direction, self.status_code) {
            (Direction::Outbound, _) => "Sent to the pipeline",
            (_, 200) => "Completed",
            (_, 202) => "Accepted",
            (_, 400) => "Parameters refused",
            (_, 429) => "Rate limited",
            (_, 503) => "Not reached",
            _ => "Failed",
        }
    }

    /// Its line in a JSON Lines export, with the line end.
    pub fn line(&self) -> String {
        serde_json::to_string(self).expect("logs have string keys and no failing serialiser") + "\n"
    }
}
