//! Lists of decisions: the sparsest index gives their keys in order, and the other filters are applied here.

use aws::{Consistency, Item, Key, Query};
use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use placement::{AgentId, BoardId, CardId, CardRef, Decision, NoChoice, StageKey, Status, Time};

use super::indexes::Group;
use super::{Position, Record, StoredCandidates, decision_in};
use crate::{Store, StoreError};

/// How many keys are read from an index at a time.
const BATCH: usize = 400;
/// A page ends after looking at this many decisions, however few of them matched.
const MAX_EXAMINED: usize = 2_000;
/// A page ends before its JSON passes this, which leaves room for escaping within Lambda's 6 MB.
const MAX_PAGE_BYTES: usize = 3_500_000;
/// The JSON of a decision without its candidates, rounded up.
const DECISION_BYTES: usize = 1_000;
const CANDIDATE_READS_IN_FLIGHT: usize = 4;

/// Which decisions to list. Each field that is set must match.
#[derive(Clone, Debug, Default)]
pub struct DecisionFilter {
    pub board: Option<BoardId>,
    /// Their card. It has an index only together with `board`.
    pub card: Option<CardId>,
    /// The agent that they chose.
    pub agent: Option<AgentId>,
    pub stage: Option<StageKey>,
    /// Why they chose nobody.
    pub reason: Option<NoChoice>,
    /// How they ended.
    pub outcome: Option<Status>,
    /// Made at or after this.
    pub since: Option<Time>,
    /// Made before this.
    pub before: Option<Time>,
}

impl DecisionFilter {
    /// Groups that each hold every match.
    fn groups(&self) -> Vec<Group> {
        if let Some((board, card)) = self.board.as_ref().zip(self.card.as_ref()) {
            return vec![Group::card(&CardRef::new(board, card))];
        }
        let groups = [
            self.agent.as_ref().map(Group::agent),
            self.reason.map(Group::reason),
            self.outcome.map(Group::outcome),
            self.board.as_ref().map(Group::board),
            self.stage.as_ref().map(Group::stage),
        ];
        let groups = groups.into_iter().flatten().collect_vec();
        if groups.is_empty() {
            vec![Group::all()]
        } else {
            groups
        }
    }

    fn admits(&self, decision: &Decision) -> bool {
        fn fits<T: PartialEq>(wanted: &Option<T>, found: Option<&T>) -> bool {
            wanted.is_none() || wanted.as_ref() == found
        }
        fits(&self.board, Some(&decision.board_id))
            && fits(&self.card, Some(&decision.card_id))
            && fits(&self.agent, decision.chosen.as_ref())
            && fits(&self.stage, Some(&decision.stage_key))
            && fits(&self.reason, decision.reason.as_ref())
            && fits(
                &self.outcome,
                decision.outcome.as_ref().map(|outcome| &outcome.status),
            )
    }
}

/// A list to read. By default: every decision, newest first, with its candidates.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub filter: DecisionFilter,
    pub oldest_first: bool,
    /// The list goes on after this position.
    pub after: Option<Position>,
    /// Whether to leave the candidates unread, and empty.
    pub without_candidates: bool,
}

impl Listing {
    /// The lowest and highest position that is left to read, if any is.
    fn range(&self) -> Option<(Position, Position)> {
        let mut low = self
            .filter
            .since
            .map_or(Position::FIRST, Position::start_of);
        let mut high = self
            .filter
            .before
            .map_or(Some(Position::LAST), |it| Position::start_of(it).previous())?;
        match self.after {
            Some(after) if self.oldest_first => low = low.max(after.next()?),
            Some(after) => high = high.min(after.previous()?),
            None => {}
        }
        (low <= high).then_some((low, high))
    }
}

/// Part of a list.
#[derive(Debug, Default)]
pub struct Page {
    /// The decisions, in order. There may be few, or none, and still a next page.
    pub records: Vec<Record>,
    /// What the next page comes after, if there is one.
    pub next: Option<Position>,
}

/// One entry of an index, and its decision if the filter admits it.
type Examined<T> = (Position, Option<T>);

