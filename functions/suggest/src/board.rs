//! Reading what one board's advice rests on.

use std::slice;
use std::time::Duration;

use advice::{Present, Wait, WaitingOn};
use futures::{StreamExt, TryStreamExt, stream};
use placement::{Board, BoardId, CardId, CardState, NoChoice, Phase, Time};
use store::StoreError;
use store::cache::Registry;
use store::decisions::{DecisionFilter, Listing};

use crate::Adviser;
use crate::memory::BoardMemory;

/// A decision is dated from the start of its pass, so it can turn up this long after newer ones.
const LATE_BY: Duration = Duration::from_secs(90);
const READS_IN_FLIGHT: usize = 8;

impl Adviser {
    /// Stores the advice that `board` gets now: none if it is opted out.
    pub(crate) async fn refresh(
        &self,
        Board {
            board_id: board,
            enabled,
            worth_usd,
            ..
        }: &Board,
        memory: &mut BoardMemory,
        registry: Option<&Registry>,
        now: Time,
    ) -> Result<(), StoreError> {
        if !enabled {
            return self.store.refresh_suggestions(board, Vec::new(), now).await;
        }
        self.catch_up(board, memory, now).await?;
        let (waits, caches) =
            futures::try_join!(self.waits(board), self.store.caches(slice::from_ref(board)))?;
        let stages = caches
            .get(board)
            .and_then(|cache| cache.stages.last())
            .map_or(&[][..], Vec::as_slice);
        let (min_proof, stall_after) = (self.settings.rules.min_proof, self.settings.stall_after);
        let mut found = memory.digest.advise(&Present {
            now,
            waits: &waits,
            stages,
            registry,
            min_proof,
            stall_after,
        });
        let results = advice::Results {
            records: &self.store.records(board).await?,
            worth: *worth_usd,
            rules: &self.settings.rules,
            window: self.settings.window,
            now,
        };
        found.extend(results.advise());
        self.store.refresh_suggestions(board, found, now).await
    }

    /// Oldest first, so that a read that is cut short goes on from where it stopped.
    async fn catch_up(
        &self,
        board: &BoardId,
        memory: &mut BoardMemory,
        now: Time,
    ) -> Result<(), StoreError> {
        let window_start = now - self.settings.window;
        memory.digest.forget_before(window_start);
        let since = Some(memory.complete_to.max(window_start));
        let filter = DecisionFilter {
            board: Some(board.clone()),
            since,
            ..DecisionFilter::default()
        };
        let mut records = self.store.decisions(Listing {
            filter,
            oldest_first: true,
            ..Listing::default()
        });
        while let Some(record) = records.try_next().await? {
            memory.complete_to = record.decision.created_at.min(now - LATE_BY);
            memory
                .digest
                .add(record.decision, record.candidates.parse());
        }
        memory.complete_to = now - LATE_BY;
        Ok(())
    }

    async fn waits(&self, board: &BoardId) -> Result<Vec<Wait>, StoreError> {
        let states = self.store.board_states(board).await?;
        let reads: Vec<_> = states
            .into_iter()
            .map(|(card, state)| self.wait(card, state))
            .collect();
        let waits: Vec<_> = stream::iter(reads)
            .buffered(READS_IN_FLIGHT)
            .try_collect()
            .await?;
        Ok(waits.into_iter().flatten().collect())
    }

    async fn wait(&self, card: CardId, state: CardState) -> Result<Option<Wait>, StoreError> {
        let (since, on) = match state.phase {
            Phase::Waiting { waiting, since, .. } => (since, Some(WaitingOn::Load(waiting))),
            // At the end of its ladder a card has had its agents, and waits for none.
            Phase::Undecided
            | Phase::Holding(_)
            | Phase::Declined {
                reason: NoChoice::AnyMatch,
                ..
            } => return Ok(None),
            Phase::Declined {
                decision, since, ..
            } => {
                let record = self.store.decision(&decision).await?;
                (
                    since,
                    record
                        .map(|it| WaitingOn::Change(Box::new(it.decision), it.candidates.parse())),
                )
            }
        };
        Ok(state.visit.zip(on).map(|(visit, on)| Wait {
            card,
            stage: visit.stage,
            since,
            on,
        }))
    }
}
