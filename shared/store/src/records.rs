//! Each board's records of its runs, and what the models have done over all boards.
//!
//! A board's records are one item, which also says how far they count. Each write is conditional on the version
//! that was read, so of two counters that saw the same runs only one stores them.

use std::collections::HashMap;

use aws::{Attribute, Consistency, Item, Key, Query, Write};
use placement::{BoardId, BoardRecords, ModelPriors, Time, Version};
use serde::{Deserialize, Serialize};

use crate::states::{board_key, put_state, version_of};
use crate::{BODY, Store, StoreError};

/// The partition that lists the boards with a past to read.
const WANTING_PAST: &str = "past-wanted";

/// A board's records, as one read found them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredRecords {
    /// The records. They are empty if nothing is stored.
    pub records: BoardRecords,
    /// The write that they were read after.
    pub version: Version,
}

/// The models' priors, and when they were summed up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredPriors {
    /// The priors.
    pub priors: ModelPriors,
    /// When.
    pub at: Time,
}

/// What ranking reads from the table.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// The records of each board that was asked for.
    pub boards: HashMap<BoardId, StoredRecords>,
    /// The models' priors.
    pub priors: StoredPriors,
}

fn records_key(board: &BoardId) -> Key {
    board_key(board, "records")
}

fn priors_key() -> Key {
    Key::new("workspace#model-priors", "note")
}

/// Records that make no sense count as none, so that the board's past is read again and replaces them.
fn records_in(item: Option<&Item>) -> StoredRecords {
    let Some(item) = item else {
        return StoredRecords::default();
    };
    let records = item.json(BODY).unwrap_or_else(|error| {
        tracing::warn!("store: these records will be counted afresh: {error}");
        BoardRecords::default()
    });
    StoredRecords {
        records,
        version: version_of(item),
    }
}

impl Store {
    /// The records of `board`, as they are now.
    pub async fn records(&self, board: &BoardId) -> Result<BoardRecords, StoreError> {
        Ok(self.stored_records(board).await?.records)
    }

    /// The same, to be changed and [saved](Store::save_records).
    pub async fn stored_records(&self, board: &BoardId) -> Result<StoredRecords, StoreError> {
        let item = self.table.get(&records_key(board)).await?;
        Ok(records_in(item.as_ref()))
    }

    /// The records of `boards` and the models' priors, in one round trip. They may be a moment old.
    pub async fn results(&self, boards: &[BoardId]) -> Result<Results, StoreError> {
        let keys: Vec<_> = boards
            .iter()
            .map(records_key)
            .chain([priors_key()])
            .collect();
        let items = self.table.get_many(keys, Consistency::Eventual).await?;
        let of_board =
            |board: &BoardId| (board.clone(), records_in(items.get(&records_key(board))));
        let priors = items
            .get(&priors_key())
            .and_then(|item| item.json(BODY).ok());
        Ok(Results {
            boards: boards.iter().map(of_board).collect(),
            priors: priors.unwrap_or_default(),
        })
    }

    /// Stores the records of `board`, unless they have changed since they were read. Says whether it did.
    ///
    /// After a refusal or an error the caller need do nothing: whatever is still uncounted shows in the next read.
    pub async fn save_records(
        &self,
        board: &BoardId,
        stored: &StoredRecords,
    ) -> Result<bool, StoreError> {
        let key = records_key(board);
        let write = put_state(&key, &stored.records, stored.version, self.chance.draw());
        Ok(self.table.write(write).await?.is_applied())
    }

    /// Puts `board` on the list of those with more runs to count than a pass reads.
    pub async fn ask_for_past(&self, board: &BoardId) -> Result<(), StoreError> {
        let item = Item::at(&Key::new(WANTING_PAST, board.as_str()));
        self.table.write(Write::put(item)).await.map(drop)
    }

    /// The boards on that list.
    pub async fn wanting_past(&self) -> Result<Vec<BoardId>, StoreError> {
        let items = self.table.query(&Query::partition(WANTING_PAST)).await?;
        Ok(items
            .iter()
            .filter_map(|item| item.key().sort.parse().ok())
            .collect())
    }

    /// Takes `board` off it.
    pub async fn stop_wanting_past(&self, board: &BoardId) -> Result<(), StoreError> {
        let key = Key::new(WANTING_PAST, board.as_str());
        self.table.write(Write::delete(&key)).await.map(drop)
    }

    /// Stores the models' priors.
    pub async fn save_priors(&self, priors: &StoredPriors) -> Result<(), StoreError> {
        let item = Item::at(&priors_key()).with(BODY, Attribute::json(priors));
        self.table.write(Write::put(item)).await.map(drop)
    }
}
