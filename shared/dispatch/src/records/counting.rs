//! Counts the runs that have ended since a board's last pass.

use std::collections::HashMap;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use itertools::Itertools;
use placement::{BoardId, CardId, CardRef, Counting, Run, Time, Version};
use store::health::Dependency;
use suite::SuiteError;
use wire::queue::Work;

use super::bench::note_benched;
use super::save::count_and_save;
use crate::Dispatcher;
use crate::monitor::{Monitor, table_fault};
use crate::pass_state::{BoardRead, PassState};
use crate::patience::runs_in_time;

/// A pass reads the attempts of this many cards itself. After an upgrade every board is new at once, so a new
/// board's share is smaller.
const CARDS_A_PASS: usize = 32;
const CARDS_OF_A_NEW_BOARD: usize = 4;
/// A pass starts no read after this long, since it has yet to keep its windows and store its caches.
const COUNTING_TIME: Duration = Duration::from_secs(3);
const BOARDS_IN_FLIGHT: usize = 16;
const READS_A_BOARD: usize = 4;
/// While runs are being counted, the models' priors are summed up again this often.
const PRIORS_SUMMED_EVERY: Duration = Duration::from_mins(15);

impl Dispatcher {
    /// A card that is gone has no runs. Nor has one whose attempts make no sense, since asking again would not help.
    pub(super) async fn runs_to_count(
        &self,
        board: &BoardId,
        card: &CardId,
    ) -> Result<Vec<Run>, SuiteError> {
        match Box::pin(self.suite.attempts(&CardRef::new(board, card))).await {
            Err(error) if error.is_gone() || error.status == 200 => {
                tracing::warn!(%board, %card, "loop: the runs of {card} are left out of the records: {error}");
                Ok(Vec::new())
            }
            answer => answer,
        }
    }
}

/// Whatever fails here is still uncounted in the next pass, and shows in the board's health until then.
pub(crate) async fn count_new_runs(dispatcher: &Dispatcher, pass: &mut PassState) {
    let until = dispatcher.now() + COUNTING_TIME;
    let boards = pass
        .boards
        .values_mut()
        .filter(|read| read.whole && read.placing);
    let counts = boards
        .map(|read| keep_records(dispatcher, read, until).boxed())
        .collect_vec();
    let counts = stream::iter(counts).buffer_unordered(BOARDS_IN_FLIGHT);
    let needs_reader: Vec<bool> = counts.collect().boxed().await;
    if needs_reader.contains(&true)
        && let Err(error) = dispatcher
            .queue
            .send(Work::Past.into(), Duration::ZERO)
            .await
    {
        tracing::warn!("loop: reading the boards' past waits for the next sweep: {error}");
    }
}

/// The attempts of as many of `cards` as can be started by `until`.
async fn read_attempts(
    dispatcher: &Dispatcher,
    board: &BoardId,
    cards: Vec<CardId>,
    monitor: &Monitor,
    until: Time,
) -> HashMap<CardId, Vec<Run>> {
    let reads = cards.into_iter().map(|card| async move {
        let now = dispatcher.now();
        if now >= until {
            return None;
        }
        let runs = runs_in_time(dispatcher.runs_to_count(board, &card), monitor, now).await?;
        Some((card, runs))
    });
    let answers = stream::iter(reads).buffer_unordered(READS_A_BOARD);
    answers
        .collect::<Vec<_>>()
        .boxed()
        .await
        .into_iter()
        .flatten()
        .collect()
}

/// Says whether the reader of the past has work.
async fn keep_records(dispatcher: &Dispatcher, read: &mut BoardRead, until: Time) -> bool {
    let needs_reader = count_or_defer(dispatcher, read, until).await;
    note_benched(dispatcher, read).await;
    needs_reader
}

async fn count_or_defer(dispatcher: &Dispatcher, read: &mut BoardRead, until: Time) -> bool {
    let past = std::mem::take(&mut read.past);
    let BoardRead {
        board,
        monitor,
        counts: Some(counts),
        ..
    } = read
    else {
        return false;
    };
    let id = &board.board_id;
    let uncounted = counts.stored.records.uncounted(&past);
    let mut cards = uncounted.iter().map(|card| card.id.clone()).collect_vec();
    if cards.is_empty() || !monitor.may_try(&Dependency::Runs, dispatcher.now()) {
        return false;
    }
    let is_new = counts.stored.version == Version::Absent;
    let is_too_much = cards.len()
        > if is_new {
            CARDS_OF_A_NEW_BOARD
        } else {
            CARDS_A_PASS
        };
    if is_too_much {
        // The reader has no part in the board's health, so one card is read here to show whether attempts can be.
        cards.truncate(1);
    }

    let attempts = read_attempts(dispatcher, id, cards, monitor, until).await;
    if attempts.is_empty() {
        return false;
    }

    let now = dispatcher.now();
    let written = if is_too_much {
        dispatcher.store.ask_for_past(id).await
    } else {
        let counting = Counting {
            cards: &past,
            attempts: &attempts,
            opted_in_at: board.created_at,
            rules: &dispatcher.settings.pass.rules,
            now,
        };
        count_and_save(&dispatcher.store, id, &mut counts.stored, counting)
            .await
            .map(drop)
    };
    if let Err(error) = written {
        monitor.failed(Dependency::Records, table_fault(&error));
        return false;
    }
    is_too_much || now.since(counts.priors.at) > PRIORS_SUMMED_EVERY
}
