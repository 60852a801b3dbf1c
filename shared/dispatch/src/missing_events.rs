//! Notices that `card.ready` events have stopped coming, from cards that became ready without one.

use std::time::Duration;

use itertools::Itertools;
use placement::rules::CLOCK_ALLOWANCE;
use placement::{Board, Time, seconds};
use store::cache::BoardMemory;
use store::health::{RefusedDelivery, Unannounced};
use wire::problems::{Problem, ProblemKind};

use crate::Dispatcher;
use crate::pass_state::BoardRead;

/// Each process stores the time of its last `card.ready` at most this often.
const EVENTS_NOTED_EVERY: Duration = Duration::from_secs(10);
/// One lost event proves nothing, so events are missed only after this many cards.
const UNANNOUNCED_CARDS: usize = 2;
/// The relay tries a delivery again after 5 and 10 s.
const EVENTS_MAY_LAG: Duration = Duration::from_secs(15);
/// An older refusal says nothing of why events are missing now.
const REFUSAL_COUNTS_FOR: Duration = Duration::from_mins(10);

impl Dispatcher {
    /// Notes that a `card.ready` has come, by which the list of problems knows that the relay works.
    pub async fn note_event(&self, heard_at: Time) {
        let mut noted_at = self.event_noted_at.lock().await;
        if heard_at < *noted_at + EVENTS_NOTED_EVERY {
            return;
        }
        match self.store.save_last_event(heard_at).await {
            Ok(()) => *noted_at = heard_at,
            Err(error) => {
                tracing::warn!("loop: the time of the last event was not stored: {error}")
            }
        }
    }

    /// Whether the event of a card that was inside its window at `found_at` cannot be among those that have come.
    ///
    /// That event would have come up to a window earlier, and a pass may find the card before the event is noted.
    fn is_after_every_event(
        &self,
        found_at: Time,
        board: &Board,
        last_event: Option<Time>,
    ) -> bool {
        let window = seconds(self.usual_window(board));
        last_event.is_none_or(|at| found_at > at + EVENTS_NOTED_EVERY + window + CLOCK_ALLOWANCE)
    }

    /// Adds the cards that this pass found without their events to the `earlier` ones.
    pub(crate) async fn count_unannounced(
        &self,
        read: &BoardRead,
        earlier: Option<Unannounced>,
    ) -> Option<Unannounced> {
        if read.unannounced == 0 {
            return earlier;
        }
        let Ok(last_event) = self.store.last_event().await else {
            return earlier;
        };
        let counts =
            |found: &Unannounced| self.is_after_every_event(found.since, &read.board, last_event);
        let first = Unannounced {
            since: self.now(),
            cards: 0,
        };
        let found = earlier.into_iter().chain([first]).find(counts)?;
        Some(Unannounced {
            cards: found.cards + read.unannounced,
            ..found
        })
    }

    /// Anyone can have a delivery refused, so a refusal only refines the cause.
    pub(crate) fn missing_events(
        &self,
        placing: &[&(Board, BoardMemory)],
        last_event: Option<Time>,
        refused: Option<RefusedDelivery>,
        now: Time,
    ) -> Option<Problem> {
        let missed = |(board, memory): &&(Board, BoardMemory)| {
            let found = memory.window.unannounced?;
            // On a board that gathers its events, they reach a pass only after that delay.
            let is_overdue = now >= found.since + EVENTS_MAY_LAG + seconds(board.gather_seconds);
            (is_overdue && self.is_after_every_event(found.since, board, last_event))
                .then_some(found)
        };
        let found = placing.iter().filter_map(missed).collect_vec();
        let since = found.iter().map(|found| found.since).min()?;
        if found.iter().map(|found| found.cards).sum::<usize>() < UNANNOUNCED_CARDS {
            return None;
        }
        let missing = "cards become ready and no card.ready event comes from the relay, so most are pulled without being placed";
        let (cause, cure) = match refused
            .filter(|refused| now.since(refused.at) < REFUSAL_COUNTS_FOR)
        {
            Some(refused) => (
                format!("{missing}; deliveries are being refused: {}", refused.cause),
                "Set TREATY_RELAY_DELIVERY_SECRET to the secret of the relay's subscriber.",
            ),
            None => (
                missing.to_owned(),
                "Point a subscriber of the event relay at /v1/relay/events. If there is one, read the logs of relay and card-ready.",
            ),
        };
        Some(Problem::new(ProblemKind::EventsMissing, since, cause, cure))
    }
}
