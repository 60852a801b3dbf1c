//! Seeing a stored payment through: it is settled, confirmed on the chain, and funds its task, or it expires.

use aws::AwsError;

use super::payment::{self, FIRST_PAUSE, Payment};
use crate::chain::{NodeFault, Trace, Transfer};
use crate::fund::{Funded, Funding};
use crate::{Message, PaymentState, Task, TaskError, TaskId, Tasks, TransactionHash, Viewer};

impl Tasks {
    /// Does what is due for the payment of task `id`, if it has one.
    pub(crate) async fn confirm(&self, id: TaskId) -> Result<(), TaskError> {
        let payment = self.payment(id).await?;
        let Some(payment) = payment.filter(|payment| payment.is_due(self.clock.now())) else {
            return Ok(());
        };
        let trace = self.ask_node(self.follow(&payment)).await;
        let now = self.clock.now();
        match trace {
            Ok(Trace::Paid(hash, transfers)) => self.fund_with(payment, hash, transfers).await?,
            Ok(Trace::Void) => {
                if self
                    .table
                    .write(payment.entering(PaymentState::Unpaid, now).write())
                    .await?
                    .is_applied()
                {
                    self.metrics.count("PaymentChecksFailed");
                    tracing::error!(task_id = %id, "tasks: the payment for {id} was good, and was never settled");
                }
            }
            Ok(Trace::Unspent) if payment.may_settle_again(now) => {
                let settlements = (payment.settlements.0 + 1, now);
                let next = Payment {
                    settlements,
                    ..payment.waiting(PaymentState::Settling, now)
                };
                if self.look_again(&next).await? {
                    self.settle(next).await;
                }
            }
            Ok(Trace::Unspent) => {
                self.look_again(&payment.waiting(PaymentState::Settling, now))
                    .await?;
            }
            Ok(Trace::Confirming(hash)) => {
                let next = Payment {
                    transaction: Some(hash),
                    ..payment.waiting(PaymentState::Confirming, now)
                };
                self.look_again(&next).await?;
            }
            // The node's fault has been counted and logged. A payment waits for it however long it takes.
            Ok(Trace::Unseen) | Err(_) => {
                self.look_again(&payment.waiting(payment.state, now))
                    .await?;
            }
        }
        Ok(())
    }

    async fn follow(&self, payment: &Payment) -> Result<Trace, NodeFault> {
        let authorization = &payment.signed.authorization;
        let trace = self.chain.trace(
            &payment.terms,
            authorization,
            payment.draft.cost,
            payment.from_block,
            payment.transaction,
        );
        match trace.await? {
            // By now this is more than a node that lags by a block.
            Trace::Unseen if self.clock.now() > authorization.expires_at() => {
                Err(NodeFault(format!(
                    "it has no log of the payment for {}, which is spent",
                    payment.draft.id
                )))
            }
            trace => Ok(trace),
        }
    }

    /// Stores `next` unless another writer was first, and says which. That writer may have queued nothing, so the
    /// next look is queued either way.
    async fn look_again(&self, next: &Payment) -> Result<bool, AwsError> {
        let written = self.table.write(next.write()).await?;
        self.hint(
            Message::Advance(next.draft.id),
            next.look_at.since(self.clock.now()),
        )
        .await;
        Ok(written.is_applied())
    }

    /// Asks the facilitator to settle a stored payment, and gives the payment as it stands by its word.
    pub(super) async fn settle(&self, payment: Payment) -> Payment {
        let id = payment.draft.id;
        let Some(facilitator) = &self.chain.facilitator else {
            return payment;
        };
        let hash = match facilitator.settle(&payment).await {
            Ok(hash) => hash,
            Err(fault) => {
                tracing::warn!(task_id = %id, "tasks: the facilitator may not have settled {id}: {fault}");
                return payment;
            }
        };
        let claimed = |payment: &Payment| Payment {
            transaction: Some(hash),
            ..payment.entering(PaymentState::Confirming, self.clock.now())
        };
        // This only spares the node a search of its logs, so it may fail.
        if let Ok(Some(stored)) = self.payment(id).await
            && stored.state == PaymentState::Settling
            && let Err(error) = self.table.write(claimed(&stored).write()).await
        {
            tracing::warn!(task_id = %id, "tasks: the settlement of {id} is left to be searched for: {error}");
        }
        claimed(&payment)
    }

    /// Credits the settlement under the same mark as a cited one, so that it counts once, whichever way it comes.
    async fn fund_with(
        &self,
        payment: Payment,
        hash: TransactionHash,
        transfers: Vec<Transfer>,
    ) -> Result<(), TaskError> {
        let now = self.clock.now();
        let ending = |state| {
            Payment {
                transaction: Some(hash),
                ..payment.entering(state, now)
            }
            .write()
        };
        let funding = Funding {
            change: payment.draft.clone().funded(hash, now, &self.chance),
            terms: payment.terms.clone(),
            transfers,
            guard: Some(ending(PaymentState::Funded)),
        };
        let marks = self.marks(&funding.terms, hash).await?;
        let is_done = match self.fund(&funding, marks).await {
            Ok(funded) => funded == Funded::Yes,
            // The money is on a balance, but cannot fund this task: the wallet's account has cited the transfer and
            // spent it, or it has paid off a debt.
            Err(TaskError::Unpaid(..)) => self
                .table
                .write(ending(PaymentState::Credited))
                .await?
                .is_applied(),
            Err(error) => return Err(error),
        };
        if !is_done {
            self.hint(Message::Advance(payment.draft.id), FIRST_PAUSE)
                .await;
        }
        Ok(())
    }

    pub(super) async fn payment(&self, id: TaskId) -> Result<Option<Payment>, AwsError> {
        self.record(&payment::key(id)).await
    }

    /// A task with its round trip, or one whose x402 payment has not funded it.
    pub async fn task(&self, viewer: &Viewer, id: TaskId) -> Result<Task, TaskError> {
        match self.funded_task(viewer, id).await {
            Err(TaskError::NotFound) => {}
            found => return found,
        }
        let payment = self
            .payment(id)
            .await?
            .filter(|payment| viewer.may_read(&payment.draft.parties));
        match payment.ok_or(TaskError::NotFound)? {
            // It was funded between the two reads.
            payment if payment.state == PaymentState::Funded => self.funded_task(viewer, id).await,
            payment => Ok(payment.shown()),
        }
    }
}
