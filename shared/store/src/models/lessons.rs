//! Lessons, in chunks that are keyed by the position of their last decision.

use aws::{Item, Query};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use learning::Lesson;

use super::Ledger;
use crate::decisions::Position;
use crate::{BODY, Store, StoreError};

/// Sorts after every position.
const END: &str = "g";

fn lessons_in(chunk: &Item) -> Result<Vec<Lesson>, StoreError> {
    chunk.json(BODY)
}

impl Store {
    /// The lessons of the decisions that `ledger` has counted, newest first, read as they are consumed.
    pub fn lessons(&self, ledger: &Ledger) -> BoxStream<'_, Result<Lesson, StoreError>> {
        let Some(through) = ledger.through else {
            return stream::empty().boxed();
        };
        let query = Query::partition(ledger.lessons_partition())
            .between("0", through.to_string())
            .descending(true);
        let pages = stream::try_unfold(Some((query, None)), move |rest| async move {
            let Some((query, start)) = rest else {
                return Ok(None);
            };
            let page = self.table.query_page(&query, start).await?;
            let chunks = stream::iter(page.items).map(|chunk| lessons_in(&chunk));
            Ok(Some((chunks, page.next.map(|next| (query, Some(next))))))
        });
        pages
            .try_flatten()
            .map_ok(|lessons| stream::iter(lessons.into_iter().rev().map(Ok)))
            .try_flatten()
            .boxed()
    }

    /// The chunk that has the lesson of the decision at `position`, if any has, and the position that it ends at.
    pub async fn lessons_around(
        &self,
        ledger: &Ledger,
        position: Position,
    ) -> Result<Option<(Position, Vec<Lesson>)>, StoreError> {
        let query = Query::partition(ledger.lessons_partition())
            .between(position.to_string(), END)
            .limit(1);
        let Some(chunk) = self.table.query(&query).await?.pop() else {
            return Ok(None);
        };
        Ok(Some((
            chunk.key().sort.parse().unwrap_or(position),
            lessons_in(&chunk)?,
        )))
    }
}
