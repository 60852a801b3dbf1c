//! Counting runs into a board's stored records.

use placement::{BoardId, Counting};
use store::records::StoredRecords;
use store::{Store, StoreError};

/// Counts into `stored`, and saves them unless they have changed since they were read. Says whether it did.
///
/// Only the writer that wins adds to the stats, so they too count each run once.
pub(super) async fn count_and_save(
    store: &Store,
    board: &BoardId,
    stored: &mut StoredRecords,
    counting: Counting<'_>,
) -> Result<bool, StoreError> {
    let work = stored.records.count(counting);
    let is_saved = store.save_records(board, stored).await?;
    if is_saved && let Err(error) = store.count_work(board, &work).await {
        tracing::warn!(%board, "loop: the stats will lack some runs of {board}: {error}");
    }
    Ok(is_saved)
}
