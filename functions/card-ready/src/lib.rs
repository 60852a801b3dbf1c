//! The `card-ready` function: one pass over all the cards and boards that a batch of messages names.

use std::time::Duration;

use aws::Batch;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use dispatch::{Dispatcher, Report, Scope};
use futures::future::join_all;
use placement::Time;
use wire::queue::{Message, Work};

/// A message is retried after 1, 2, 4 and 8 s. After that the sweep takes over.
const MAX_HOPS: u32 = 4;
/// Kept back from the invocation's time, to queue retries and answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// Handles `event`, and names the messages that must come again.
pub async fn handle(dispatcher: &Dispatcher, event: SqsEvent, deadline: Time) -> SqsBatchResponse {
    let clock = dispatcher.effects.clock;
    let mut batch = Batch::<Message>::read(event);
    let messages = std::mem::take(&mut batch.messages);
    let pass = async { dispatcher.run(scope_of(dispatcher, &messages).await).await };
    let unhandled =
        match tokio::time::timeout((deadline - TIME_TO_ANSWER).since(clock.now()), pass).await {
            Ok(report) => {
                let report = report
                    .inspect_err(|error| tracing::warn!("loop: pass not started: {error}"))
                    .ok();
                follow_up(dispatcher, messages, report.as_ref()).await
            }
            Err(_) => {
                tracing::warn!(
                    "loop: time ran out, so {} messages come again",
                    messages.len()
                );
                messages.into_iter().map(|(id, _)| id).collect()
            }
        };
    dispatcher.metrics.flush(clock.now());
    batch.answer(unhandled)
}

async fn scope_of(dispatcher: &Dispatcher, messages: &[(String, Message)]) -> Scope {
    let (mut scope, mut turns, now) =
        (Scope::default(), Vec::new(), dispatcher.effects.clock.now());
    for (_, message) in messages {
        match &message.work {
            Work::Ready { card, .. } | Work::Timer { card, .. } => scope.cards.push(card.clone()),
            // A pass too many is harmless, so a turn that cannot be checked is taken.
            Work::Board { board_id, asked_at } => turns.push(async move {
                dispatcher
                    .store
                    .take_board_turn(board_id, *asked_at, now)
                    .await
                    .unwrap_or(true)
                    .then(|| board_id.clone())
            }),
        }
    }
    scope.boards = join_all(turns).await.into_iter().flatten().collect();
    scope
}

/// Queues what is left to do, and gives the ids of the messages for which that was not possible.
///
/// A failed message comes back only after the visibility timeout, so urgent work gets a new, delayed one.
async fn follow_up(
    dispatcher: &Dispatcher,
    messages: Vec<(String, Message)>,
    report: Option<&Report>,
) -> Vec<String> {
    let now = dispatcher.effects.clock.now();
    let (mut unhandled, mut continued, mut next) = (Vec::new(), Vec::new(), Vec::new());
    for (id, message) in messages {
        match sequel(&message, report, now) {
            Some((work, delay)) if message.hops < MAX_HOPS => {
                continued.push(id);
                next.push((
                    Message {
                        work,
                        hops: message.hops + 1,
                    },
                    delay,
                ));
            }
            _ if report.is_none() => unhandled.push(id),
            _ => {}
        }
    }
    if let Err(error) = dispatcher.queue.send_all(next).await {
        tracing::warn!("loop: retries not queued: {error}");
        unhandled.extend(continued);
    }
    unhandled
}

/// The work that `message` leaves, and when to do it. There is no `report` if the pass did not start.
fn sequel(message: &Message, report: Option<&Report>, now: Time) -> Option<(Work, Duration)> {
    let back_off = Duration::from_secs(1 << message.hops.min(MAX_HOPS));
    let card = match &message.work {
        Work::Board { board_id, .. } => {
            let is_unread = report.is_none_or(|report| report.unread_boards.contains(board_id));
            return is_unread.then(|| {
                (
                    Work::Board {
                        board_id: board_id.clone(),
                        asked_at: now,
                    },
                    back_off,
                )
            });
        }
        Work::Ready { card, .. } | Work::Timer { card, .. } => card,
    };
    let Some(report) = report.filter(|report| !report.unfinished.contains(card)) else {
        return Some((message.work.clone(), back_off));
    };
    // A timer that came early by our clock is still owed. So is one that a failed pass stored and never queued.
    let due = *report.deadlines.get(card)?;
    let timer = Work::Timer {
        card: card.clone(),
        due,
    };
    (message.work == timer || message.hops > 0).then(|| (timer, due.since(now)))
}
