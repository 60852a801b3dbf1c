//! What a payer asks for, and the task that a pipeline's terms make of it.

use std::time::Duration;

use effects::{Chance, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::life::{Progress, TaskRecord, Transition};
use crate::pipeline::PipelineRecord;
use crate::table::Parties;
use crate::text::Text;
use crate::token::{Credential, digest};
use crate::{
    AccountId, Amount, Dispatch, Pipeline, PipelineId, RefundPolicy, Role, TaskError, TaskId,
    TransactionHash,
};

/// A task to fund.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = TaskOrder)]
pub struct Order {
    /// The pipeline that is to do it.
    pub pipeline_id: PipelineId,
    /// One of the pipeline's roles.
    pub role: Role,
    /// One line.
    pub title: String,
    /// What is wanted.
    #[serde(default)]
    pub description: String,
    /// At least the pipeline's price. It is required beside `transactionHash`, and else that price by default.
    pub amount_fnd: Option<Amount>,
    /// A transfer to the pipeline, which later tasks may cite again while the balance lasts. Leave it out to pay by x402.
    pub transaction_hash: Option<TransactionHash>,
}

impl From<Dispatch> for Order {
    fn from(dispatch: Dispatch) -> Self {
        Self {
            pipeline_id: dispatch.pipeline_id,
            role: dispatch.role,
            title: dispatch.title,
            description: dispatch.description,
            amount_fnd: Some(dispatch.amount_fnd),
            transaction_hash: Some(dispatch.transaction_hash),
        }
    }
}

impl Order {
    /// What the task costs, if `pipeline` takes it.
    pub(crate) fn cost(&self, pipeline: &Pipeline) -> Result<Amount, TaskError> {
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
        let price = pipeline.price_per_task;
        let amount = self.amount_fnd.unwrap_or(price);
        if amount < price {
            return Err(TaskError::invalid(
                "amountFnd",
                format!("less than this pipeline's price, {price} FND"),
            ));
        }
        Text::Line.check("title", &self.title)?;
        Text::Paragraphs.check("description", &self.description)?;
        Ok(amount)
    }

    /// The order as one that cites the transfer `hash`.
    pub fn citing(self, hash: TransactionHash) -> Result<Dispatch, TaskError> {
        let missing = || TaskError::invalid("amountFnd", "is required beside transactionHash");
        let amount = self.amount_fnd.ok_or_else(missing)?;
        Ok(self.paid_with(amount, hash))
    }

    /// Of the parsed order, so that another spelling is the same request.
    pub(crate) fn digest(&self) -> String {
        digest(
            &serde_json::to_string(self)
                .expect("an order has string keys and no failing serialiser"),
        )
    }

    fn paid_with(self, amount_fnd: Amount, transaction_hash: TransactionHash) -> Dispatch {
        Dispatch {
            pipeline_id: self.pipeline_id,
            role: self.role,
            title: self.title,
            description: self.description,
            amount_fnd,
            transaction_hash,
        }
    }
}

/// An order that its pipeline takes, with the terms that were in force then. It lacks only its payment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Draft {
    pub id: TaskId,
    pub parties: Parties,
    pub pipeline_name: String,
    pub order: Order,
    pub cost: Amount,
    refund_policy: RefundPolicy,
    deadline_seconds: u32,
}

impl Draft {
    pub(crate) fn new(
        id: TaskId,
        payer: AccountId,
        pipeline: &PipelineRecord,
        order: Order,
    ) -> Result<Self, TaskError> {
        Ok(Self {
            id,
            parties: Parties {
                payer,
                owner: pipeline.owner,
                pipeline: pipeline.shown.id,
            },
            pipeline_name: pipeline.shown.name.clone(),
            cost: order.cost(&pipeline.shown)?,
            order,
            refund_policy: pipeline.shown.refund_policy,
            deadline_seconds: pipeline.shown.deadline_seconds,
        })
    }

    /// The first step of the task's life, once the transaction `hash` has paid for it.
    pub(crate) fn funded(self, hash: TransactionHash, now: Time, chance: &Chance) -> Transition {
        let task = TaskRecord {
            id: self.id,
            parties: self.parties,
            pipeline_name: self.pipeline_name,
            dispatch: self.order.paid_with(self.cost, hash),
            refund_policy: self.refund_policy,
            callback_token: Credential::for_callback(chance),
            created_at: now,
            deadline: now + Duration::from_secs(self.deadline_seconds.into()),
            progress: Progress::default(),
        };
        task.funded()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_of_a_citing_order_is_the_one_that_stored_idempotency_keys_have() {
        let stored = format!(
            r#"{{"pipelineId":"pip_{}","role":"auditor","title":"Audit","description":"","amountFnd":2.5,"transactionHash":"0x{}"}}"#,
            "1".repeat(24),
            "2".repeat(64)
        );
        let order: Order = serde_json::from_str(&stored).unwrap();
        assert_eq!(order.digest(), digest(&stored));
    }
}
