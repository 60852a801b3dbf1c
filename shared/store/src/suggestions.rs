//! Suggestions: one item for each board, stage and kind, and one that leads to it from its id.

use std::time::Duration;

use advice::{Advice, Evidence, Suggestion};
use aws::{Attribute, Item, Key, Query, Tried, Write};
use futures::{StreamExt, TryStreamExt, stream};
use placement::{BoardId, DecisionId, StageKey, SuggestionId, Time};
use serde::Deserialize;

use crate::{BODY, Store, StoreError, contended};

const PARTITION: &str = "suggestions";
/// Release 0.1.0 fails to list a partition that has a kind which it does not know, so later kinds are kept apart.
const SPENDING_PARTITION: &str = "suggestions#spending";
/// The attributes of an id's item that hold its suggestion's key. Those of 0.1.0 have no partition.
const LEADS_TO: &str = "leadsTo";
const LEADS_INTO: &str = "leadsInto";
const WRITES_IN_FLIGHT: usize = 8;

fn key(suggestion: &Suggestion) -> Key {
    let Advice {
        kind, stage_key, ..
    } = &suggestion.advice;
    let partition = if kind.is_about_spending() {
        SPENDING_PARTITION
    } else {
        PARTITION
    };
    Key::new(
        partition,
        format!("{}#{kind}#{stage_key}", suggestion.board_id),
    )
}

fn id_key(id: &SuggestionId) -> Key {
    Key::new(id.as_str(), "suggestion")
}

fn item(suggestion: &Suggestion) -> Item {
    Item::at(&key(suggestion)).with(BODY, Attribute::json(suggestion))
}

fn id_item(suggestion: &Suggestion) -> Item {
    let Key { partition, sort } = key(suggestion);
    Item::at(&id_key(&suggestion.id))
        .with(LEADS_TO, sort)
        .with(LEADS_INTO, partition)
}

/// Stores `suggestion` only if its item is still `read`.
fn replace(read: &Item, suggestion: &Suggestion) -> Write {
    let body = read.0.get(BODY).cloned().map(Attribute);
    Write::put(item(suggestion)).only_if_unchanged(BODY, body)
}

/// A row of the `suggestions` table of SuperDispatch v0.0.1.
#[derive(Debug, Deserialize)]
pub struct ImportedSuggestion {
    id: SuggestionId,
    kind: advice::Kind,
    board_id: BoardId,
    stage_key: StageKey,
    body: advice::Content,
    evidence: Vec<DecisionId>,
    evidence_count: usize,
    first_seen_at: Time,
    last_seen_at: Time,
    resolved_at: Option<Time>,
    dismissed_at: Option<Time>,
}

impl ImportedSuggestion {
    /// The items that stand for it here.
    pub fn items(self) -> Vec<Item> {
        let evidence = Evidence {
            decisions: self.evidence,
            decision_count: self.evidence_count,
            ..Evidence::default()
        };
        let suggestion = Suggestion {
            id: self.id,
            board_id: self.board_id,
            advice: Advice {
                kind: self.kind,
                stage_key: self.stage_key,
                content: self.body,
                evidence,
            },
            first_seen_at: self.first_seen_at,
            last_seen_at: self.last_seen_at,
            resolved_at: self.resolved_at,
            dismissed_at: self.dismissed_at,
        };
        vec![item(&suggestion), id_item(&suggestion)]
    }
}

impl Store {
    /// Whether to advise now: not if that was last done less than `gap` ago. Two runs at once do no harm.
    pub async fn take_advice_turn(&self, now: Time, gap: Duration) -> Result<bool, StoreError> {
        let key = Key::new("workspace", "advice");
        let is_due = self
            .record::<Time>(&key)
            .await?
            .is_none_or(|last| now.since(last) >= gap);
        if is_due {
            self.set_record(&key, Some(&now)).await?;
        }
        Ok(is_due)
    }

    async fn suggestion_items(&self, board: Option<&BoardId>) -> Result<Vec<Item>, StoreError> {
        let [usual, spending] = [PARTITION, SPENDING_PARTITION].map(|partition| match board {
            Some(board) => Query::partition(partition).prefixed(board.as_str()),
            None => Query::partition(partition),
        });
        let (mut items, more) =
            futures::try_join!(self.table.query(&usual), self.table.query(&spending))?;
        items.extend(more);
        Ok(items)
    }

    async fn suggestion_item(&self, id: &SuggestionId) -> Result<Option<Item>, StoreError> {
        let key_in = |item: Item| {
            let partition = item.text(LEADS_INTO).unwrap_or(PARTITION);
            Some(Key::new(partition, item.text(LEADS_TO)?))
        };
        match self.table.get(&id_key(id)).await?.and_then(key_in) {
            Some(key) => self.table.get(&key).await,
            None => Ok(None),
        }
    }

    /// The suggestions of one board or of all, in any state. A lane has one of each kind at most.
    pub async fn suggestions(
        &self,
        board: Option<&BoardId>,
    ) -> Result<Vec<Suggestion>, StoreError> {
        self.suggestion_items(board)
            .await?
            .iter()
            .map(|item| item.json(BODY))
            .collect()
    }

    pub async fn suggestion(&self, id: &SuggestionId) -> Result<Option<Suggestion>, StoreError> {
        self.suggestion_item(id)
            .await?
            .map(|item| item.json(BODY))
            .transpose()
    }

    /// Makes `found` the current advice for `board`, and resolves the rest of that board's.
    ///
    /// A suggestion that someone else changes meanwhile is left for the next run, so no dismissal is lost.
    pub async fn refresh_suggestions(
        &self,
        board: &BoardId,
        found: Vec<Advice>,
        now: Time,
    ) -> Result<(), StoreError> {
        let items = self.suggestion_items(Some(board)).await?;
        let stored = items
            .iter()
            .map(|item| item.json(BODY))
            .collect::<Result<Vec<Suggestion>, _>>()?;
        let changed = advice::reconcile(board, &stored, found, now, || self.chance.id());
        let writes = |new: &Suggestion| match stored.iter().position(|old| old.id == new.id) {
            Some(position) => vec![replace(&items[position], new)],
            None => vec![
                Write::put(item(new)).only_if_absent(),
                Write::put(id_item(new)),
            ],
        };
        let transactions: Vec<_> = changed
            .iter()
            .map(|new| self.table.transact(writes(new)))
            .collect();
        stream::iter(transactions)
            .buffer_unordered(WRITES_IN_FLIGHT)
            .try_collect::<Vec<_>>()
            .await
            .map(drop)
    }

    /// Dismisses the suggestion `id`, unless it is dismissed already, and returns it.
    pub async fn dismiss_suggestion(
        &self,
        id: &SuggestionId,
        now: Time,
    ) -> Result<Option<Suggestion>, StoreError> {
        let attempt = |()| async {
            let Some(read) = self.suggestion_item(id).await? else {
                return Ok(Tried::Done(None));
            };
            let mut suggestion: Suggestion = read.json(BODY)?;
            if suggestion.dismissed_at.is_some() {
                return Ok(Tried::Done(Some(suggestion)));
            }
            suggestion.dismissed_at = Some(now);
            let written = self.table.write(replace(&read, &suggestion)).await?;
            Ok(written.done_with(Some(suggestion)))
        };
        let dismissed = self.table.retry_races((), attempt).await?;
        dismissed.ok_or_else(|| contended(format!("dismiss suggestion {id}")))
    }
}
