//! What ranking by results reads: a board's records, and the attempts of the cards that may be retries.
//!
//! None of it can fail a card. Without records a lane is ranked by the score's terms, and without its attempts a
//! card's last agent is taken for the one that failed it.

use futures::future::join_all;
use itertools::Itertools;
use placement::{BoardId, Card, CardId, CardRef, CardSnapshot, Pool, Run};
use store::StoreError;
use store::health::Dependency;
use store::records::Results;

use super::board::BoardReading;
use super::group::Group;
use super::reader::Reader;
use crate::monitor::{Monitor, table_fault};
use crate::pass_state::Counts;
use crate::patience::{PATIENCE, runs_in_time};

/// Of a group's cards that have had a run, the attempts are read for so many new ones and so many that already wait.
/// A backlog would otherwise cost a request for each of its cards in every sweep.
const NEW_CARDS_READ: usize = 32;
const WAITING_CARDS_READ: usize = 4;

impl Reader<'_> {
    /// `None` unless they are `wanted`.
    pub(super) async fn results(
        &self,
        board: &BoardId,
        wanted: bool,
    ) -> Option<Result<Results, StoreError>> {
        if !wanted {
            return None;
        }
        let read = tokio::time::timeout(PATIENCE, Box::pin(self.sources.results(board))).await;
        Some(read.unwrap_or_else(|late| Err(StoreError::new("read the records", late))))
    }

    /// The attempts of `card`, unless they are failing or slow.
    pub(super) async fn earlier_runs(&self, card: &CardRef, monitor: &Monitor) -> Option<Vec<Run>> {
        if !monitor.may_try(&Dependency::Runs, self.now()) {
            return None;
        }
        let read = async {
            match self.sources.attempts(card).await {
                (Err(error), _) if error.is_gone() => Ok(Vec::new()),
                (answer, _) => answer,
            }
        };
        runs_in_time(read, monitor, self.now()).await
    }

    /// The same for each of `cards` that has an answer.
    pub(super) async fn earlier_runs_of(
        &self,
        board: &BoardId,
        cards: Vec<CardId>,
        monitor: &Monitor,
    ) -> Vec<(CardId, Vec<Run>)> {
        let mut reads = Vec::new();
        for card in cards {
            reads.push(async move {
                let runs = self
                    .earlier_runs(&CardRef::new(board, &card), monitor)
                    .await?;
                Some((card, runs))
            });
        }
        join_all(reads).await.into_iter().flatten().collect()
    }
}

impl BoardReading<'_> {
    pub fn take_in_results(&mut self, results: Option<Result<Results, StoreError>>) {
        match results {
            None => {}
            Some(Ok(mut results)) => {
                self.read.monitor.worked(Dependency::Records);
                self.read.counts = Some(Counts {
                    stored: results.boards.remove(&self.id).unwrap_or_default(),
                    priors: results.priors,
                });
            }
            Some(Err(error)) => {
                self.read
                    .monitor
                    .failed(Dependency::Records, table_fault(&error));
            }
        }
        // A sweep keeps what it has read of every board, and most boards have nothing to count.
        let counts = self.read.counts.as_ref();
        if counts.is_none_or(|counts| counts.stored.records.uncounted(&self.read.past).is_empty()) {
            self.read.past = Vec::new();
        }
    }

    pub fn rank_by_results(&self, pool: &mut Pool) {
        if let Some(Counts { stored, priors }) = &self.read.counts {
            let rules = &self.reader.sources.settings().rules;
            let worth = self.read.board.worth_usd;
            pool.apply_records(
                &stored.records,
                &priors.priors,
                worth,
                rules,
                self.reader.now(),
            );
        }
    }

    /// The cards of `groups` that may be retries, whose attempts have not been read and are worth reading.
    pub fn possible_retries(&self, groups: &[Group]) -> Vec<CardId> {
        let mut wanted = Vec::new();
        for group in groups {
            let unread = (group.cards.iter().map(|card| &self.cards[card]))
                .filter(|seen| seen.runs.is_none() && !seen.needs_runs())
                .filter_map(|seen| Some((seen, seen.card()?)))
                .filter(|(_, card)| card.attempt_count > 0)
                .sorted_by(|(_, one), (_, other)| one.pull_order(other));
            let (waiting, new): (Vec<_>, Vec<_>) = unread.partition(|(seen, _)| is_waiting(seen));
            let first = waiting.iter().take(WAITING_CARDS_READ);
            let first = first.chain(new.iter().take(NEW_CARDS_READ));
            wanted.extend(first.map(|(_, card)| card.id.clone()));
        }
        wanted
    }

    /// Attempts that were read beside their card may be older than it. Those are dropped, to be read again.
    pub fn add_runs(&mut self, card: &CardId, runs: Vec<Run>) {
        if let Some(seen) = self.cards.get_mut(card)
            && seen.card().is_some_and(|card| are_up_to_date(&runs, card))
        {
            seen.runs = Some(runs);
        }
    }
}

fn is_waiting(seen: &CardSnapshot) -> bool {
    seen.state.has_reason() && seen.is_on_same_visit()
}

fn are_up_to_date(runs: &[Run], card: &Card) -> bool {
    let is_working = runs.last().is_some_and(|run| run.outcome.is_none());
    runs.len() >= card.attempt_count as usize && (!is_working || card.current_run.is_some())
}
