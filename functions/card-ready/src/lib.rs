//! The `card-ready` function: one pass over all the cards and boards that a batch of messages names.

use std::collections::BTreeMap;
use std::time::Duration;

use aws::Batch;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use dispatch::{Announcement, Dispatcher, MAX_HOPS, Outcomes, Scope};
use futures::future::join_all;
use placement::Time;
use store::health::RefusedDelivery;
use wire::queue::{Message, Work};

/// Kept back from the invocation's time, to queue retries and answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// Handles `event`, and names the messages that must come again.
pub async fn handle(dispatcher: &Dispatcher, event: SqsEvent, deadline: Time) -> SqsBatchResponse {
    let mut batch = Batch::<Message>::read(event);
    let (ids, messages): (Vec<_>, Vec<_>) = std::mem::take(&mut batch.messages).into_iter().unzip();
    let work = async {
        let outcomes = dispatcher.run(scope_of(dispatcher, &messages).await).await;
        note_deliveries(dispatcher, &messages).await;
        outcomes
    };
    let time_left = (deadline - TIME_TO_ANSWER).since(dispatcher.now());
    let unhandled = match tokio::time::timeout(time_left, work).await {
        Ok(Ok(outcomes)) => queue_sequels(dispatcher, &ids, &messages, &outcomes).await,
        Ok(Err(error)) => {
            tracing::warn!("loop: pass failed: {error}");
            let mut unhandled = queue_sequels(
                dispatcher,
                &ids,
                &messages,
                &Outcomes::unfinished(&messages),
            )
            .await;
            // While the table fails no sweep can take over, so a message that is out of retries stays in the queue.
            let spent = ids
                .iter()
                .zip(&messages)
                .filter(|(_, message)| message.hops >= MAX_HOPS);
            unhandled.extend(spent.map(|(id, _)| id.clone()));
            unhandled
        }
        Err(_) => {
            tracing::warn!("loop: time ran out, so {} messages come again", ids.len());
            ids
        }
    };
    if messages.iter().any(|message| message.work == Work::Past) {
        read_past(dispatcher, deadline - TIME_TO_ANSWER).await;
    }
    dispatcher.metrics.flush(dispatcher.now());
    batch.answer(unhandled)
}

/// This takes seconds, so it comes after the batch's cards. If it fails, the next sweep asks for it again.
async fn read_past(dispatcher: &Dispatcher, deadline: Time) {
    let time_left = deadline.since(dispatcher.now());
    match tokio::time::timeout(time_left, Box::pin(dispatcher.read_past(deadline))).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!("loop: reading the boards' past failed: {error}"),
        Err(_) => tracing::warn!("loop: time ran out while reading the boards' past"),
    }
}

async fn scope_of(dispatcher: &Dispatcher, messages: &[Message]) -> Scope {
    let mut scope = Scope::default();
    let mut boards = BTreeMap::new();
    for message in messages {
        match &message.work {
            Work::Ready {
                card,
                stage_key,
                ready_at,
            } if message.hops == 0 && !scope.announced.contains_key(card) => {
                let event = Announcement {
                    stage: stage_key.clone(),
                    ready_at: *ready_at,
                    heard_at: message.heard_at,
                };
                scope.announced.insert(card.clone(), event);
            }
            Work::Ready { card, .. } | Work::Timer { card, .. } => scope.cards.push(card.clone()),
            Work::Board { board_id, asked_at } => {
                let latest = boards.entry(board_id).or_insert(*asked_at);
                *latest = (*latest).max(*asked_at);
            }
            Work::Refused { .. } | Work::Past => {}
        }
    }
    let now = dispatcher.now();
    let mut turns = Vec::new();
    for (board, asked_at) in boards {
        turns.push(async move {
            // A pass too many is harmless, so a turn that cannot be checked is taken.
            let is_our_turn = dispatcher
                .store
                .take_board_turn(board, asked_at, now)
                .await
                .unwrap_or(true);
            is_our_turn.then(|| board.clone())
        });
    }
    scope.boards = join_all(turns).await.into_iter().flatten().collect();
    scope
}

/// Stores what the messages say of the relay, for the list of problems.
async fn note_deliveries(dispatcher: &Dispatcher, messages: &[Message]) {
    if let Some(heard_at) = messages.iter().filter_map(|message| message.heard_at).max() {
        dispatcher.note_event(heard_at).await;
    }
    for message in messages {
        if let Work::Refused { at, cause } = &message.work {
            let refused = RefusedDelivery {
                at: *at,
                cause: cause.clone(),
            };
            if let Err(error) = dispatcher.store.save_refused_delivery(&refused).await {
                tracing::warn!("loop: a refused delivery was not noted: {error}");
            }
        }
    }
}

/// Queues what is left to do, and gives the ids of the messages for which that was not possible.
async fn queue_sequels(
    dispatcher: &Dispatcher,
    ids: &[String],
    messages: &[Message],
    outcomes: &Outcomes,
) -> Vec<String> {
    let now = dispatcher.now();
    let sequel =
        |(id, message): (&String, &Message)| Some((id.clone(), outcomes.sequel(message, now)?));
    let (continued, sequels): (Vec<_>, Vec<_>) =
        ids.iter().zip(messages).filter_map(sequel).unzip();
    match dispatcher.queue.send_all(sequels).await {
        Ok(()) => Vec::new(),
        Err(error) => {
            tracing::warn!("loop: retries not queued: {error}");
            continued
        }
    }
}
