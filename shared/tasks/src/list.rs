//! Paged lists, newest first. They come from indexes, so they may lag a write by a moment.

use std::fmt;
use std::str::FromStr;

use aws::{Index, Item, Query};
use effects::Time;
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::table::{
    BODY, BY_OWNER, BY_PAYER, BY_PIPELINE, BY_SHARD, Kind, SHARDS, STAMP, sortable,
};
use crate::{
    Account, Balance, Direction, LedgerEntry, Pipeline, PipelineId, RoutingLog, Status, Task,
    TaskError, TaskId, Tasks, Viewer,
};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;
/// Lambda's answer is at most 6 MB, after it has escaped ours.
const MAX_PAGE_BYTES: usize = 2 << 20;
/// How many rows one page looks at. A rare filter may so give a short page, and a cursor.
const MAX_EXAMINED: usize = 1000;
const READS_IN_FLIGHT: usize = 16;
/// Sorts after every stamp.
const END: &str = "~";

/// Where the next page starts.
#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(as = TaskCursor, value_type = String)]
pub struct Cursor(String);

impl FromStr for Cursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let plain = text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte));
        (plain && text.contains('.') && text.len() <= 256)
            .then(|| Self(text.into()))
            .ok_or("not a page's nextCursor")
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::text::as_text!(Cursor);

/// Which part of a list is wanted.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Listing {
    /// Only this pipeline's tasks, logs, balances or entries.
    pub pipeline_id: Option<PipelineId>,
    /// Only what was made at this time or later.
    #[param(value_type = Option<String>)]
    pub since: Option<Time>,
    /// The most rows to give: from 1 to 200. The default is 50.
    pub limit: Option<usize>,
    /// The `nextCursor` of the page before.
    #[param(value_type = Option<String>)]
    pub cursor: Option<Cursor>,
}

/// Which routing logs are wanted.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct LogFilter {
    /// Only this task's.
    pub task_id: Option<TaskId>,
    /// Only those that went this way.
    #[param(inline)]
    pub direction: Option<Direction>,
    /// Only those with at least this status code.
    pub min_status: Option<u16>,
}

/// Part of a list.
#[derive(Debug)]
pub struct Page<T> {
    pub rows: Vec<T>,
    /// Where to go on, unless the list is known to end here.
    pub next: Option<Cursor>,
}

fn stamp_of(item: &Item) -> &str {
    item.text(STAMP).unwrap_or_default()
}

impl Listing {
    fn bounds(&self) -> (String, &str) {
        (
            sortable(self.since.unwrap_or_default()),
            self.cursor.as_ref().map_or(END, |cursor| &cursor.0),
        )
    }

    fn covers(&self, item: &Item) -> bool {
        let (low, high) = self.bounds();
        (low.as_str()..high).contains(&stamp_of(item))
    }

    fn limit(&self) -> Result<usize, TaskError> {
        Some(self.limit.unwrap_or(DEFAULT_LIMIT))
            .filter(|limit| (1..=MAX_LIMIT).contains(limit))
            .ok_or_else(|| {
                TaskError::invalid("limit", format!("not a whole number from 1 to {MAX_LIMIT}"))
            })
    }

    fn admits(&self, pipeline: PipelineId) -> bool {
        self.pipeline_id.is_none_or(|wanted| wanted == pipeline)
    }

    /// The page that `row` makes of `keys`, which are the newest `examined` or all that there are.
    async fn page<T: Serialize, Row: Future<Output = Result<Option<T>, TaskError>>>(
        &self,
        keys: Vec<Item>,
        examined: usize,
        row: impl Fn(Item) -> Row,
    ) -> Result<Page<T>, TaskError> {
        let limit = self.limit()?;
        let mut left = keys.len();
        let more_unseen = keys.len() == examined;
        let read = |key: Item| {
            let cursor = Cursor(stamp_of(&key).to_owned());
            let row = row(key);
            async move { (cursor, row.await) }
        };
        let mut reads = stream::iter(keys).map(read).buffered(READS_IN_FLIGHT);
        let mut page = Page {
            rows: Vec::new(),
            next: None,
        };
        let mut bytes = 0;
        while page.rows.len() < limit
            && bytes < MAX_PAGE_BYTES
            && let Some((cursor, row)) = reads.next().await
        {
            left -= 1;
            page.next = (left > 0 || more_unseen).then_some(cursor);
            if let Some(row) = row? {
                bytes += serde_json::to_vec(&row).map_or(0, |json| json.len());
                page.rows.push(row);
            }
        }
        Ok(page)
    }
}

impl Tasks {
    /// The index partitions that hold what `viewer` may see of `kind`.
    async fn sources(
        &self,
        viewer: &Viewer,
        kind: Kind,
        listing: &Listing,
    ) -> Result<Vec<(Index, String)>, TaskError> {
        if let Some(id) = listing.pipeline_id
            && !matches!(kind, Kind::Accounts | Kind::Pipelines)
        {
            let pipeline = self.pipeline_record(id).await?;
            if viewer.reads_for(pipeline.ok_or_else(TaskError::unknown_pipeline)?.owner) {
                return Ok(vec![(BY_PIPELINE, kind.partition(id))]);
            }
        }
        Ok(match (viewer, kind) {
            (Viewer::Operator, _) | (_, Kind::Pipelines) => (0..SHARDS)
                .map(|shard| (BY_SHARD, kind.partition(shard)))
                .collect(),
            (Viewer::Account(own), _) => [BY_PAYER, BY_OWNER]
                .map(|index| (index, kind.partition(own.id)))
                .into(),
        })
    }

