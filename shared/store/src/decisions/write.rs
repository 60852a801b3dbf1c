//! Recording a decision, settling it, and importing one whole.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use aws::{Attribute, Item, Key, Write};
use futures::future::{join_all, try_join_all};
use placement::{Candidates, Decision, DecisionId, Listed, Settlement};
use serde::Serialize;

use super::indexes::Group;
use super::packing;
use super::position::ORDER;
use super::{DETAILED, Position, Record, SETTLED, WORKSPACE, blobs, key};
use crate::{BODY, Store, StoreError};

/// A transaction and a settling each pay for the whole item, so larger candidates are written apart, once.
const MAX_RIDING_BYTES: usize = 32 * 1024;

/// A decision that is ready to be committed.
#[derive(Debug)]
pub(crate) struct NewDecision {
    /// Records it. All that it refers to is stored already.
    pub write: Write,
    own_parts: Vec<Key>,
}

/// Records how decision `id` ended. The first settlement stands, so a repeat changes nothing.
pub(crate) fn settle(id: &DecisionId, settlement: &Settlement) -> Write {
    let group = Group::outcome(settlement.outcome.status);
    let once = |name: &str, value: &str| format!("{name} = if_not_exists({name}, {value})");
    Write::update(
        &key(id),
        format!(
            "SET {}, {}",
            once(SETTLED, ":settled"),
            once(group.index.name, ":group")
        ),
    )
    .value(":settled", Attribute::json(settlement))
    .value(":group", group.partition_of(id))
}

impl Store {
    /// Stores what cannot ride along with `decision`, and gives the write that records it.
    pub(crate) async fn new_decision(
        &self,
        decision: &Decision,
        candidates: &Candidates,
    ) -> Result<NewDecision, StoreError> {
        let sequence = self.decisions.recorded.fetch_add(1, Ordering::Relaxed);
        let Candidates {
            workspace,
            history_read,
            detailed,
        } = candidates;
        let (item, own_parts) = self
            .prepare(decision, sequence, workspace, *history_read, detailed)
            .await?;
        Ok(NewDecision {
            write: Write::put(item),
            own_parts,
        })
    }

    /// Removes what was stored for a decision that is known not to have been committed.
    pub(crate) async fn abandon(&self, decision: NewDecision) {
        let deletes = decision
            .own_parts
            .iter()
            .map(|key| self.table.write(Write::delete(key)));
        for error in join_all(deletes).await.into_iter().filter_map(Result::err) {
            tracing::warn!("store: the candidates of a lost race stay behind: {error}");
        }
    }

    /// Stores decisions that were made elsewhere, each over any that has its id. Their ids must differ.
    pub async fn put_decisions(&self, records: &[Record]) -> Result<(), StoreError> {
        let prepared = records.iter().map(
            |Record {
                 decision,
                 sequence,
                 candidates,
             }| {
                self.prepare(
                    decision,
                    *sequence,
                    &candidates.workspace,
                    candidates.history_read,
                    &candidates.detailed,
                )
            },
        );
        self.table
            .put_many(
                try_join_all(prepared)
                    .await?
                    .into_iter()
                    .map(|(item, _)| item)
                    .collect(),
            )
            .await
    }

    /// The decision's item, and the keys of the parts that were stored for it alone.
    async fn prepare(
        &self,
        decision: &Decision,
        sequence: u64,
        workspace: &Arc<[Listed]>,
        history_read: bool,
        detailed: &[(usize, impl Serialize)],
    ) -> Result<(Item, Vec<Key>), StoreError> {
        let retained = |item: Item| match self.decisions.retention {
            Some(retention) => item.expiring(decision.created_at + retention),
            None => item,
        };
        let mut item = retained(Item::at(&key(&decision.id)))
            .with(BODY, Attribute::json(decision))
            .with(ORDER, Position::of(decision, sequence).to_string());
        for group in Group::all_of(decision) {
            item = item.with(group.index.name, group.partition_of(&decision.id));
        }
        if detailed.len() < workspace.len() {
            item = item.with(WORKSPACE, self.share_workspace(workspace).await?);
        }
        let packed = packing::pack(&(history_read, detailed));
        if packed.len() <= MAX_RIDING_BYTES {
            return Ok((item.with(DETAILED, packed), Vec::new()));
        }
        let parts = blobs::parts(&blobs::of_candidates(&decision.id), &packed);
        let keys = parts.iter().map(Item::key).collect();
        Box::pin(
            self.table
                .put_many(parts.into_iter().map(retained).collect()),
        )
        .await?;
        Ok((item, keys))
    }
}
