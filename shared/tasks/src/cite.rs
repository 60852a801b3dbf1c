//! An account pays for a task by citing the hash of a transfer that it has made.

use aws::{Key, Write};
use effects::Time;
use serde::{Deserialize, Serialize};

use crate::chain::Transfer;
use crate::credit::Mark;
use crate::fund::{Funded, Funding};
use crate::order::Draft;
use crate::table::item;
use crate::text::Text;
use crate::token::digest;
use crate::{Account, Dispatch, Order, Task, TaskError, TaskId, Tasks, Viewer};

pub(crate) const KEY_HEADER: &str = "Idempotency-Key";

/// What an idempotency key was first used for. It is kept for ever.
#[derive(Serialize, Deserialize)]
struct KeyUse {
    task: TaskId,
    digest: String,
}

impl Tasks {
    /// Funds a task and queues it. With the same `idempotency_key`, gives the same task again.
    pub async fn submit(
        &self,
        viewer: &Viewer,
        dispatch: Dispatch,
        idempotency_key: Option<&str>,
    ) -> Result<Task, TaskError> {
        let payer = viewer.as_account()?;
        let id = TaskId(self.chance.draw());
        let key = idempotency_key
            .map(|key| key_use(payer, key, id, &dispatch))
            .transpose()?;
        let (earlier, pipeline) = futures::join!(
            self.replay(viewer, &key),
            self.pipeline_record(dispatch.pipeline_id)
        );
        // A replay is answered even if the pipeline has since changed its price or closed.
        if let Some(task) = earlier? {
            return Ok(task);
        }
        let pipeline = pipeline?.ok_or_else(TaskError::unknown_pipeline)?;
        let hash = dispatch.transaction_hash;
        let draft = Draft::new(id, payer.id, &pipeline, dispatch.into())?;
        let mut funding = Funding {
            change: draft.funded(hash, self.clock.now(), &self.chance),
            terms: self.chain.terms(payer.wallet_address, &pipeline.shown),
            transfers: Vec::new(),
            guard: key
                .as_ref()
                .map(|(key, used)| Write::put(item(key, used)).only_if_absent()),
        };
        let marks = self.marks(&funding.terms, hash).await?;
        funding.transfers = self
            .cited(&funding, &marks, pipeline.shown.created_at)
            .await?;
        match self.fund(&funding, marks).await {
            Ok(Funded::Yes) => Ok(funding.change.task.shown(funding.change.logs)),
            // A twin of this request may have taken the key, or the last of the balance.
            outcome => match self.replay(viewer, &key).await? {
                Some(task) => Ok(task),
                None => outcome.and(Err(TaskError::contended(KEY_HEADER))),
            },
        }
    }

    /// What the cited payment brings. The node is asked only if some token has not been credited: the payment is
    /// new, or a token was added to the settings since.
    async fn cited(
        &self,
        funding: &Funding,
        marks: &[Mark],
        registered_at: Time,
    ) -> Result<Vec<Transfer>, TaskError> {
        funding.check(marks)?;
        let is_credited = |token| {
            marks
                .iter()
                .any(|mark| mark.token == token && mark.is_credited())
        };
        if funding
            .terms
            .tokens
            .iter()
            .all(|token| is_credited(token.address))
        {
            return Ok(Vec::new());
        }
        let hash = funding.change.task.dispatch.transaction_hash;
        let was_reversed = marks.iter().any(|mark| !mark.is_credited());
        match self
            .ask_node(self.chain.verify(hash, &funding.terms, registered_at))
            .await?
        {
            Ok(transfers) => Ok(transfers),
            // It was verified once, in a token that has since left the settings. Its balance stands.
            Err(_) if !marks.is_empty() && !was_reversed => Ok(Vec::new()),
            Err(cause) => Err(funding.unpaid(cause)),
        }
    }

    /// The task that `key` has already funded.
    async fn replay(
        &self,
        viewer: &Viewer,
        key: &Option<(Key, KeyUse)>,
    ) -> Result<Option<Task>, TaskError> {
        let Some((key, this)) = key else {
            return Ok(None);
        };
        match self.record::<KeyUse>(key).await? {
            None => Ok(None),
            Some(first) if first.digest == this.digest => {
                self.task(viewer, first.task).await.map(Some)
            }
            Some(first) => Err(TaskError::Conflict(format!(
                "this {KEY_HEADER} funded {} with another body",
                first.task
            ))),
        }
    }
}

fn key_use(
    payer: &Account,
    key: &str,
    task: TaskId,
    dispatch: &Dispatch,
) -> Result<(Key, KeyUse), TaskError> {
    Text::Line.check(KEY_HEADER, key)?;
    Ok((
        Key::new(format!("key#{}#{}", payer.id, digest(key)), "use"),
        KeyUse {
            task,
            digest: Order::from(dispatch.clone()).digest(),
        },
    ))
}
