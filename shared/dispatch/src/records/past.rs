//! Reads the past of the boards that have much to count, within one limit on requests for the whole workspace.
//!
//! Only one invocation reads at a time, under a lease. If it dies, the boards stay on the list, and a sweep that
//! finds them uncounted calls for a reader again.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use placement::{
    BoardId, BoardRecords, Card, CardId, Counting, ModelPriors, PAST_CARDS, Run, Time,
};
use store::StoreError;
use store::records::StoredPriors;
use suite::Keep;
use tokio::sync::Mutex;
use tokio::time::Instant;
use wire::queue::Work;

use super::save::count_and_save;
use crate::Dispatcher;

const REQUESTS_A_SECOND: usize = 600;
const SECOND: Duration = Duration::from_secs(1);
const BOARDS_IN_FLIGHT: usize = 4;
/// SuperPipeline serves a board's requests one by one, so more would keep its agents and our holds waiting.
const READS_A_BOARD: usize = 8;
/// After this many failures a board is left until its next pass.
const FAILURES_A_BOARD: usize = 8;
/// No request is started this close to the deadline: it may take 10 s, and what it brings must still be stored.
const TIME_TO_FINISH: Duration = Duration::from_secs(11);
const SAVE_TRIES: usize = 3;

/// Lets at most [`REQUESTS_A_SECOND`] start in any one second.
#[derive(Debug, Default)]
struct Pace {
    started: Mutex<VecDeque<Instant>>,
}

impl Pace {
    async fn wait(&self) {
        let mut started = self.started.lock().await;
        if started.len() == REQUESTS_A_SECOND
            && let Some(oldest) = started.pop_front()
        {
            tokio::time::sleep_until(oldest + SECOND).await;
        }
        started.push_back(Instant::now());
    }
}

struct PastReader<'a> {
    dispatcher: &'a Dispatcher,
    pace: Pace,
    until: Time,
}

impl Dispatcher {
    /// Counts the past of the boards that have asked for it, and sums up the models' priors. It ends by `deadline`,
    /// and queues whatever is left.
    pub async fn read_past(&self, deadline: Time) -> Result<(), StoreError> {
        let store = &self.store;
        if !store.take_past_turn(self.now(), deadline).await? {
            return Ok(());
        }
        let reader = PastReader {
            dispatcher: self,
            pace: Pace::default(),
            until: deadline - TIME_TO_FINISH,
        };
        let read = reader.read_all().await;
        // The next reader starts with a full second's allowance, so it must wait for this one's to pass.
        store.end_past_turn(deadline, self.now() + SECOND).await?;
        read?;
        // A board that asked while we had the turn called for a reader in vain.
        if !store.wanting_past().await?.is_empty() {
            self.queue.send(Work::Past.into(), 2 * SECOND).await?;
        }
        Ok(())
    }
}

impl PastReader<'_> {
    fn has_time(&self) -> bool {
        self.dispatcher.now() < self.until
    }

    async fn read_all(&self) -> Result<(), StoreError> {
        loop {
            let boards = self.dispatcher.store.wanting_past().await?;
            if boards.is_empty() || !self.has_time() {
                return self.sum_up_priors().await;
            }
            let reads = boards
                .into_iter()
                .map(|board| self.read_board(board).boxed());
            let reads = stream::iter(reads.collect_vec()).buffer_unordered(BOARDS_IN_FLIGHT);
            reads.try_collect::<()>().boxed().await?;
        }
    }

    /// A board stays on the list only if time ran out. If SuperPipeline failed, its next pass asks again.
    async fn read_board(&self, id: BoardId) -> Result<(), StoreError> {
        if !self.has_time() {
            return Ok(());
        }
        let store = &self.dispatcher.store;
        let (board, records) = futures::try_join!(store.board(&id), store.records(&id))?;
        if let Some(board) = board.filter(|board| board.enabled) {
            let cards = self.newest_cards(&id).await;
            let attempts = self.attempts(&id, &records, &cards).await;
            let counting = Counting {
                cards: &cards,
                attempts: &attempts,
                opted_in_at: board.created_at,
                rules: &self.dispatcher.settings.pass.rules,
                now: self.dispatcher.now(),
            };
            self.save(&id, counting).await?;
        }
        if self.has_time() {
            store.stop_wanting_past(&id).await?;
        }
        Ok(())
    }

    async fn newest_cards(&self, board: &BoardId) -> Vec<Card> {
        let keep = Keep {
            past: PAST_CARDS,
            ..Keep::default()
        };
        self.pace.wait().await;
        match Box::pin(self.dispatcher.suite.board(board, &keep)).await {
            Ok(snapshot) => snapshot.past,
            Err(error) => {
                tracing::warn!(%board, "loop: the past of {board} waits for its next pass: {error}");
                Vec::new()
            }
        }
    }

    /// Oldest first, so that a read which is cut short still counts runs in their order.
    async fn attempts(
        &self,
        board: &BoardId,
        records: &BoardRecords,
        cards: &[Card],
    ) -> HashMap<CardId, Vec<Run>> {
        let mut reads = Vec::new();
        for card in records.uncounted(cards).into_iter().rev() {
            reads.push(async move {
                if !self.has_time() {
                    return None;
                }
                self.pace.wait().await;
                Some((
                    card.id.clone(),
                    self.dispatcher.runs_to_count(board, &card.id).await,
                ))
            });
        }
        let mut answers = stream::iter(reads).buffer_unordered(READS_A_BOARD).boxed();
        let mut attempts = HashMap::new();
        let mut failures = 0;
        while failures < FAILURES_A_BOARD
            && let Some(answer) = answers.next().await
        {
            match answer {
                Some((card, Ok(runs))) => drop(attempts.insert(card, runs)),
                Some((card, Err(error))) => {
                    tracing::warn!(%board, %card, "loop: the runs of {card} wait for the next pass: {error}");
                    failures += 1;
                }
                None => {}
            }
        }
        attempts
    }

    /// A pass may have counted meanwhile. Counting into its records is safe, and saves reading everything again.
    async fn save(&self, board: &BoardId, counting: Counting<'_>) -> Result<(), StoreError> {
        if counting.attempts.is_empty() {
            return Ok(());
        }
        let store = &self.dispatcher.store;
        for _ in 0..SAVE_TRIES {
            let mut stored = store.stored_records(board).await?;
            if count_and_save(store, board, &mut stored, counting).await? {
                let cards = counting.attempts.len();
                tracing::info!(%board, "loop: counted the past runs of {cards} cards of {board}");
                break;
            }
        }
        Ok(())
    }

    async fn sum_up_priors(&self) -> Result<(), StoreError> {
        let store = &self.dispatcher.store;
        let boards = store.boards().await?.into_iter();
        let results = store
            .results(&boards.map(|board| board.board_id).collect_vec())
            .await?;
        let priors = StoredPriors {
            priors: ModelPriors::of(results.boards.values().map(|stored| &stored.records)),
            at: self.dispatcher.now(),
        };
        store.save_priors(&priors).await
    }
}
