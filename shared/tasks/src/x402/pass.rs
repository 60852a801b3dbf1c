//! A task's own token, for a payer who has no account. It opens that task and its refund, and nothing else.

use std::time::Duration;

use aws::{AwsError, Key, Query, Write};
use effects::{Chance, Time};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::evm::Signature;
use crate::table::{BY_PAYER, Kind, STAMP, item, stamp};
use crate::token::{Credential, claimed_task, digest, has_digest};
use crate::{Address, Order, Task, TaskError, TaskId, Tasks, Viewer};

/// How far the time in a wallet's signed message may be from ours.
const FRESH_FOR: Duration = Duration::from_mins(5);
const MAX_LISTED: usize = 50;

/// The right to one task. It is kept apart from the task's record, which release 0.1.0 would rewrite without it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pass {
    pub(super) task: TaskId,
    pub(super) wallet: Address,
    pub(super) order_digest: String,
    token: Credential,
    created_at: Time,
}

/// Shows that the sender holds a wallet's key now.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WalletProof {
    wallet_address: Address,
    /// In seconds since 1970, within five minutes of now.
    signed_at: i64,
    /// The wallet's `personal_sign` of `Show my tasks at <this API's URL> as of <signedAt>`.
    #[schema(value_type = String)]
    signature: Signature,
    /// The one task that is wanted. Without it, the wallet's newest 50 are listed.
    task_id: Option<TaskId>,
}

/// A task that was paid for by x402, and the token that opens it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskToken {
    pub task_id: TaskId,
    pub token: String,
}

fn key(id: TaskId) -> Key {
    Key::new(format!("pass#{id}"), "pass")
}

impl Pass {
    pub(super) fn new(
        task: TaskId,
        wallet: Address,
        order: &Order,
        now: Time,
        chance: &Chance,
    ) -> Self {
        Self {
            task,
            wallet,
            order_digest: order.digest(),
            token: Credential::for_payer(task, chance),
            created_at: now,
        }
    }

    pub(super) fn token(&self) -> String {
        self.token.expose().to_owned()
    }

    pub(super) fn write(&self) -> Write {
        let listed = item(&key(self.task), self)
            .with(BY_PAYER.name, Kind::Passes.partition(self.wallet))
            .with(STAMP, stamp(self.created_at, self.task));
        Write::put(listed).only_if_absent()
    }
}

impl Tasks {
    pub(super) async fn pass(&self, id: TaskId) -> Result<Option<Pass>, AwsError> {
        self.record(&key(id)).await
    }

    pub(super) async fn is_stored(&self, pass: &Pass) -> Result<bool, AwsError> {
        let stored = self.pass(pass.task).await?;
        Ok(stored.is_some_and(|stored| stored.token() == pass.token()))
    }

    /// The pass that `token` stands for, or `None` if it is another kind of token.
    pub async fn pass_of(&self, token: &str) -> Result<Option<Pass>, TaskError> {
        let Some(id) = claimed_task(token) else {
            return Ok(None);
        };
        match self.pass(id).await? {
            Some(pass) if has_digest(token, &digest(pass.token.expose())) => Ok(Some(pass)),
            _ => Err(TaskError::Unauthorized),
        }
    }

    /// The task `id`, if it is the one that `pass` opens.
    pub async fn task_by_pass(&self, pass: &Pass, id: TaskId) -> Result<Task, TaskError> {
        if pass.task != id {
            return Err(TaskError::NotFound);
        }
        self.task(&Viewer::Operator, id).await
    }

    /// The tokens of a wallet's tasks, newest first. The signed message names `public_url`, so that another
    /// dispatcher which is shown it cannot use it here.
    pub async fn task_tokens(
        &self,
        proof: &WalletProof,
        public_url: &str,
    ) -> Result<Vec<TaskToken>, TaskError> {
        if self.clock.now().as_seconds().abs_diff(proof.signed_at) > FRESH_FOR.as_secs() {
            return Err(TaskError::invalid(
                "signedAt",
                "not within five minutes of now, in seconds since 1970",
            ));
        }
        let message = format!("Show my tasks at {public_url} as of {}", proof.signed_at);
        let signer = self
            .ask_node(self.chain.signer(&message, &proof.signature))
            .await?;
        if signer != Some(proof.wallet_address) {
            return Err(TaskError::invalid(
                "signature",
                format!("not this wallet's signature of \"{message}\""),
            ));
        }
        let keys = match proof.task_id {
            Some(id) => vec![key(id)],
            None => {
                let of_wallet =
                    Query::index(BY_PAYER, Kind::Passes.partition(proof.wallet_address));
                let newest = self
                    .table
                    .query(&of_wallet.descending(true).limit(MAX_LISTED))
                    .await?;
                newest.iter().map(aws::Item::key).collect()
            }
        };
        let passes = try_join_all(keys.iter().map(|key| self.record::<Pass>(key))).await?;
        let own = passes
            .into_iter()
            .flatten()
            .filter(|pass| pass.wallet == proof.wallet_address);
        Ok(own
            .map(|pass| TaskToken {
                task_id: pass.task,
                token: pass.token(),
            })
            .collect())
    }
}
