//! The boards that were opted in, and the pause of the whole workspace.

use aws::{Attribute, Item, Key, Query, Tried, Write, Written};
use placement::{Board, BoardId, Stop};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{BODY, Store, StoreError, contended};

const PARTITION: &str = "boards";
/// A random mark of the write that last changed a board.
const REVISION: &str = "revision";

pub(crate) fn key(board_id: &BoardId) -> Key {
    Key::new(PARTITION, board_id.as_str())
}

pub(crate) fn pause_key() -> Key {
    Key::new("workspace", "pause")
}

impl Store {
    /// The record in the body of the item at `key`.
    pub(crate) async fn record<T: DeserializeOwned>(
        &self,
        key: &Key,
    ) -> Result<Option<T>, StoreError> {
        self.table
            .get(key)
            .await?
            .map(|item| item.json(BODY))
            .transpose()
    }

    /// Stores `record` as the body of the item at `key`, or removes that item.
    pub(crate) async fn set_record(
        &self,
        key: &Key,
        record: Option<&impl Serialize>,
    ) -> Result<(), StoreError> {
        let write = match record {
            Some(record) => Write::put(Item::at(key).with(BODY, Attribute::json(record))),
            None => Write::delete(key),
        };
        self.table.write(write).await.map(drop)
    }

    /// Every board that is or was opted in, by id.
    pub async fn boards(&self) -> Result<Vec<Board>, StoreError> {
        self.table
            .query(&Query::partition(PARTITION))
            .await?
            .iter()
            .map(|item| item.json(BODY))
            .collect()
    }

    /// The board, if it was ever opted in.
    pub async fn board(&self, board_id: &BoardId) -> Result<Option<Board>, StoreError> {
        self.record(&key(board_id)).await
    }

    /// Stores what `change` makes of the board, if anything, and returns that.
    ///
    /// When another change gets in between, `change` is called again on its result, so neither is lost.
    pub async fn change_board(
        &self,
        board_id: &BoardId,
        change: impl Fn(Option<Board>) -> Option<Board>,
    ) -> Result<Option<Board>, StoreError> {
        let key = key(board_id);
        let revision = self.chance.hex(8);
        let attempt = async |stored: Option<Item>| {
            let board = stored.as_ref().map(|item| item.json(BODY)).transpose()?;
            let read_at = stored.as_ref().and_then(|item| item.text(REVISION));
            // The SDK repeats a write whose reply was lost, and the repeat then meets this very change.
            if read_at == Some(&revision) {
                return Ok(Tried::Done(board));
            }
            let Some(changed) = change(board) else {
                return Ok(Tried::Done(None));
            };
            let item = Item::at(&key)
                .with(BODY, Attribute::json(&changed))
                .with(REVISION, revision.as_str());
            let write = Write::put(item).only_if_unchanged(REVISION, read_at);
            Ok(match self.table.write(write).await? {
                Written::Applied => Tried::Done(Some(changed)),
                Written::Refused(met) => Tried::Again(met.into_iter().find_map(|(_, item)| item)),
            })
        };
        let stored = self.table.get(&key).await?;
        let board = self.table.retry_races(stored, attempt).await?;
        board.ok_or_else(|| contended(format!("change board {board_id}")))
    }

    /// The pause of the whole workspace, which may have run out.
    pub async fn pause(&self) -> Result<Option<Stop>, StoreError> {
        self.record(&pause_key()).await
    }

    /// Pauses the whole workspace, or resumes it.
    pub async fn set_pause(&self, pause: Option<&Stop>) -> Result<(), StoreError> {
        self.set_record(&pause_key(), pause).await
    }
}

#[cfg(test)]
mod tests {
    use placement::Time;

    use super::*;
    use crate::format::tests::store;

    #[tokio::test]
    async fn changes_made_at_once_are_all_kept() {
        let store = store().await;
        let id = BoardId::from(1);
        let add_one = |stored: Option<Board>| {
            let board = stored.unwrap_or_else(|| Board::new(id.clone(), Time::default()));
            Some(Board {
                gather_seconds: board.gather_seconds + 1,
                ..board
            })
        };
        futures::future::try_join_all((0..10).map(|_| store.change_board(&id, add_one)))
            .await
            .unwrap();
        assert_eq!(store.board(&id).await.unwrap().unwrap().gather_seconds, 10);
    }
}