impl Store {
    /// The whole list, read as it is consumed. A decision shows once the index has it, as a rule within a second.
    pub fn decisions(&self, listing: Listing) -> BoxStream<'_, Result<Record, StoreError>> {
        self.examine(listing, BATCH)
            .try_filter_map(async |(_, record)| Ok(record))
            .boxed()
    }

    /// The start of the list: at most `limit` decisions, for a bounded amount of work and of JSON.
    pub async fn decision_page(&self, listing: Listing, limit: usize) -> Result<Page, StoreError> {
        // One entry more than the page needs tells whether there is a next page.
        let mut entries = self.examine(listing, limit + 1);
        let mut records = Vec::new();
        let mut last = None;
        let mut examined = 0;
        let mut bytes = 0;
        while let Some((position, record)) = entries.try_next().await? {
            bytes += record
                .as_ref()
                .map_or(0, |record| DECISION_BYTES + record.candidates.json_bytes());
            let full = records.len() >= limit || (bytes > MAX_PAGE_BYTES && !records.is_empty());
            if full || examined == MAX_EXAMINED {
                return Ok(Page {
                    records,
                    next: last,
                });
            }
            records.extend(record);
            (last, examined) = (Some(position), examined + 1);
        }
        Ok(Page {
            records,
            next: None,
        })
    }

    fn examine(
        &self,
        listing: Listing,
        first_batch: usize,
    ) -> BoxStream<'_, Result<Examined<Record>, StoreError>> {
        let without_candidates = listing.without_candidates;
        let batches = stream::try_unfold(Some((listing, first_batch)), move |rest| async move {
            let Some((listing, size)) = rest else {
                return Ok(None);
            };
            let batch = self.read_batch(&listing, size).await?;
            let after = batch.get(size - 1).map(|(position, _)| *position);
            let rest = after
                .is_some()
                .then_some((Listing { after, ..listing }, BATCH));
            Ok(Some((stream::iter(batch).map(Ok), rest)))
        });
        let complete = move |(position, found): Examined<(Decision, Item)>| async move {
            let record = match found {
                Some((decision, _)) if without_candidates => Some(Record {
                    decision,
                    sequence: position.sequence(),
                    candidates: StoredCandidates::default(),
                }),
                Some((decision, item)) => Some(self.with_candidates(decision, &item).await?),
                None => None,
            };
            Ok((position, record))
        };
        // Reading ahead stays within a batch, so a page that is full starts no query for the next.
        let completed = move |batch| {
            TryStreamExt::map_ok(batch, complete).try_buffered(CANDIDATE_READS_IN_FLIGHT)
        };
        batches.map_ok(completed).try_flatten().boxed()
    }

    async fn read_batch(
        &self,
        listing: &Listing,
        size: usize,
    ) -> Result<Vec<Examined<(Decision, Item)>>, StoreError> {
        let entries = self.sparsest_entries(listing, size).await?;
        let keys: Vec<_> = entries.iter().map(|(_, key)| key.clone()).collect();
        // A weaker read could miss a decision that the index already has, and the list would skip it.
        let mut items = self.table.get_many(keys, Consistency::Strong).await?;
        let mut batch = Vec::new();
        for (position, key) in entries {
            let item = items.remove(&key).unwrap_or_default();
            let decision = decision_in(&item)?.filter(|decision| listing.filter.admits(decision));
            batch.push((position, decision.map(|decision| (decision, item))));
        }
        let decisions = batch
            .iter_mut()
            .filter_map(|(_, found)| Some(&mut found.as_mut()?.0))
            .collect();
        self.add_open_holds(decisions).await?;
        Ok(batch)
    }

    /// The next `size` entries of the group in which that many reach furthest. Keys are cheap, and items are not.
    async fn sparsest_entries(
        &self,
        listing: &Listing,
        size: usize,
    ) -> Result<Vec<(Position, Key)>, StoreError> {
        let reads = listing
            .filter
            .groups()
            .into_iter()
            .map(|group| self.index_entries(group, listing, size));
        let sparser = |one: &Vec<(Position, Key)>, other: &Vec<(Position, Key)>| {
            let further = if listing.oldest_first {
                other.last().cmp(&one.last())
            } else {
                one.last().cmp(&other.last())
            };
            one.len().cmp(&other.len()).then(further)
        };
        Ok(try_join_all(reads)
            .await?
            .into_iter()
            .min_by(sparser)
            .unwrap_or_default())
    }

    /// The next `size` entries of `group`, merged from the next `size` of each shard.
    async fn index_entries(
        &self,
        group: Group,
        listing: &Listing,
        size: usize,
    ) -> Result<Vec<(Position, Key)>, StoreError> {
        let Some((low, high)) = listing.range() else {
            return Ok(Vec::new());
        };
        let query = |partition| {
            let query =
                Query::index(group.index, partition).between(low.to_string(), high.to_string());
            query.descending(!listing.oldest_first).limit(size)
        };
        let queries: Vec<_> = group.partitions().map(query).collect();
        let shards = try_join_all(queries.iter().map(|query| self.table.query(query))).await?;
        let entry = |item: &Item| Ok((Position::in_item(item)?, item.key()));
        let mut entries: Vec<_> = shards
            .iter()
            .flatten()
            .map(entry)
            .try_collect::<_, _, StoreError>()?;
        entries.sort_unstable();
        if !listing.oldest_first {
            entries.reverse();
        }
        entries.truncate(size);
        Ok(entries)
    }
}
