//! Moving records in and out. An import only adds: what is in the table already stays as it is.

mod archive;
mod line;

use std::ops::AddAssign;

pub use archive::{ArchiveError, ArchiveReader, ArchiveWriter};
use aws::{Attribute, Consistency, Item, Key, Table};
use itertools::Itertools;
pub use line::{Entry, TableName};
use placement::{Board, BoardId};

use crate::decisions::Record;
use crate::suggestions::ImportedSuggestion;
use crate::{BODY, Store, StoreError, boards};

/// The sort keys of caches, of turns and of the last sweep's record.
const WORKING_NOTES: [&str; 4] = ["note", "notes", "turn", "sweep"];

/// What an import did with some records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many it wrote.
    pub added: usize,
    /// How many it left alone, because the table has one of that key.
    pub kept: usize,
}

impl Tally {
    /// `added` of `offered` records were new.
    pub fn of(added: usize, offered: usize) -> Self {
        Self {
            added,
            kept: offered - added,
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.kept += other.kept;
    }
}

impl Entry {
    /// Whether it is worth exporting: a running dispatcher makes its working notes afresh.
    pub fn is_record(&self) -> bool {
        let Key { partition, sort } = self.item.key();
        // Elsewhere a sort key may be a name that an operator chose.
        let keeps_notes =
            partition.starts_with("workspace") || partition.parse::<BoardId>().is_ok();
        !(keeps_notes && WORKING_NOTES.contains(&sort.as_str()))
    }

    /// Whether it opts a board in or out.
    pub fn is_board(&self) -> bool {
        let key = self.item.key();
        key.sort
            .parse()
            .is_ok_and(|board_id| key == boards::key(&board_id))
    }
}

/// Stores those of `items` whose key is free.
///
/// It reads and then writes in batches. A condition on each item would take 25 times the requests, and be billed
/// as a write even when it fails.
pub async fn add_missing(table: &Table, items: Vec<Item>) -> Result<Tally, StoreError> {
    let present = table
        .get_many(items.iter().map(Item::key), Consistency::Strong)
        .await?;
    let offered = items.len();
    let missing = items
        .into_iter()
        .filter(|item| !present.contains_key(&item.key()))
        .unique_by(Item::key);
    let missing: Vec<_> = missing.collect();
    let tally = Tally::of(missing.len(), offered);
    table.put_many(missing).await?;
    Ok(tally)
}

impl Store {
    /// Adds the decisions that are not here yet.
    pub async fn import_decisions(&self, mut records: Vec<Record>) -> Result<Tally, StoreError> {
        let ids: Vec<_> = records
            .iter()
            .map(|record| record.decision.id.clone())
            .collect();
        let known = self.known_decisions(&ids).await?;
        records.retain(|record| !known.contains(&record.decision.id));
        self.put_decisions(&records).await?;
        Ok(Tally::of(records.len(), ids.len()))
    }

    /// Adds the boards that were never opted in here.
    pub async fn import_boards(&self, new: &[Board]) -> Result<Tally, StoreError> {
        let item = |board: &Board| {
            Item::at(&boards::key(&board.board_id)).with(BODY, Attribute::json(board))
        };
        add_missing(&self.table, new.iter().map(item).collect()).await
    }

    /// Adds the suggestions that are not here yet.
    pub async fn import_suggestions(
        &self,
        new: Vec<ImportedSuggestion>,
    ) -> Result<Tally, StoreError> {
        let mut tally = Tally::default();
        for suggestion in new {
            let items = add_missing(&self.table, suggestion.items()).await?;
            tally += Tally::of(usize::from(items.added > 0), 1);
        }
        Ok(tally)
    }
}

#[cfg(test)]
mod tests;
