//! A pipeline: what makes a valid one, and how it is stored.

use std::ops::RangeInclusive;

use aws::{Attribute, AwsError, Item, Key, Write};
use effects::Time;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::table::{BODY, BY_SHARD, Kind, STAMP, item, put_version, shard, stamp};
use crate::text::{Text, words};
use crate::token::Credential;
use crate::{AccountId, Address, Amount, Endpoint, PipelineId, Reach, TaskError, TaskId};

const DEADLINE_SECONDS: RangeInclusive<u32> = 1..=7 * 24 * 3600;
pub(crate) const RECORD: &str = "pipeline";
const COMPLETED: &str = "completed";

words! {
    /// A part that a pipeline can play.
    #[schema(as = PipelineRole)]
    pub enum Role {
        /// Watches and reports.
        Observer,
        /// Designs.
        Architect,
        /// Checks.
        Auditor,
        /// Plans.
        Planner,
    }
}

words! {
    /// What a payer gets back when a task that the pipeline received fails.
    #[derive(Default)]
    pub enum RefundPolicy {
        /// The whole amount, as credit on the balance.
        #[default]
        Full,
        /// Nothing.
        None,
    }
}

/// An HTTP endpoint that does tasks for a price.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pipeline {
    pub id: PipelineId,
    pub name: String,
    /// What it does.
    pub description: String,
    /// The roles that it takes tasks for.
    pub roles: Vec<Role>,
    /// Where tasks are sent.
    pub endpoint: Endpoint,
    /// Where payers pay. It never changes.
    pub payment_address: Address,
    /// The wallet of the account that registered it.
    pub owner_address: Address,
    /// The least that a task must be funded with.
    pub price_per_task: Amount,
    /// Whether it takes new tasks.
    pub is_active: bool,
    /// Whether anyone may see its terms and pay it by x402, without an account.
    #[serde(default)]
    pub is_published: bool,
    /// How many tasks it has completed.
    pub task_count: u64,
    /// What a failed task is refunded.
    pub refund_policy: RefundPolicy,
    /// How long after its funding an unfinished task fails.
    pub deadline_seconds: u32,
    /// When it was registered. Earlier payments do not count.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    /// When its endpoint last answered a probe, or null if it never has.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub synced_at: Option<Time>,
    /// Why the last probe failed, if it did.
    pub sync_error: Option<String>,
}

/// A pipeline to register.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPipeline {
    pub name: String,
    /// What it does.
    #[serde(default)]
    pub description: String,
    /// The roles that it takes tasks for.
    pub roles: Vec<Role>,
    /// Where tasks are sent: https, at a public address.
    pub endpoint: Endpoint,
    /// Where payers pay.
    pub payment_address: Address,
    /// The least that a task must be funded with.
    pub price_per_task: Amount,
    /// Whether it takes tasks at once. The default is true.
    pub is_active: Option<bool>,
    /// Whether anyone may pay it by x402, without an account. The default is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_published: Option<bool>,
    /// What a failed task is refunded. The default is `full`.
    pub refund_policy: Option<RefundPolicy>,
    /// How long a task may take: from 1 second to 7 days. The default is an hour.
    pub deadline_seconds: Option<u32>,
}

/// What to change about a pipeline. Funded tasks keep the policy and the deadline that they had.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PipelineChange {
    /// A new name.
    pub name: Option<String>,
    /// A new description.
    pub description: Option<String>,
    /// New roles.
    pub roles: Option<Vec<Role>>,
    /// A new endpoint, which retries of funded tasks use too.
    pub endpoint: Option<Endpoint>,
    /// Refused unless it is the present one: a payment on its way would be lost.
    pub payment_address: Option<Address>,
    /// A new price.
    pub price_per_task: Option<Amount>,
    /// Whether it is sent tasks. Deactivating it refunds those that wait.
    pub is_active: Option<bool>,
    /// Whether anyone may pay it by x402, without an account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_published: Option<bool>,
    /// A new policy.
    pub refund_policy: Option<RefundPolicy>,
    /// A new deadline.
    pub deadline_seconds: Option<u32>,
}

