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
use crate::{AccountId, Address, Amount, PipelineId, TaskId, TransactionHash};

pub(crate) const AVAILABLE: &str = "available";
/// What reversals have taken back, and `available` has not yet covered. It stands apart so that neither is negative.
pub(crate) const DEBT: &str = "debt";

words! {
    /// What an entry did to its balance.
    pub enum EntryKind {
        /// A payment was added.
        Credit,
        /// A task was funded, or a credit was reversed.
        Debit,
        /// A failed task's amount came back.
        Refund,
    }
}

/// What a payer can still spend with one pipeline.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Balance {
    pub payer_id: AccountId,
    pub pipeline_id: PipelineId,
    /// Credits, less debits, plus refunds. It is never below 0.
    pub balance_fnd: Amount,
    /// How far below 0 a reversed credit has left that sum. Later credits pay this off first.
    #[serde(default)]
    pub debt_fnd: Amount,
}

/// One movement of a balance.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LedgerEntry {
    /// Its id, which says what it is for, so that nothing is entered twice.
    pub id: String,
    /// Which way the balance moved.
    pub kind: EntryKind,
    pub payer_id: AccountId,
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
    /// The id of the credit that this debit takes back, because the chain dropped its transfer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverses: Option<String>,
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
            reverses: None,
            created_at: task.progress.updated_at,
        }
    }

    /// The credit of `transfer`, which the task of `debit` cited. `version` is that of its mark.
    pub(crate) fn credit(transfer: &Transfer, debit: &Self, version: u32) -> Self {
        let again = if version == 0 {
            String::new()
        } else {
            format!("_{version}")
        };
        Self {
            id: format!(
                "credit_{}_{}_{}_{}{again}",
                debit.transaction_hash, transfer.token, debit.payer_id, debit.pipeline_id
            ),
            kind: EntryKind::Credit,
            amount_fnd: transfer.amount,
            task_id: None,
            token: Some(transfer.token),
            log_indexes: transfer.log_indexes.clone(),
            ..debit.clone()
        }
    }

    fn append(&self, parties: &Parties) -> Write {
        let stored = item(&Key::new(partition(parties), &self.id), self);
        let stamp = stamp(self.created_at, &self.id);
        Write::put(parties.list(stored, Kind::Entries, shard(parties.payer.0), stamp))
            .only_if_absent()
    }
}

fn partition(parties: &Parties) -> String {
    format!("ledger#{}#{}", parties.payer, parties.pipeline)
}

pub(crate) fn balance_key(parties: &Parties) -> Key {
    Key::new(partition(parties), "balance")
}

/// The writes that append `entries` and move their balance by the same amount. The first is the balance's, and a
/// debit has it refused if it would overdraw, or if there is a debt.
pub(crate) fn post(parties: &Parties, entries: &[LedgerEntry]) -> Result<Vec<Write>, AwsError> {
    let total = |debits: bool| {
        let mut side = entries
            .iter()
            .filter(|entry| (entry.kind == EntryKind::Debit) == debits);
        let sum = side.try_fold(Amount::ZERO, |sum, entry| sum.checked_add(entry.amount_fnd));
        sum.ok_or_else(|| AwsError::new("add to a balance", "the sum has too many digits"))
    };
    let taken = total(true)?;
    let added = total(false)?;
    let stamp = format!("{}.{}", parties.pipeline, parties.payer);
    let listing = parties.listing(Kind::Balances, shard(parties.payer.0), stamp);
    let set = listing
        .iter()
        .map(|(name, _)| format!("{name} = :{name}"))
        .join(", ");
    // A transaction may touch an item once, so credits and the debit are one net change.
    let expression = format!("SET {set}, {BODY} = :parties ADD {AVAILABLE} :change");
    let mut balance = Write::update(&balance_key(parties), expression)
        .value(":parties", Attribute::json(parties));
    for (name, value) in listing {
        balance = balance.value(&format!(":{name}"), value);
    }
    let has_no_debt = format!("attribute_not_exists({DEBT}) OR {DEBT} = :zero");
    let needed = taken.saturating_sub(added);
    if needed > Amount::ZERO {
        balance = balance
            .only_if(format!("{AVAILABLE} >= :needed AND ({has_no_debt})"))
            .value(":needed", Attribute::number(needed))
            .value(":change", Attribute::number(format!("-{needed}")));
    } else {
        balance = balance.value(":change", Attribute::number(added.saturating_sub(taken)));
        if taken > Amount::ZERO {
            balance = balance.only_if(has_no_debt);
        }
    }
    if taken > Amount::ZERO {
        balance = balance.value(":zero", Attribute::number(0));
    }
    let moving = entries
        .iter()
        .filter(|entry| entry.amount_fnd > Amount::ZERO);
    Ok([balance]
        .into_iter()
        .chain(moving.map(|entry| entry.append(parties)))
        .collect())
}

/// The writes that take `credit` back. It may have been spent, so it becomes a debt.
pub(crate) fn reverse(parties: &Parties, credit: &LedgerEntry, now: Time) -> Vec<Write> {
    let reversal = LedgerEntry {
        id: format!("reversal_{}", credit.id),
        kind: EntryKind::Debit,
        reverses: Some(credit.id.clone()),
        created_at: now,
        ..credit.clone()
    };
    let debt = Write::update(&balance_key(parties), format!("ADD {DEBT} :amount"))
        .value(":amount", Attribute::number(credit.amount_fnd));
    vec![debt, reversal.append(parties)]
}

/// What a balance's item holds: what is available, and the debt.
pub(crate) fn sides(item: &Item) -> Result<(Amount, Amount), AwsError> {
    let unreadable = || AwsError::new(format!("read balance {}", item.key()), "it is no amount");
    let available = item.number(AVAILABLE).ok_or_else(unreadable)?;
    Ok((available, item.number(DEBT).unwrap_or_default()))
}

impl Balance {
    pub(crate) fn of_item(item: &Item) -> Result<Self, AwsError> {
        let parties: Parties = item.json(BODY)?;
        let (available, debt) = sides(item)?;
        Ok(Self {
            payer_id: parties.payer,
            pipeline_id: parties.pipeline,
            balance_fnd: available.saturating_sub(debt),
            debt_fnd: debt.saturating_sub(available),
        })
    }
}
