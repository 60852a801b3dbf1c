//! The `sweep` function: a pass over every board, every `SUPERDISPATCH_SWEEP_SECONDS`.
//!
//! EventBridge fires at most once a minute, so each firing queues the coming sweeps as delayed ticks.

mod parts;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use aws::{Batch, Queue};
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use dispatch::{Dispatcher, MAX_HOPS, Purpose, Scope, back_off};
use placement::{BoardId, Time};
use serde::Deserialize;
use settings::Unit;
use store::{LastSweep, StoreError};
use wire::queue::Tick;

/// Each firing queues this far ahead, so that one lost firing loses no sweep.
const TICKS_AHEAD: Duration = Duration::from_mins(2);
/// Kept back from the invocation's time, to answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// What invokes the function.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "neither an SQS event nor an EventBridge event")]
pub enum Trigger {
    /// Messages of the tick queue.
    Ticks(SqsEvent),
    /// The schedule. Nothing in its event matters.
    Schedule {},
}

#[derive(Clone, Debug)]
pub struct Sweeper {
    dispatcher: Dispatcher,
    ticks: Queue<Tick>,
    has_swept: Arc<AtomicBool>,
}

impl Sweeper {
    /// A sweeper that queues its ticks on `ticks`.
    pub fn new(dispatcher: Dispatcher, ticks: Queue<Tick>) -> Self {
        Self {
            dispatcher,
            ticks,
            has_swept: Arc::default(),
        }
    }

    fn now(&self) -> Time {
        self.dispatcher.effects.clock.now()
    }

    /// Handles one invocation, and names the ticks that must come again.
    pub async fn handle(
        &self,
        trigger: Trigger,
        deadline: Time,
    ) -> Result<SqsBatchResponse, StoreError> {
        let answer = match trigger {
            Trigger::Schedule {} => self
                .within(deadline, self.fire())
                .await
                .map(|()| SqsBatchResponse::default()),
            Trigger::Ticks(event) => Ok(self.run_ticks(Batch::read(event), deadline).await),
        };
        self.dispatcher.metrics.flush(self.now());
        answer
    }

    async fn within(
        &self,
        deadline: Time,
        work: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), StoreError> {
        let time_left = (deadline - TIME_TO_ANSWER).since(self.now());
        tokio::time::timeout(time_left, work)
            .await
            .unwrap_or_else(|_| Err(StoreError::new("finish the sweep", "time ran out")))
    }

    /// Queues the coming ticks, and counts the problems. After a start, a new release or an outage, it sweeps at once.
    async fn fire(&self) -> Result<(), StoreError> {
        let now = self.now();
        let metrics = &self.dispatcher.metrics;
        let times = multiples(self.dispatcher.settings.pass.sweep_every, now);
        let ticks = times
            .map(|at| (Tick::Sweep { at, hops: 0 }, at.since(now)))
            .collect();
        let (queued, overview) =
            tokio::join!(self.ticks.send_all(ticks), self.dispatcher.overview());
        let overview = overview?;
        metrics.record("Problems", Unit::Count, overview.problems.len() as u64);
        if let Some(last) = &overview.last_sweep {
            metrics.record("SweepAge", Unit::Seconds, now.since(last.at).as_secs());
        }
        if self.is_starting(overview.last_sweep.as_ref()) {
            self.sweep(now).await?;
        }
        queued
    }

    /// Whether this process has yet to sweep, or the `last` sweep was another release's or is overdue.
    fn is_starting(&self, last: Option<&LastSweep>) -> bool {
        let settings = &self.dispatcher.settings;
        let is_current = |last: &LastSweep| {
            last.release == settings.release
                && self.now().since(last.ended_at()) <= 2 * settings.pass.sweep_every
        };
        !(self.has_swept.load(Ordering::Relaxed) && last.is_some_and(is_current))
    }

    async fn run_ticks(&self, mut batch: Batch<Tick>, deadline: Time) -> SqsBatchResponse {
        let mut ticks = std::mem::take(&mut batch.messages);
        // Newest first, so that ticks which piled up during an outage make one sweep.
        ticks.sort_by_key(|(_, Tick::Sweep { at, .. } | Tick::Part { at, .. })| {
            std::cmp::Reverse(*at)
        });
        let mut unhandled = Vec::new();
        for (id, tick) in ticks {
            if let Err(error) = self.within(deadline, self.run_tick(tick.clone())).await {
                tracing::warn!("loop: sweep failed: {error}");
                if self.retry(tick).await.is_err() {
                    unhandled.push(id);
                }
            }
        }
        batch.answer(unhandled)
    }

