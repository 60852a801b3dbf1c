//! Lets the passes of one process that want the same roster share one read of it.
//!
//! A roster can take 5 s. Without this, every event that came meanwhile would ask for it again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use placement::{BoardId, RosterRow, Time};
use suite::SuiteError;
use tokio::sync::OnceCell;

/// A roster or its failure, and when the read was started. `None` if the budget did not allow a read.
pub(crate) type RosterRead = Option<(Result<Vec<RosterRow>, SuiteError>, Time)>;

/// The reads that are under way. Each is forgotten once the last pass that wanted it has its answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedRosters(Arc<Mutex<HashMap<BoardId, Weak<OnceCell<RosterRead>>>>>);

impl SharedRosters {
    /// The answer of the read of `board` that is under way, or else of `read`.
    pub async fn get<F>(&self, board: &BoardId, read: impl Fn() -> F) -> RosterRead
    where
        F: Future<Output = RosterRead>,
    {
        let cell = self.cell(board);
        let mut is_own = false;
        let own_read = || {
            is_own = true;
            read()
        };
        match cell.get_or_init(own_read).await.clone() {
            // The budget refused another pass, whose priority may have been lower than ours.
            None if !is_own => read().await,
            answer => answer,
        }
    }

    fn cell(&self, board: &BoardId) -> Arc<OnceCell<RosterRead>> {
        let mut reads = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = reads.entry(board.clone()).or_default();
        let under_way = entry.upgrade().filter(|cell| !cell.initialized());
        under_way.unwrap_or_else(|| {
            let cell = Arc::default();
            *entry = Arc::downgrade(&cell);
            cell
        })
    }
}
