//! The marks by which a transfer is credited only once.

use aws::{Attribute, AwsError, Key, Query, Write};
use effects::Time;
use serde::{Deserialize, Serialize};

use crate::chain::{Block, Transfer};
use crate::table::{BODY, Kind, OWED, Parties, VERSION, item, put_version, shard, sortable};
use crate::{Address, LedgerEntry, PaymentTerms, PipelineId, Tasks, TransactionHash};

/// Says that a transaction's transfers of one token, from one wallet to one address, have been credited.
///
/// It is kept for ever. It covers all such logs at once, and is not keyed by log index, because a
/// reorganisation can give the same transfer another index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub token: Address,
    pub pipeline: PipelineId,
    #[serde(default)]
    pub version: u32,
    #[serde(default)]
    pub standing: Standing,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Standing {
    /// It has its confirmations, and the chain could still drop it.
    Provisional(Box<Credit>),
    #[default]
    Final,
    /// The chain dropped it. If it is mined again, it can be credited again.
    Reversed { at: Time },
}

/// All that is needed to look at a credited transfer again, and to take the credit back.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Credit {
    pub parties: Parties,
    pub terms: PaymentTerms,
    pub entry: LedgerEntry,
    pub block: Block,
}

/// The partition of the index `owed` that lists reversals by their time. They are too rare to need shards.
pub(crate) fn reversals() -> String {
    Kind::Reversals.partition(0)
}

/// A partition of the index `owed` that lists provisional credits by their block.
pub(crate) fn provisional(chain_id: u64, shard: u8) -> String {
    Kind::Credits.partition(format_args!("{chain_id}#{shard}"))
}

/// A block's number as text that sorts as numbers do.
pub(crate) fn sortable_block(number: u64) -> String {
    format!("{number:020}")
}

fn partition(terms: &PaymentTerms, hash: TransactionHash) -> String {
    format!(
        "payment#{}#{hash}#{}#{}",
        terms.chain_id, terms.from, terms.to
    )
}

impl Mark {
    pub(crate) fn is_credited(&self) -> bool {
        !matches!(self.standing, Standing::Reversed { .. })
    }

    /// Stores this version of the mark at `key`, unless another writer was first.
    pub(crate) fn write(&self, key: &Key) -> Write {
        let stored = item(key, self);
        let stored = match &self.standing {
            Standing::Provisional(credit) => stored
                .with(
                    OWED.name,
                    provisional(credit.terms.chain_id, shard(credit.parties.payer.0)),
                )
                .with(OWED.sort, sortable_block(credit.block.number)),
            Standing::Reversed { at } => stored
                .with(OWED.name, reversals())
                .with(OWED.sort, sortable(*at)),
            Standing::Final => stored,
        };
        match self.version {
            // Marks from before there were versions have none, so the lack of one does not show that there is no mark.
            0 => Write::put(stored.with(VERSION, Attribute::number(0))).only_if_absent(),
            version => put_version(stored, version),
        }
    }
}

impl Credit {
    /// The entry and the mark that credit `transfer`, unless one of `marks` shows that it has been.
    /// `debit` is that of the task which cites it.
    pub(crate) fn of(
        transfer: &Transfer,
        marks: &[Mark],
        terms: &PaymentTerms,
        parties: Parties,
        debit: &LedgerEntry,
    ) -> Option<(LedgerEntry, Write)> {
        let version = match marks.iter().find(|mark| mark.token == transfer.token) {
            Some(mark) if mark.is_credited() => return None,
            Some(reversed) => reversed.version + 1,
            None => 0,
        };
        let entry = LedgerEntry::credit(transfer, debit, version);
        let standing = if transfer.is_empty() {
            Standing::Final
        } else {
            Standing::Provisional(Box::new(Self {
                parties,
                terms: terms.clone(),
                entry: entry.clone(),
                block: transfer.block,
            }))
        };
        let mark = Mark {
            token: transfer.token,
            pipeline: parties.pipeline,
            version,
            standing,
        };
        let key = Key::new(
            partition(terms, debit.transaction_hash),
            transfer.token.to_string(),
        );
        Some((entry, mark.write(&key)))
    }
}

impl Tasks {
    /// The marks of the transaction `hash`, between the two addresses of `terms`.
    pub(crate) async fn marks(
        &self,
        terms: &PaymentTerms,
        hash: TransactionHash,
    ) -> Result<Vec<Mark>, AwsError> {
        let items = self
            .table
            .query(&Query::partition(partition(terms, hash)))
            .await?;
        items.iter().map(|item| item.json(BODY)).collect()
    }
}