/// A pipeline, and the one showing of its secret.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegisteredPipeline {
    pub pipeline: Pipeline,
    /// The key of the signature on our requests.
    pub signing_secret: String,
}

/// A pipeline as it is stored. Its `taskCount` is in counters beside it, which completions share.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PipelineRecord {
    pub shown: Pipeline,
    pub owner: AccountId,
    pub signing_secret: Credential,
    pub version: u32,
}

impl Pipeline {
    pub(crate) fn check(&self, reach: Reach) -> Result<(), TaskError> {
        Text::Line.check("name", &self.name)?;
        Text::Paragraphs.check("description", &self.description)?;
        reach
            .check(&self.endpoint)
            .map_err(|fault| TaskError::invalid("endpoint", fault))?;
        let faults = [
            (
                self.roles.is_empty() || !self.roles.iter().all_unique(),
                "roles",
                "needs one or more different roles",
            ),
            (
                self.payment_address == Address::ZERO,
                "paymentAddress",
                "the zero address is nobody's wallet",
            ),
            (
                self.price_per_task == Amount::ZERO,
                "pricePerTask",
                "must be more than 0",
            ),
            (
                !DEADLINE_SECONDS.contains(&self.deadline_seconds),
                "deadlineSeconds",
                "must be from 1 to 604800",
            ),
        ];
        let first = faults.into_iter().find(|(wrong, ..)| *wrong);
        first.map_or(Ok(()), |(_, field, fault)| {
            Err(TaskError::invalid(field, fault))
        })
    }

    pub(crate) fn changed(mut self, change: PipelineChange) -> Result<Self, TaskError> {
        if change
            .payment_address
            .is_some_and(|address| address != self.payment_address)
        {
            return Err(TaskError::invalid(
                "paymentAddress",
                "never changes: register another pipeline",
            ));
        }
        if change
            .endpoint
            .as_ref()
            .is_some_and(|new| *new != self.endpoint)
        {
            self.synced_at = None;
            self.sync_error = None;
        }
        Ok(Self {
            name: change.name.unwrap_or(self.name),
            description: change.description.unwrap_or(self.description),
            roles: change.roles.unwrap_or(self.roles),
            endpoint: change.endpoint.unwrap_or(self.endpoint),
            price_per_task: change.price_per_task.unwrap_or(self.price_per_task),
            is_active: change.is_active.unwrap_or(self.is_active),
            is_published: change.is_published.unwrap_or(self.is_published),
            refund_policy: change.refund_policy.unwrap_or(self.refund_policy),
            deadline_seconds: change.deadline_seconds.unwrap_or(self.deadline_seconds),
            ..self
        })
    }
}

impl PipelineRecord {
    pub(crate) fn write(&self) -> Write {
        let Pipeline { id, created_at, .. } = self.shown;
        // Release 0.1.0 cannot read a null here, so "never" is stored as the time of the registration.
        let mut stored = self.clone();
        stored.shown.synced_at.get_or_insert(created_at);
        let listed = item(&Key::new(id.to_string(), RECORD), &stored)
            .with(BY_SHARD.name, Kind::Pipelines.partition(shard(id.0)))
            .with(STAMP, stamp(created_at, id));
        put_version(listed, self.version)
    }
}

/// Raises `pipeline`'s `taskCount` for `task`.
pub(crate) fn count_completion(pipeline: PipelineId, task: TaskId) -> Write {
    let counter = Key::new(pipeline.to_string(), format!("count#{}", shard(task.0)));
    Write::update(&counter, format!("ADD {COMPLETED} :one")).value(":one", Attribute::number(1))
}

/// The pipeline whose partition holds `items`.
pub(crate) fn assemble(items: &[Item]) -> Result<Option<Pipeline>, AwsError> {
    let Some(record) = items.iter().find(|item| item.key().sort == RECORD) else {
        return Ok(None);
    };
    let task_count = items
        .iter()
        .filter_map(|item| item.number::<u64>(COMPLETED))
        .sum();
    let stored = record.json::<PipelineRecord>(BODY)?.shown;
    let synced_at = stored.synced_at.filter(|&at| at != stored.created_at);
    Ok(Some(Pipeline {
        task_count,
        synced_at,
        ..stored
    }))
}