    /// The keys of the newest `count` items of `kind` that `viewer` may see.
    pub(crate) async fn newest(
        &self,
        viewer: &Viewer,
        kind: Kind,
        listing: &Listing,
        count: usize,
    ) -> Result<Vec<Item>, TaskError> {
        let (low, high) = listing.bounds();
        if low.as_str() > high {
            return Ok(Vec::new());
        }
        // One more, since the cursor's own row comes back too.
        let query = |(index, partition)| {
            Query::index(index, partition)
                .between(&low, high)
                .descending(true)
                .limit(count + 1)
        };
        let queries: Vec<_> = self
            .sources(viewer, kind, listing)
            .await?
            .into_iter()
            .map(query)
            .collect();
        let mut keys = try_join_all(queries.iter().map(|query| self.table.query(query)))
            .await?
            .concat();
        keys.retain(|key| listing.covers(key));
        keys.sort_by(|a, b| stamp_of(b).cmp(stamp_of(a)));
        // An owner who pays for their own pipeline is both parties.
        keys.dedup_by_key(|key| key.key());
        keys.truncate(count);
        Ok(keys)
    }

    async fn list<T: Serialize, Row: Future<Output = Result<Option<T>, TaskError>>>(
        &self,
        (viewer, kind, listing): (&Viewer, Kind, &Listing),
        filtered: bool,
        row: impl Fn(Item) -> Row,
    ) -> Result<Page<T>, TaskError> {
        let examined = if filtered || listing.pipeline_id.is_some() {
            MAX_EXAMINED
        } else {
            listing.limit()? + 1
        };
        listing
            .page(
                self.newest(viewer, kind, listing, examined).await?,
                examined,
                row,
            )
            .await
    }

    /// The whole item for an index's `key`, unless it is another pipeline's than `listing` asks for.
    async fn whole(
        &self,
        key: Item,
        kind: Kind,
        listing: &Listing,
    ) -> Result<Option<Item>, TaskError> {
        let wanted = listing.pipeline_id.map(|id| kind.partition(id));
        let item = self.table.get(&key.key()).await?;
        Ok(
            item.filter(|item| {
                wanted.is_none() || item.text(BY_PIPELINE.name) == wanted.as_deref()
            }),
        )
    }

    /// Every account, for the operator.
    pub async fn accounts(
        &self,
        viewer: &Viewer,
        listing: &Listing,
    ) -> Result<Page<Account>, TaskError> {
        viewer.require_operator()?;
        self.list((viewer, Kind::Accounts, listing), false, |key| async move {
            Ok(self.record(&key.key()).await?)
        })
        .await
    }

    /// Every pipeline, the inactive ones too.
    pub async fn pipelines(
        &self,
        viewer: &Viewer,
        listing: &Listing,
    ) -> Result<Page<Pipeline>, TaskError> {
        let row = |key: Item| async move {
            let id = key
                .key()
                .partition
                .parse()
                .map_err(|_| TaskError::NotFound)?;
            let pipeline = self.pipeline(id).await?;
            Ok(listing.admits(id).then_some(pipeline))
        };
        self.list((viewer, Kind::Pipelines, listing), false, row)
            .await
    }

    /// The viewer's tasks, in any status or in one.
    pub async fn tasks(
        &self,
        viewer: &Viewer,
        listing: &Listing,
        status: Option<Status>,
    ) -> Result<Page<Task>, TaskError> {
        let wanted = |task: &Task| {
            listing.admits(task.agent_id) && status.is_none_or(|status| status == task.status)
        };
        let row = |key: Item| async move {
            let id = key
                .key()
                .partition
                .parse()
                .map_err(|_| TaskError::NotFound)?;
            Ok(Some(self.task(viewer, id).await?).filter(wanted))
        };
        self.list((viewer, Kind::Tasks, listing), status.is_some(), row)
            .await
    }

    /// The routing logs of the viewer's tasks.
    pub async fn logs(
        &self,
        viewer: &Viewer,
        listing: &Listing,
        filter: &LogFilter,
    ) -> Result<Page<RoutingLog>, TaskError> {
        let wanted = |log: &RoutingLog| {
            filter.direction.is_none_or(|way| way == log.direction)
                && Some(log.status_code) >= filter.min_status
        };
        let log_of =
            |item: Option<Item>| Ok(item.map(|item| item.json(BODY)).transpose()?.filter(wanted));
        let Some(id) = filter.task_id else {
            let filtered = filter.direction.is_some() || filter.min_status.is_some();
            let row = |key| async move { log_of(self.whole(key, Kind::Logs, listing).await?) };
            return self
                .list((viewer, Kind::Logs, listing), filtered, row)
                .await;
        };
        let (task, logs) = self.task_and_logs(viewer, id).await?;
        let logs = logs
            .into_iter()
            .rev()
            .filter(|log| listing.covers(log) && listing.admits(task.parties.pipeline));
        listing
            .page(logs.collect(), usize::MAX, |log| {
                std::future::ready(log_of(Some(log)))
            })
            .await
    }

    /// The balances that the viewer holds, and that others hold with the viewer's pipelines.
    pub async fn balances(
        &self,
        viewer: &Viewer,
        listing: &Listing,
    ) -> Result<Page<Balance>, TaskError> {
        let row = |key| async move {
            Ok(self
                .whole(key, Kind::Balances, listing)
                .await?
                .as_ref()
                .map(Balance::of_item)
                .transpose()?)
        };
        self.list((viewer, Kind::Balances, listing), false, row)
            .await
    }

    /// The entries of those balances.
    pub async fn ledger(
        &self,
        viewer: &Viewer,
        listing: &Listing,
    ) -> Result<Page<LedgerEntry>, TaskError> {
        let row = |key| async move {
            Ok(self
                .whole(key, Kind::Entries, listing)
                .await?
                .map(|item| item.json(BODY))
                .transpose()?)
        };
        self.list((viewer, Kind::Entries, listing), false, row)
            .await
    }
}
