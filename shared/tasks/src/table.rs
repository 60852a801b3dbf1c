//! The table's keys and indexes.

use std::time::Duration;

use aws::{Attribute, Index, Item, Key, Schema, Write};
use effects::Time;
use serde::Serialize;

use crate::{AccountId, PipelineId};

/// The attribute that holds an item's record, as JSON.
pub(crate) const BODY: &str = "body";
pub(crate) const VERSION: &str = "version";
/// The attribute that orders every list.
pub(crate) const STAMP: &str = "stamp";
/// How many keys share what would otherwise be one key's writes.
pub(crate) const SHARDS: u8 = 4;

/// How late a queued message may be before it is taken for lost.
pub(crate) const QUEUE_GRACE: Duration = Duration::from_secs(30);

pub(crate) const BY_PAYER: Index = Index {
    name: "byPayer",
    sort: STAMP,
};
pub(crate) const BY_OWNER: Index = Index {
    name: "byOwner",
    sort: STAMP,
};
pub(crate) const BY_PIPELINE: Index = Index {
    name: "byPipeline",
    sort: STAMP,
};
pub(crate) const BY_SHARD: Index = Index {
    name: "byShard",
    sort: STAMP,
};
/// What the scheduled check must come back to, such as the tasks that have not ended, by when it should.
pub(crate) const OWED: Index = Index {
    name: "owed",
    sort: "dueAt",
};

/// The table's indexes.
pub const SCHEMA: Schema = Schema {
    indexes: &[BY_PAYER, BY_OWNER, BY_PIPELINE, BY_SHARD, OWED],
};

/// What can be listed. Each kind has its own partitions in the indexes.
#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Accounts,
    Pipelines,
    Tasks,
    Logs,
    Balances,
    Entries,
    Credits,
    Reversals,
    Payments,
    Passes,
}

impl Kind {
    pub(crate) fn partition(self, of: impl std::fmt::Display) -> String {
        format!("{self}#{of}")
    }
}

/// Whose a task, a log, a balance or a ledger entry is.
#[derive(Clone, Copy, Debug, Serialize, serde::Deserialize)]
pub(crate) struct Parties {
    pub payer: AccountId,
    pub owner: AccountId,
    pub pipeline: PipelineId,
}

impl Parties {
    /// The attributes that put an item of `kind` in both parties' lists, the pipeline's and the operator's.
    pub(crate) fn listing(
        &self,
        kind: Kind,
        shard: u8,
        stamp: String,
    ) -> [(&'static str, String); 5] {
        [
            (BY_PAYER.name, kind.partition(self.payer)),
            (BY_OWNER.name, kind.partition(self.owner)),
            (BY_PIPELINE.name, kind.partition(self.pipeline)),
            (BY_SHARD.name, kind.partition(shard)),
            (STAMP, stamp),
        ]
    }

    /// `item`, in those lists.
    pub(crate) fn list(&self, item: Item, kind: Kind, shard: u8, stamp: String) -> Item {
        self.listing(kind, shard, stamp)
            .into_iter()
            .fold(item, |item, (name, value)| item.with(name, value))
    }
}

/// The shard of an id, which is random.
pub(crate) fn shard(id: [u8; 12]) -> u8 {
    id[0] % SHARDS
}

/// `time` as text that sorts as time does.
pub(crate) fn sortable(time: Time) -> String {
    format!("{:015}", time.as_millis().max(0))
}

/// A place in a list: by time, and then by id.
pub(crate) fn stamp(time: Time, id: impl std::fmt::Display) -> String {
    format!("{}.{id}", sortable(time))
}

/// The item that holds `record` at `key`.
pub(crate) fn item(key: &Key, record: &impl Serialize) -> Item {
    Item::at(key).with(BODY, Attribute::json(record))
}

/// Stores `item` as the `version` after the one that was read, unless another writer was first.
pub(crate) fn put_version(item: Item, version: u32) -> Write {
    let read = version.checked_sub(1).map(Attribute::number);
    Write::put(item.with(VERSION, Attribute::number(version))).only_if_unchanged(VERSION, read)
}
