//! Spending a refund with the token of the task that failed.

use super::accept::Purchase;
use super::pass::Pass;
use crate::fund::Funding;
use crate::life::Phase;
use crate::order::Draft;
use crate::{Order, TaskError, TaskId, Tasks};

impl Tasks {
    /// Funds one new task with the whole refund of the task that `pass` opens. A repeat gives the same task.
    pub async fn spend_refund(&self, pass: &Pass, order: Order) -> Result<Purchase, TaskError> {
        // The id follows from the failed task's, so the refund cannot fund a second one.
        let id = TaskId::derived(&format!("refund {}", pass.task));
        if self.pass(id).await?.is_none() {
            self.fund(&self.refunding(pass, id, &order).await?, Vec::new())
                .await?;
        }
        let next = self
            .pass(id)
            .await?
            .ok_or_else(|| TaskError::contended(id))?;
        if next.order_digest != order.digest() {
            return Err(TaskError::Conflict(format!(
                "this refund funded {id} with another body"
            )));
        }
        Ok(Purchase {
            id,
            opened: Some(self.reopen(id).await?),
            receipt: None,
        })
    }

    async fn refunding(
        &self,
        pass: &Pass,
        id: TaskId,
        order: &Order,
    ) -> Result<Funding, TaskError> {
        let failed = match self.task_record(pass.task).await {
            Ok(task) if matches!(task.progress.phase, Phase::Ended { refunded: true, .. }) => task,
            Ok(_) | Err(TaskError::NotFound) => {
                return Err(TaskError::Conflict(format!(
                    "{} has no refund to spend",
                    pass.task
                )));
            }
            Err(error) => return Err(error),
        };
        let refund = failed.dispatch.amount_fnd;
        if order.pipeline_id != failed.parties.pipeline {
            return Err(TaskError::invalid(
                "pipelineId",
                format!("this refund is credit with {}", failed.parties.pipeline),
            ));
        }
        if order.amount_fnd.is_some_and(|amount| amount != refund) {
            return Err(TaskError::invalid(
                "amountFnd",
                format!("a refund is spent whole, and this one is {refund} FND"),
            ));
        }
        if order.transaction_hash.is_some() {
            return Err(TaskError::Forbidden(
                "citing a transfer needs an account's token",
            ));
        }
        let pipeline = self.pipeline_record(order.pipeline_id).await?;
        let pipeline = pipeline.ok_or_else(TaskError::unknown_pipeline)?;
        let whole = Order {
            amount_fnd: Some(refund),
            ..order.clone()
        };
        let draft = Draft::new(id, failed.parties.payer, &pipeline, whole)?;
        let now = self.clock.now();
        Ok(Funding {
            change: draft.funded(failed.dispatch.transaction_hash, now, &self.chance),
            terms: self.chain.terms(pass.wallet, &pipeline.shown),
            transfers: Vec::new(),
            guard: Some(Pass::new(id, pass.wallet, order, now, &self.chance).write()),
        })
    }
}
