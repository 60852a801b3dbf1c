//! Balances, and the append-only entries that explain them.

use aws::{Attribute, AwsError, Item, Key, Write};
use effects::Time;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::chain::Transfer;
use crate::life::TaskRecord;
use crate::table::{BODY, Kind, Parties, item, shard, stamp};
use crate::text::words;
use crate::{AccountId, Address, Amount, PipelineId, TaskId, Tasks, TransactionHash};

const AVAILABLE: &str = "available";

words! {
    /// What an entry did to its balance.
    pub enum EntryKind {
        /// A payment was added.
        Credit,
        /// A task was funded.
        Debit,
        /// A failed task's amount came back.
        Refund,
    }
}

/// What a payer can still spend with one pipeline.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Balance {
    /// The payer.
    pub payer_id: AccountId,
    /// The pipeline.
    pub pipeline_id: PipelineId,
    /// Credits, less debits, plus refunds.
    pub balance_fnd: Amount,
}

/// One movement of a balance.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LedgerEntry {
    /// Its id, which says what it is for, so that nothing is entered twice.
    pub id: String,
    /// Which way the balance moved.
    pub kind: EntryKind,
    /// The payer.
    pub payer_id: AccountId,
    /// The pipeline.
    pub pipeline_id: PipelineId,
    /// By how much.
    pub amount_fnd: Amount,
    /// The task of a debit or a refund.
    pub task_id: Option<TaskId>,
    /// The payment.
    pub transaction_hash: TransactionHash,
    /// The token of a credit.
    pub token: Option<Address>,
    /// The `Transfer` logs of a credit.
    pub log_indexes: Vec<u64>,
    /// When it was entered.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl LedgerEntry {
    /// The debit or the refund of `task`.
    pub(crate) fn for_task(kind: EntryKind, task: &TaskRecord) -> Self {
        Self {
            id: format!("{kind}_{}", task.id),
            kind,
            payer_id: task.parties.payer,
            pipeline_id: task.parties.pipeline,
            amount_fnd: task.dispatch.amount_fnd,
            task_id: Some(task.id),
            transaction_hash: task.dispatch.transaction_hash,
            token: None,
            log_indexes: Vec::new(),
            created_at: task.progress.updated_at,
        }
    }

    /// The credit of `transfer`, which `task` cited.
    pub(crate) fn credit(transfer: &Transfer, task: &TaskRecord) -> Self {
        let Parties {
            payer, pipeline, ..
        } = task.parties;
        Self {
            id: format!(
                "credit_{}_{}_{payer}_{pipeline}",
                task.dispatch.transaction_hash, transfer.token
            ),
            amount_fnd: transfer.amount,
            task_id: None,
            token: Some(transfer.token),
            log_indexes: transfer.log_indexes.clone(),
            ..Self::for_task(EntryKind::Credit, task)
        }
    }
}

fn partition(parties: &Parties) -> String {
    format!("ledger#{}#{}", parties.payer, parties.pipeline)
}

/// The writes that append `entries` and move their balance by the same amount. The first is the balance's,
/// and is refused if it would overdraw. There is no other way to change a balance.
pub(crate) fn post(parties: &Parties, entries: &[LedgerEntry]) -> Result<Vec<Write>, AwsError> {
    let total = |debits: bool| {
        let mut side = entries
            .iter()
            .filter(|entry| (entry.kind == EntryKind::Debit) == debits);
        let sum = side.try_fold(Amount::ZERO, |sum, entry| sum.checked_add(entry.amount_fnd));
        sum.ok_or_else(|| AwsError::new("add to a balance", "the sum has too many digits"))
    };
    let (taken, added) = (total(true)?, total(false)?);
    let shard = shard(parties.payer.0);
    let listing = parties.listing(
        Kind::Balances,
        shard,
        format!("{}.{}", parties.pipeline, parties.payer),
    );
    let set = listing
        .iter()
        .map(|(name, _)| format!("{name} = :{name}"))
        .join(", ");
    // A transaction may touch an item once, so credits and the debit are one net change.
    let update = Write::update(
        &Key::new(partition(parties), "balance"),
        format!("SET {set}, {BODY} = :parties ADD {AVAILABLE} :change"),
    );
    let update = listing.into_iter().fold(update, |update, (name, value)| {
        update.value(&format!(":{name}"), value)
    });
    let update = update.value(":parties", Attribute::json(parties));
    let balance = match taken
        .checked_sub(added)
        .filter(|&needed| needed > Amount::ZERO)
    {
        Some(needed) => (update.only_if(format!("{AVAILABLE} >= :needed")))
            .value(":needed", Attribute::number(needed))
            .value(":change", Attribute::number(format!("-{needed}"))),
        None => update.value(
            ":change",
            Attribute::number(added.checked_sub(taken).unwrap_or_default()),
        ),
    };
    let append = |entry: &LedgerEntry| {
        let stored = item(&Key::new(partition(parties), &entry.id), entry);
        Write::put(parties.list(
            stored,
            Kind::Entries,
            shard,
            stamp(entry.created_at, &entry.id),
        ))
        .only_if_absent()
    };
    Ok([balance]
        .into_iter()
        .chain(entries.iter().map(append))
        .collect())
}

impl Balance {
    pub(crate) fn of_item(item: &Item) -> Result<Self, AwsError> {
        let Parties {
            payer, pipeline, ..
        } = item.json(BODY)?;
        let unreadable =
            || AwsError::new(format!("read balance {}", item.key()), "it is no amount");
        Ok(Self {
            payer_id: payer,
            pipeline_id: pipeline,
            balance_fnd: item.number(AVAILABLE).ok_or_else(unreadable)?,
        })
    }
}

impl Tasks {
    pub(crate) async fn available(&self, parties: &Parties) -> Result<Amount, AwsError> {
        let stored = self
            .table
            .get(&Key::new(partition(parties), "balance"))
            .await?;
        stored.map_or(Ok(Amount::ZERO), |item| {
            Ok(Balance::of_item(&item)?.balance_fnd)
        })
    }
}
