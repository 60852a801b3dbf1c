//! Registering, changing and probing pipelines.

use aws::{AwsError, Key, Query};
use std::time::Duration;

use crate::life::Answer;
use crate::pipeline::{
    NewPipeline, Pipeline, PipelineChange, PipelineRecord, RECORD, RegisteredPipeline, assemble,
};
use crate::token::Credential;
use crate::{Message, PipelineId, TaskError, Tasks, Viewer};

const DEFAULT_DEADLINE_SECONDS: u32 = 3600;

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
        let owner = viewer.as_account()?;
        let now = self.clock.now();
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
        let attempt = |()| async {
            let mut record = self.pipeline_record(id).await?.ok_or(TaskError::NotFound)?;
            update(&mut record)?;
            record.version += 1;
            Ok::<_, TaskError>(self.table.write(record.write()).await?.done_with(()))
        };
        let written = self.table.retry_races((), attempt).await?;
        written.ok_or_else(|| TaskError::contended(id))?;
        self.pipeline(id).await
    }
}
