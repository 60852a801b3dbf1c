//! An x402 payment as it is stored, from before its settlement until it has funded its task.
//!
//! The task's own record is written only with its funding, so nothing can push a task that is not paid for.

use std::time::Duration;

use aws::{Key, Write};
use effects::Time;
use serde::{Deserialize, Serialize};

use super::protocol::{PaymentReceipt, Requirements, Resource};
use crate::chain::SignedAuthorization;
use crate::order::Draft;
use crate::table::{Kind, OWED, QUEUE_GRACE, item, put_version, shard, sortable};
use crate::{PaymentState, PaymentTerms, Status, Task, TaskId, TransactionHash};

pub(super) const FIRST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
const MAX_SETTLEMENTS: u32 = 4;
/// Longer than a facilitator has to answer, since a second transaction beside a pending one only wastes gas.
const BETWEEN_SETTLEMENTS: Duration = Duration::from_secs(20);
/// A message may come this much before its time by our clock.
const CLOCK_ALLOWANCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Payment {
    pub draft: Draft,
    /// They name one token.
    pub terms: PaymentTerms,
    pub resource: Resource,
    pub requirements: Requirements,
    pub signed: SignedAuthorization,
    /// Where a search for its settlement starts.
    pub from_block: u64,
    pub created_at: Time,
    pub updated_at: Time,
    pub version: u32,
    pub state: PaymentState,
    /// The settlement, by the facilitator's word until the chain has shown it.
    pub transaction: Option<TransactionHash>,
    /// How often the facilitator has been asked, and when last.
    pub settlements: (u32, Time),
    /// When the chain is next asked.
    pub look_at: Time,
}

pub(super) fn key(id: TaskId) -> Key {
    Key::new(format!("x402#{id}"), "payment")
}

/// The task that an item of the index `owed` is about: its own record's, or its payment's.
pub(crate) fn task_of(key: &Key) -> Option<TaskId> {
    key.partition.trim_start_matches("x402#").parse().ok()
}

impl Payment {
    fn is_open(&self) -> bool {
        matches!(
            self.state,
            PaymentState::Settling | PaymentState::Confirming
        )
    }

    /// Messages that come sooner are dropped, so that a repeated one does not double the looks.
    pub(super) fn is_due(&self, now: Time) -> bool {
        self.is_open() && self.look_at <= now + CLOCK_ALLOWANCE
    }

    pub(super) fn may_settle_again(&self, now: Time) -> bool {
        let (count, last) = self.settlements;
        count < MAX_SETTLEMENTS
            && now >= last + BETWEEN_SETTLEMENTS
            && now < self.signed.authorization.expires_at()
    }

    /// The next version, in `state`.
    pub(super) fn entering(&self, state: PaymentState, now: Time) -> Self {
        Self {
            state,
            version: self.version + 1,
            updated_at: now,
            ..self.clone()
        }
    }

    /// The next version, in `state`, to be looked at again after a pause that grows with its age.
    pub(super) fn waiting(&self, state: PaymentState, now: Time) -> Self {
        let pause = (now.since(self.created_at) / 10).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        Self {
            look_at: now + pause,
            ..self.entering(state, now)
        }
    }

    /// Stores this version, unless another writer was first.
    pub(super) fn write(&self) -> Write {
        let id = self.draft.id;
        let mut stored = item(&key(id), self);
        if self.is_open() {
            stored = stored
                .with(OWED.name, Kind::Payments.partition(shard(id.0)))
                .with(OWED.sort, sortable(self.look_at + QUEUE_GRACE));
        }
        put_version(stored, self.version)
    }

    fn settlement(&self) -> Option<TransactionHash> {
        match self.state {
            PaymentState::Settling | PaymentState::Unpaid => None,
            PaymentState::Confirming | PaymentState::Funded | PaymentState::Credited => {
                self.transaction
            }
        }
    }

    pub(super) fn receipt(&self) -> Option<PaymentReceipt> {
        Some(PaymentReceipt {
            success: true,
            transaction: self.settlement()?,
            network: self.requirements.network.clone(),
            payer: self.terms.from,
        })
    }

    /// Its task, as the API shows one that has not been funded.
    pub(super) fn shown(&self) -> Task {
        let draft = self.draft.clone();
        Task {
            id: draft.id,
            agent_id: draft.parties.pipeline,
            agent_name: draft.pipeline_name,
            payer_id: draft.parties.payer,
            role: draft.order.role,
            title: draft.order.title,
            description: draft.order.description,
            status: if self.is_open() {
                Status::Pending
            } else {
                Status::Failed
            },
            payment: Some(self.state),
            transaction_hash: self.settlement(),
            amount_fnd: draft.cost,
            refunded: false,
            created_at: self.created_at,
            updated_at: self.updated_at,
            completed_at: (!self.is_open()).then_some(self.updated_at),
            result: None,
            logs: Vec::new(),
        }
    }
}
