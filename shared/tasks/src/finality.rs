//! The second look at each credit, once its block is final. If the chain has dropped the transfer, it is reversed.

use std::time::Duration;

use aws::{AwsError, Item, Key, Query};
use effects::Time;
use futures::future::try_join_all;
use futures::{StreamExt, stream};

use crate::chain::{Block, Fate};
use crate::credit::{Credit, Mark, Standing, provisional, reversals, sortable_block};
use crate::ledger::reverse;
use crate::table::{OWED, SHARDS, sortable};
use crate::{TaskError, Tasks};

/// How many credits of each shard one check looks at, oldest first. The next check takes the rest.
const MAX_CREDITS: usize = 500;
const LOOKS_IN_FLIGHT: usize = 16;
/// How long a reversal is a problem, unless its transfer is credited again before that.
const REVERSAL_SHOWN_FOR: Duration = Duration::from_hours(24);

/// The credits that were reversed lately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reversals {
    pub count: usize,
    /// When the first of them was.
    pub since: Time,
}

impl Tasks {
    /// Makes final, or reverses, each credit whose block the chain has finalised.
    pub async fn finalise_credits(&self) -> Result<(), TaskError> {
        let oldest = |shard| {
            Query::index(OWED, provisional(self.chain.settings.chain_id, shard)).limit(MAX_CREDITS)
        };
        let queries: Vec<_> = (0..SHARDS).map(oldest).collect();
        let mut credits = try_join_all(queries.iter().map(|query| self.table.query(query)))
            .await?
            .concat();
        if credits.is_empty() {
            return Ok(());
        }
        let finalised = self.ask_node(self.chain.finalised()).await?;
        let last_final = sortable_block(finalised.number);
        credits.retain(|item| item.text(OWED.sort) <= Some(&last_final));
        let keys: Vec<_> = credits.iter().map(Item::key).collect();
        // One credit that cannot be judged must not hold up those behind it.
        let outcomes: Vec<_> = stream::iter(keys)
            .map(|key| self.finalise(key, finalised))
            .buffer_unordered(LOOKS_IN_FLIGHT)
            .collect()
            .await;
        outcomes.into_iter().collect()
    }

    async fn finalise(&self, key: Key, finalised: Block) -> Result<(), TaskError> {
        let Some(mark) = self.record::<Mark>(&key).await? else {
            return Ok(());
        };
        let Standing::Provisional(credit) = &mark.standing else {
            return Ok(());
        };
        let next = |standing| {
            Mark {
                version: mark.version + 1,
                standing,
                ..mark
            }
            .write(&key)
        };
        let fate = self
            .chain
            .fate(&credit.terms, &credit.entry, credit.block, finalised);
        // A refusal means that another check has done the same.
        match self.ask_node(fate).await? {
            Fate::Final => {
                self.table.write(next(Standing::Final)).await?;
            }
            Fate::Undecided(block) => {
                let moved = Box::new(Credit {
                    block,
                    ..*credit.clone()
                });
                self.table.write(next(Standing::Provisional(moved))).await?;
            }
            Fate::Dropped => {
                let now = self.clock.now();
                let mut writes = reverse(&credit.parties, &credit.entry, now);
                writes.push(next(Standing::Reversed { at: now }));
                if self.table.transact(writes).await?.is_applied() {
                    self.metrics.count("CreditsReversed");
                    tracing::error!(
                        "tasks: the chain has dropped a transfer, so {} is reversed",
                        credit.entry.id
                    );
                }
                self.collect_debt(&credit.parties).await?;
            }
        }
        Ok(())
    }

    /// The reversals of the last day, if there are any.
    pub async fn recent_reversals(&self) -> Result<Option<Reversals>, AwsError> {
        let from = sortable(self.clock.now() - REVERSAL_SHOWN_FOR);
        let recent = Query::index(OWED, reversals()).between(&from, "~");
        let recent = self.table.query(&recent).await?;
        let first = recent
            .first()
            .and_then(|item| item.text(OWED.sort)?.parse().ok());
        Ok(first.map(|millis| Reversals {
            count: recent.len(),
            since: Time::from_millis(millis),
        }))
    }
}