    /// A tick that is left in the queue comes back only when it is too old to run, so a new one is queued.
    async fn retry(&self, mut tick: Tick) -> Result<(), StoreError> {
        let (Tick::Sweep { at, hops } | Tick::Part { at, hops, .. }) = &mut tick;
        if *hops >= MAX_HOPS {
            return Ok(());
        }
        let delay = back_off(*hops);
        // The failed try has taken the turn of its own time. Any later sweep still takes the turn from this one.
        *at = *at + Duration::from_millis(1);
        *hops += 1;
        self.ticks.send(tick, delay).await
    }

    async fn run_tick(&self, tick: Tick) -> Result<(), StoreError> {
        let (Tick::Sweep { at, .. } | Tick::Part { at, .. }) = tick;
        let sweep_every = self.dispatcher.settings.pass.sweep_every;
        match tick {
            // A later sweep has covered it.
            _ if self.now().since(at) > TICKS_AHEAD.max(sweep_every) => Ok(()),
            Tick::Sweep { .. } if self.dispatcher.store.take_sweep_turn(at).await? => {
                self.sweep(at).await
            }
            Tick::Sweep { .. } => Ok(()),
            Tick::Part { boards, afresh, .. } => self.sweep_part(boards, afresh).await.map(drop),
        }
    }

    async fn sweep(&self, at: Time) -> Result<(), StoreError> {
        let store = &self.dispatcher.store;
        let started_at = self.now();
        let (boards, last) = tokio::try_join!(store.boards(), store.last_sweep())?;
        let afresh = self.is_starting(last.as_ref());
        let opted_in = boards.iter().filter(|board| board.enabled).count();
        let of = boards.len();
        let mut parts = parts::split(
            store,
            boards.into_iter().map(|board| board.board_id).collect(),
        )
        .await?;
        let own = parts.pop().unwrap_or_default();
        let part = |boards| {
            (
                Tick::Part {
                    at,
                    boards,
                    of,
                    afresh,
                    hops: 0,
                },
                Duration::ZERO,
            )
        };
        self.ticks
            .send_all(parts.into_iter().map(part).collect())
            .await?;
        let unread = self.sweep_part(own, afresh).await?;

        let sweep = LastSweep {
            at: started_at,
            release: self.dispatcher.settings.release.clone(),
            boards: opted_in,
            unread,
            finished_at: Some(self.now()),
        };
        store.save_last_sweep(&sweep).await?;
        self.dispatcher.metrics.count("Sweeps");
        if !self.has_swept.swap(true, Ordering::Relaxed) {
            tracing::info!("loop: first sweep, {opted_in} boards opted in, {unread} unread");
        }
        Ok(())
    }

    /// Sweeps `boards`, queues another pass over each that met a new fault, and counts those that failed.
    async fn sweep_part(&self, boards: Vec<BoardId>, afresh: bool) -> Result<usize, StoreError> {
        let scope = Scope {
            purpose: Purpose::Sweep { afresh },
            boards: boards.clone(),
            ..Scope::default()
        };
        let outcomes = self.dispatcher.run(scope).await?;
        let failed = boards
            .iter()
            .filter(|board| outcomes.of_board(board).cause().is_some())
            .count();
        self.dispatcher
            .metrics
            .record("UnreadBoards", Unit::Count, failed as u64);
        let now = self.now();
        let retries = boards
            .iter()
            .filter_map(|board| outcomes.sequel_of_sweep(board, now));
        if let Err(error) = self.dispatcher.queue.send_all(retries.collect()).await {
            tracing::warn!("loop: retries not queued, so the next sweep stands in: {error}");
        }
        Ok(failed)
    }
}

/// The multiples of `interval` in the two minutes after `now`.
fn multiples(interval: Duration, now: Time) -> impl Iterator<Item = Time> {
    let since_last = Duration::from_millis(
        (now.since(Time::default()).as_millis() % interval.as_millis()) as u64,
    );
    (1..)
        .map(move |count| now - since_last + interval * count)
        .take_while(move |at| *at <= now + TICKS_AHEAD)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_firings_agree_on_the_ticks_that_they_both_queue() {
        let seconds = |now| {
            multiples(Duration::from_secs(45), Time::from_millis(now))
                .map(Time::as_seconds)
                .collect::<Vec<_>>()
        };
        assert_eq!(seconds(17_300), [45, 90, 135]);
        assert_eq!(seconds(90_000), [135, 180]);
    }
}
