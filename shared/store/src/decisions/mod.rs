//! Decisions: one small item each, found by id or through an index, with their candidates.

mod blobs;
mod candidates;
mod indexes;
mod list;
mod memory;
mod packing;
mod position;
#[cfg(test)]
mod tests;
mod workspaces;
mod write;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use aws::{Consistency, Item, Key};
pub use candidates::StoredCandidates;
pub(crate) use indexes::INDEXES;
pub use list::{DecisionFilter, Listing, Page};
pub(crate) use memory::Memory;
use placement::{Decision, DecisionId, Settlement};
pub use position::{NotACursor, Position};
pub(crate) use write::settle;

use crate::{BODY, Store, StoreError};

/// How the decision ended. It stands apart from the body, so that settling needs no read.
const SETTLED: &str = "settled";
/// The detailed candidates, compressed. Without it they are in a blob of their own.
const DETAILED: &str = "detailed";
/// The hash of the workspace. Without it every agent is detailed.
const WORKSPACE: &str = "workspace";

/// A decision and all that is kept with it.
#[derive(Clone, Debug)]
pub struct Record {
    /// The decision, as it stands now.
    pub decision: Decision,
    /// Orders the decisions of one millisecond.
    pub sequence: u64,
    /// Every agent, as it saw them.
    pub candidates: StoredCandidates,
}

impl Record {
    /// Its place among all decisions.
    pub fn position(&self) -> Position {
        Position::of(&self.decision, self.sequence)
    }
}

fn key(id: &DecisionId) -> Key {
    Key::new(id.as_str(), "decision")
}

/// The decision in `item`. Settling one that the retention has removed leaves an item with none.
fn decision_in(item: &Item) -> Result<Option<Decision>, StoreError> {
    let Some(decision) = item.optional_json::<Decision>(BODY)? else {
        return Ok(None);
    };
    Ok(Some(match item.optional_json(SETTLED)? {
        Some(Settlement {
            reservation,
            reservation_refused,
            outcome,
        }) => Decision {
            reservation: reservation.or(decision.reservation),
            reservation_refused,
            outcome: Some(outcome),
            ..decision
        },
        None => decision,
    }))
}

impl Store {
    /// The same store, whose new decisions DynamoDB deletes once they are `retention` old.
    pub fn keeping_decisions_for(self, retention: Option<Duration>) -> Self {
        Self {
            decisions: Arc::new(Memory {
                retention,
                ..Memory::default()
            }),
            ..self
        }
    }

    pub async fn decision(&self, id: &DecisionId) -> Result<Option<Record>, StoreError> {
        let Some(item) = self.table.get(&key(id)).await? else {
            return Ok(None);
        };
        let Some(mut decision) = decision_in(&item)? else {
            return Ok(None);
        };
        self.add_open_holds(vec![&mut decision]).await?;
        self.with_candidates(decision, &item).await.map(Some)
    }

    /// Those of `ids` that were recorded here.
    pub async fn known_decisions(
        &self,
        ids: &[DecisionId],
    ) -> Result<HashSet<DecisionId>, StoreError> {
        let items = self
            .table
            .get_many(ids.iter().map(key), Consistency::Strong)
            .await?;
        Ok(ids
            .iter()
            .filter(|id| items.contains_key(&key(id)))
            .cloned()
            .collect())
    }

    /// Until a decision settles, its hold is on its card's state alone, which saves a write of the decision.
    async fn add_open_holds(&self, mut decisions: Vec<&mut Decision>) -> Result<(), StoreError> {
        decisions
            .retain(|it| it.chosen.is_some() && it.outcome.is_none() && it.reservation.is_none());
        let cards: Vec<_> = decisions.iter().map(|decision| decision.card()).collect();
        let states = self.card_states(&cards).await?;
        for decision in decisions {
            let state = states.get(&decision.card());
            decision.reservation = state.and_then(|state| state.reservation_of(&decision.id));
        }
        Ok(())
    }

    async fn with_candidates(&self, decision: Decision, item: &Item) -> Result<Record, StoreError> {
        let detailed = match item.bytes(DETAILED) {
            Some(packed) => packing::unpack(packed, &decision.id)?,
            None => self.read_blob(&blobs::of_candidates(&decision.id)).await?,
        };
        let workspace = match item.text(WORKSPACE) {
            Some(hash) => self.workspace(hash).await?,
            None => Arc::default(),
        };
        let (history_read, detailed) = detailed;
        let candidates = StoredCandidates {
            workspace,
            history_read,
            detailed,
        };
        Ok(Record {
            decision,
            sequence: Position::in_item(item)?.sequence(),
            candidates,
        })
    }
}
