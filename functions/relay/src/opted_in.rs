//! Which boards are opted in, remembered briefly to keep a read of the table off the way to a hold.

use std::collections::HashMap;
use std::time::Duration;

use placement::{Board, BoardId, Time};
use store::{Store, StoreError};
use tokio::sync::Mutex;

const REMEMBERED_FOR: Duration = Duration::from_secs(5);

/// Only a yes is remembered. A stale yes costs a message that the pass discards; a stale no loses an event.
pub(crate) struct OptedIn {
    store: Store,
    seen: Mutex<HashMap<BoardId, (Time, Board)>>,
}

impl OptedIn {
    pub(crate) fn new(store: Store) -> Self {
        Self {
            store,
            seen: Mutex::default(),
        }
    }

    /// The board, if it is opted in.
    pub(crate) async fn get(
        &self,
        board_id: &BoardId,
        now: Time,
    ) -> Result<Option<Board>, StoreError> {
        if let Some((_, board)) = self
            .seen
            .lock()
            .await
            .get(board_id)
            .filter(|(until, _)| now < *until)
        {
            return Ok(Some(board.clone()));
        }
        let board = self
            .store
            .board(board_id)
            .await?
            .filter(|board| board.enabled);
        if let Some(board) = &board {
            self.seen
                .lock()
                .await
                .insert(board_id.clone(), (now + REMEMBERED_FOR, board.clone()));
        }
        Ok(board)
    }
}
