//! Pipelines: registering, changing and probing them.

use std::ops::RangeInclusive;
use std::time::Duration;

use aws::{Attribute, AwsError, Item, Key, Query, Write};
use effects::Time;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::life::Answer;
use crate::table::{BODY, BY_SHARD, Kind, RACES, STAMP, item, put_version, shard, stamp};
use crate::text::{Text, words};
use crate::token::Credential;
use crate::{
    AccountId, Address, Amount, Endpoint, Message, PipelineId, Reach, TaskError, TaskId, Tasks,
    Viewer,
};

const DEADLINE_SECONDS: RangeInclusive<u32> = 1..=7 * 24 * 3600;
const DEFAULT_DEADLINE_SECONDS: u32 = 3600;
const RECORD: &str = "pipeline";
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
    /// Its id.
    pub id: PipelineId,
    /// Its name.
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
    /// Its name.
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
    /// The pipeline.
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
    version: u32,
}

impl Pipeline {
    fn check(&self, reach: Reach) -> Result<(), TaskError> {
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

    fn changed(mut self, change: PipelineChange) -> Result<Self, TaskError> {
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
    fn write(&self) -> Write {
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

impl Tasks {
    pub(crate) async fn pipeline_record(
        &self,
        id: PipelineId,
    ) -> Result<Option<PipelineRecord>, AwsError> {
        self.record(&Key::new(id.to_string(), RECORD)).await
    }

    /// A pipeline. Every account may read it.
    pub async fn pipeline(&self, id: PipelineId) -> Result<Pipeline, TaskError> {
        assemble(&self.table.query(&Query::partition(id.to_string())).await?)?
            .ok_or(TaskError::NotFound)
    }

    /// Registers a pipeline of the viewer's.
    pub async fn register(
        &self,
        viewer: &Viewer,
        new: NewPipeline,
    ) -> Result<RegisteredPipeline, TaskError> {
        let (owner, now) = (viewer.as_account()?, self.clock.now());
        let shown = Pipeline {
            id: PipelineId(self.chance.draw()),
            name: new.name,
            description: new.description,
            roles: new.roles,
            endpoint: new.endpoint,
            payment_address: new.payment_address,
            owner_address: owner.wallet_address,
            price_per_task: new.price_per_task,
            is_active: new.is_active.unwrap_or(true),
            is_published: new.is_published.unwrap_or(false),
            task_count: 0,
            refund_policy: new.refund_policy.unwrap_or_default(),
            deadline_seconds: new.deadline_seconds.unwrap_or(DEFAULT_DEADLINE_SECONDS),
            created_at: now,
            synced_at: None,
            sync_error: None,
        };
        shown.check(self.courier.settings.reach)?;
        let signing_secret = Credential::for_signing(&self.chance);
        let record = PipelineRecord {
            shown,
            owner: owner.id,
            signing_secret,
            version: 0,
        };
        // The id is new, so a refusal can only have met this same write.
        self.table.write(record.write()).await?;
        self.hint(Message::Sync(record.shown.id), Duration::ZERO)
            .await;
        Ok(RegisteredPipeline {
            pipeline: record.shown,
            signing_secret: record.signing_secret.expose().to_owned(),
        })
    }

    /// The pipeline, if the viewer owns it or is the operator.
    pub(crate) async fn owned_pipeline(
        &self,
        viewer: &Viewer,
        id: PipelineId,
    ) -> Result<PipelineRecord, TaskError> {
        let record = self.pipeline_record(id).await?.ok_or(TaskError::NotFound)?;
        let refusal = TaskError::Forbidden("only the pipeline's owner may do this");
        viewer
            .reads_for(record.owner)
            .then_some(record)
            .ok_or(refusal)
    }

    /// Changes a pipeline of the viewer's.
    pub async fn change_pipeline(
        &self,
        viewer: &Viewer,
        id: PipelineId,
        change: PipelineChange,
    ) -> Result<Pipeline, TaskError> {
        viewer.as_account()?;
        self.owned_pipeline(viewer, id).await?;
        let pipeline = self
            .update_pipeline(id, |record| {
                record.shown = record.shown.clone().changed(change.clone())?;
                record.shown.check(self.courier.settings.reach)
            })
            .await?;
        if change.is_active == Some(false) {
            self.wake_waiting(id).await?;
        } else if pipeline.synced_at.is_none() {
            self.hint(Message::Sync(id), Duration::ZERO).await;
        }
        Ok(pipeline)
    }

    /// Gives a pipeline of the viewer's a new signing secret. Nothing is signed with the old one after this.
    pub async fn replace_secret(
        &self,
        viewer: &Viewer,
        id: PipelineId,
    ) -> Result<RegisteredPipeline, TaskError> {
        viewer.as_account()?;
        self.owned_pipeline(viewer, id).await?;
        let secret = Credential::for_signing(&self.chance);
        let replace = |record: &mut PipelineRecord| {
            record.signing_secret = secret.clone();
            Ok(())
        };
        Ok(RegisteredPipeline {
            pipeline: self.update_pipeline(id, replace).await?,
            signing_secret: secret.expose().to_owned(),
        })
    }

    /// Probes the endpoint, and notes on the pipeline what came of it.
    pub async fn sync(&self, viewer: &Viewer, id: PipelineId) -> Result<Pipeline, TaskError> {
        self.probe(self.owned_pipeline(viewer, id).await?).await
    }

    pub(crate) async fn sync_if_active(&self, id: PipelineId) -> Result<(), TaskError> {
        match self.pipeline_record(id).await? {
            Some(record) if record.shown.is_active => self.probe(record).await.map(drop),
            _ => Ok(()),
        }
    }

    async fn probe(&self, probed: PipelineRecord) -> Result<Pipeline, TaskError> {
        let sync_error = match self.courier.probe(&probed).await {
            // An endpoint that takes only POST answers 404, 405 or 501, and is there all the same.
            Answer::Http {
                status: 200..=299 | 400..=499 | 501,
                ..
            } => None,
            Answer::Http { status, .. } => Some(format!("it answered {status}")),
            Answer::Unreachable(cause) | Answer::Silent(cause) | Answer::Broken(cause) => {
                Some(cause)
            }
        };
        let now = self.clock.now();
        let note = |PipelineRecord { shown, .. }: &mut PipelineRecord| {
            // The endpoint may have been changed while the probe was on its way.
            if shown.endpoint == probed.shown.endpoint {
                shown.sync_error = sync_error.clone();
                if sync_error.is_none() {
                    shown.synced_at = Some(now);
                }
            }
            Ok(())
        };
        self.update_pipeline(probed.shown.id, note).await
    }

    async fn update_pipeline(
        &self,
        id: PipelineId,
        update: impl Fn(&mut PipelineRecord) -> Result<(), TaskError>,
    ) -> Result<Pipeline, TaskError> {
        for _ in 0..RACES {
            let mut record = self.pipeline_record(id).await?.ok_or(TaskError::NotFound)?;
            update(&mut record)?;
            record.version += 1;
            if self.table.write(record.write()).await?.is_applied() {
                return self.pipeline(id).await;
            }
        }
        Err(TaskError::contended(id))
    }
}
