//! Funding a task: one transaction credits a new payment, debits the amount, and writes the task.

use std::time::Duration;

use aws::{AwsError, Key, Query, Write, Written};
use serde::{Deserialize, Serialize};

use crate::chain::Transfer;
use crate::ledger::post;
use crate::life::{Progress, TaskRecord, Transition};
use crate::pipeline::PipelineRecord;
use crate::table::{BODY, Parties, RACES, item};
use crate::text::Text;
use crate::token::{Credential, digest};
use crate::{
    Account, Address, Amount, Chain, Dispatch, EntryKind, LedgerEntry, Message, PaymentTerms,
    Pipeline, PipelineId, Task, TaskError, TaskId, Tasks, Unpaid, Viewer,
};

const KEY_HEADER: &str = "Idempotency-Key";

/// What an idempotency key was first used for. It is kept for ever.
#[derive(Serialize, Deserialize)]
struct KeyUse {
    task: TaskId,
    /// Of the parsed parameters, so that another spelling is the same request.
    digest: String,
}

/// Says that a transaction's transfers of one token, from one wallet to one address, have been credited.
///
/// It is kept for ever. It covers all such logs at once, and is not keyed by log index, because a
/// reorganisation can give the same transfer another index.
#[derive(Serialize, Deserialize)]
struct Credited {
    token: Address,
    pipeline: PipelineId,
}

/// One submission, checked and ready to be written.
struct Funding<'a> {
    chain: &'a Chain,
    terms: PaymentTerms,
    pipeline: &'a Pipeline,
    change: Transition,
    key: Option<(Key, KeyUse)>,
}

impl Dispatch {
    fn check(&self, pipeline: &Pipeline) -> Result<(), TaskError> {
        if !pipeline.is_active {
            return Err(TaskError::invalid(
                "pipelineId",
                "this pipeline is not active",
            ));
        }
        if !pipeline.roles.contains(&self.role) {
            let roles = itertools::join(&pipeline.roles, ", ");
            return Err(TaskError::invalid(
                "role",
                format!("not one of this pipeline's roles: {roles}"),
            ));
        }
        if self.amount_fnd < pipeline.price_per_task {
            let fault = format!(
                "less than this pipeline's price, {} FND",
                pipeline.price_per_task
            );
            return Err(TaskError::invalid("amountFnd", fault));
        }
        Text::Line.check("title", &self.title)?;
        Text::Paragraphs.check("description", &self.description)
    }
}

impl Funding<'_> {
    fn unpaid(&self, cause: Unpaid) -> TaskError {
        TaskError::Unpaid(cause, Box::new(self.terms.clone()))
    }

    fn payment_partition(&self) -> String {
        let PaymentTerms {
            chain_id, from, to, ..
        } = self.terms;
        format!(
            "payment#{chain_id}#{}#{from}#{to}",
            self.change.task.dispatch.transaction_hash
        )
    }

    /// The writes that credit `transfers`, and enter `debit` too. The first is the balance's.
    fn ledger_writes(
        &self,
        transfers: &[Transfer],
        debit: Option<LedgerEntry>,
    ) -> Result<Vec<Write>, AwsError> {
        let task = &self.change.task;
        let paid = transfers
            .iter()
            .filter(|transfer| transfer.amount > Amount::ZERO);
        let entries: Vec<_> = paid
            .map(|transfer| LedgerEntry::credit(transfer, task))
            .chain(debit)
            .collect();
        let mark = |&Transfer { token, .. }: &Transfer| {
            let key = Key::new(self.payment_partition(), token.to_string());
            Write::put(item(
                &key,
                &Credited {
                    token,
                    pipeline: self.pipeline.id,
                },
            ))
            .only_if_absent()
        };
        Ok(post(&task.parties, &entries)?
            .into_iter()
            .chain(transfers.iter().map(mark))
            .collect())
    }
}

impl Tasks {
    /// Funds a task and queues it. With the same `idempotency_key`, gives the same task again.
    pub async fn submit(
        &self,
        chain: &Chain,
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
        let pipeline =
            pipeline?.ok_or_else(|| TaskError::invalid("pipelineId", "no pipeline has this id"))?;
        dispatch.check(&pipeline.shown)?;
        let funding = Funding {
            chain,
            terms: chain.terms(payer.wallet_address, &pipeline.shown),
            pipeline: &pipeline.shown,
            change: self.new_task(id, payer, &pipeline, dispatch).funded(),
            key,
        };
        if let Some(task) = self.fund(viewer, &funding).await? {
            return Ok(task);
        }
        self.metrics.count("TasksFunded");
        self.hint(Message::Advance(id), Duration::ZERO).await;
        Ok(funding.change.task.shown(funding.change.logs))
    }

