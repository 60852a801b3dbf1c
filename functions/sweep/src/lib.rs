//! The `sweep` function: a pass over every board, every `SUPERDISPATCH_SWEEP_SECONDS`.
//!
//! EventBridge fires at most once a minute, so each firing queues the coming sweeps as delayed ticks.

mod parts;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use aws::{Batch, Queue};
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use dispatch::{Dispatcher, Scope};
use placement::{BoardId, Time};
use serde::Deserialize;
use settings::Unit;
use store::{LastSweep, StoreError};
use wire::queue::Tick;

/// Each firing queues this far ahead, so that one lost firing loses no sweep.
const TICKS_AHEAD: Duration = Duration::from_mins(2);
/// Of AgentPod's 600 requests a minute, sweeps leave the rest to events and looks.
const ROSTER_READS_A_MINUTE: usize = 450;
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

/// Runs sweeps.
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

    /// Queues the coming ticks. After a start, a new release or an outage, it also sweeps at once.
    async fn fire(&self) -> Result<(), StoreError> {
        let (now, settings) = (self.now(), &self.dispatcher.settings);
        let ticks =
            multiples(settings.pass.sweep_every, now).map(|at| (Tick::Sweep { at }, at.since(now)));
        let (queued, last) = tokio::join!(
            self.ticks.send_all(ticks.collect()),
            self.dispatcher.store.last_sweep()
        );
        let last = last?;
        if let Some(last) = &last {
            self.dispatcher
                .metrics
                .record("SweepAge", Unit::Seconds, now.since(last.at).as_secs());
        }
        let is_overdue = last.is_none_or(|last| {
            last.release != settings.release || now.since(last.at) > 2 * settings.pass.sweep_every
        });
        if is_overdue || !self.has_swept.load(Ordering::Relaxed) {
            self.sweep(now).await?;
        }
        queued
    }

    async fn run_ticks(&self, mut batch: Batch<Tick>, deadline: Time) -> SqsBatchResponse {
        let mut ticks = std::mem::take(&mut batch.messages);
        // Newest first, so that ticks which piled up during an outage make one sweep.
        ticks.sort_by_key(|(_, Tick::Sweep { at } | Tick::Part { at, .. })| std::cmp::Reverse(*at));
        let mut unhandled = Vec::new();
        for (id, tick) in ticks {
            if let Err(error) = self.within(deadline, self.run_tick(tick)).await {
                tracing::warn!("loop: sweep failed: {error}");
                unhandled.push(id);
            }
        }
        batch.answer(unhandled)
    }

    async fn run_tick(&self, tick: Tick) -> Result<(), StoreError> {
        let (Tick::Sweep { at } | Tick::Part { at, .. }) = tick;
        match tick {
            // A later sweep has covered it.
            _ if self.now().since(at)
                > TICKS_AHEAD.max(self.dispatcher.settings.pass.sweep_every) =>
            {
                Ok(())
            }
            Tick::Sweep { .. } if self.dispatcher.store.take_sweep_turn(at).await? => {
                self.sweep(at).await
            }
            Tick::Sweep { .. } => Ok(()),
            Tick::Part { boards, of, .. } => self.sweep_part(boards, of).await.map(drop),
        }
    }

    async fn sweep(&self, at: Time) -> Result<(), StoreError> {
        let (store, started_at) = (&self.dispatcher.store, self.now());
        let boards = store.boards().await?;
        let opted_in = boards.iter().filter(|board| board.enabled).count();
        let of = boards.len();
        let mut parts = parts::split(
            store,
            boards.into_iter().map(|board| board.board_id).collect(),
        )
        .await?;
        let own = parts.pop().unwrap_or_default();
        self.ticks
            .send_all(
                parts
                    .into_iter()
                    .map(|boards| (Tick::Part { at, boards, of }, Duration::ZERO))
                    .collect(),
            )
            .await?;
        let unread = self.sweep_part(own, of).await?;

        let release = self.dispatcher.settings.release.clone();
        store
            .save_last_sweep(&LastSweep {
                at: started_at,
                release,
                boards: opted_in,
                unread,
            })
            .await?;
        self.dispatcher.metrics.count("Sweeps");
        if !self.has_swept.swap(true, Ordering::Relaxed) {
            tracing::info!("loop: first sweep, {opted_in} boards opted in, {unread} unread");
        }
        Ok(())
    }

    /// Sweeps `boards`, which are some `of` all, and counts those that could not be read.
    async fn sweep_part(&self, boards: Vec<BoardId>, of: usize) -> Result<usize, StoreError> {
        let a_sweep = ROSTER_READS_A_MINUTE
            * self.dispatcher.settings.pass.sweep_every.as_secs() as usize
            / 60;
        let roster_budget = Some((a_sweep * boards.len()).div_ceil(of.max(1)));
        let unread = self
            .dispatcher
            .run(Scope {
                boards,
                roster_budget,
                ..Scope::default()
            })
            .await?
            .unread_boards
            .len();
        self.dispatcher
            .metrics
            .record("UnreadBoards", Unit::Count, unread as u64);
        Ok(unread)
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