    fn new_task(
        &self,
        id: TaskId,
        payer: &Account,
        pipeline: &PipelineRecord,
        dispatch: Dispatch,
    ) -> TaskRecord {
        let now = self.clock.now();
        TaskRecord {
            id,
            parties: Parties {
                payer: payer.id,
                owner: pipeline.owner,
                pipeline: pipeline.shown.id,
            },
            pipeline_name: pipeline.shown.name.clone(),
            dispatch,
            refund_policy: pipeline.shown.refund_policy,
            callback_token: Credential::for_callback(&self.chance),
            created_at: now,
            deadline: now + Duration::from_secs(pipeline.shown.deadline_seconds.into()),
            progress: Progress::default(),
        }
    }

    /// Writes the task, unless a request with the same key was first: then that one's task is returned.
    async fn fund(
        &self,
        viewer: &Viewer,
        funding: &Funding<'_>,
    ) -> Result<Option<Task>, TaskError> {
        let task = &funding.change.task;
        for _ in 0..RACES {
            let transfers = self.uncredited(funding).await?;
            let mut writes = funding.ledger_writes(
                &transfers,
                Some(LedgerEntry::for_task(EntryKind::Debit, task)),
            )?;
            let task_position = writes.len();
            writes.extend(funding.change.writes()?);
            writes.extend(
                funding
                    .key
                    .iter()
                    .map(|(key, used)| Write::put(item(key, used)).only_if_absent()),
            );
            let Written::Refused(refusals) = self.table.transact(writes).await? else {
                return Ok(None);
            };
            // The task's id is new, so what is there is this same transaction, whose reply was lost.
            if refusals
                .iter()
                .any(|(position, _)| *position == task_position)
            {
                return Ok(None);
            }
            if let Some(earlier) = self.replay(viewer, &funding.key).await? {
                return Ok(Some(earlier));
            }
            if !transfers.is_empty() {
                // A payment that cannot fund this task is credited all the same, to be added to.
                // If another request has credited it meanwhile, this is refused, as it should be.
                self.table
                    .transact(funding.ledger_writes(&transfers, None)?)
                    .await?;
                continue;
            }
            let (available, needed) = (
                self.available(&task.parties).await?,
                task.dispatch.amount_fnd,
            );
            if available < needed {
                return Err(funding.unpaid(Unpaid::BalanceTooLow { available, needed }));
            }
        }
        Err(TaskError::contended("the balance"))
    }

    /// What the cited payment brings in each token that has not been credited. The node is asked only if there
    /// is one: a payment is new, or a token was added to the settings since.
    async fn uncredited(&self, funding: &Funding<'_>) -> Result<Vec<Transfer>, TaskError> {
        let marks = self
            .table
            .query(&Query::partition(funding.payment_partition()))
            .await?;
        let marks: Vec<Credited> = marks
            .iter()
            .map(|item| item.json(BODY))
            .collect::<Result<_, _>>()?;
        if let Some(other) = marks
            .iter()
            .find(|mark| mark.pipeline != funding.pipeline.id)
        {
            return Err(funding.unpaid(Unpaid::CreditedElsewhere(other.pipeline)));
        }
        let is_credited = |token| marks.iter().any(|mark| mark.token == token);
        if funding
            .terms
            .tokens
            .iter()
            .all(|token| is_credited(token.address))
        {
            return Ok(Vec::new());
        }
        let hash = funding.change.task.dispatch.transaction_hash;
        match funding
            .chain
            .verify(hash, &funding.terms, funding.pipeline.created_at)
            .await
        {
            Ok(Ok(transfers)) => Ok(transfers
                .into_iter()
                .filter(|paid| !is_credited(paid.token))
                .collect()),
            // It was verified once, in a token that has since left the settings. Its balance stands.
            Ok(Err(_)) if !marks.is_empty() => Ok(Vec::new()),
            Ok(Err(cause)) => Err(funding.unpaid(cause)),
            Err(fault) => {
                self.metrics.count("PaymentChecksFailed");
                tracing::error!("tasks: the chain's node cannot be asked about {hash}: {fault}");
                let cure = "the payment cannot be checked just now: do not pay again, send this request later";
                Err(TaskError::Unavailable(cure.into()))
            }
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
    let parameters = serde_json::to_string(dispatch)
        .expect("a dispatch has string keys and no failing serialiser");
    Ok((
        Key::new(format!("key#{}#{}", payer.id, digest(key)), "use"),
        KeyUse {
            task,
            digest: digest(&parameters),
        },
    ))
}
