//! Takes the event relay's deliveries: verify, enqueue, answer.
//!
//! The relay sends one event at a time, for all boards, so nothing slow happens here. It drops an event for
//! good on a 4xx, so whatever is our fault is a 503.

mod board_event;
mod cloud_event;
mod opted_in;
mod refusal;
mod signature;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use aws::Queue;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Json, Router};
use effects::{Clock, Secret};
use placement::Time;
use serde::Serialize;
use store::Store;
use tokio::sync::Mutex;
use wire::queue::{Message, Work};

use crate::board_event::BoardEvent;
use crate::cloud_event::CloudEvent;
use crate::opted_in::OptedIn;
use crate::refusal::Refusal;
use crate::signature::Signature;

/// Where the relay delivers.
pub const PATH: &str = "/v1/relay/events";
const MAX_BODY_BYTES: usize = 256 << 10;
/// Anyone can have a delivery refused, so they must not be able to fill the queue that way.
const REFUSALS_REPORTED_EVERY: Duration = Duration::from_mins(1);

struct Relay {
    boards: OptedIn,
    queue: Queue<Message>,
    secret: Secret,
    clock: Clock,
    refusal_reported_at: Mutex<Time>,
}

impl Relay {
    /// Passes on a refusal for a bad signature, which tells an operator why events are missing, if they are.
    async fn report(&self, refusal: &Refusal, now: Time) {
        let mut reported_at = self.refusal_reported_at.lock().await;
        if !matches!(refusal, Refusal::BadSignature(_))
            || now < *reported_at + REFUSALS_REPORTED_EVERY
        {
            return;
        }
        *reported_at = now;
        drop(reported_at);
        let work = Work::Refused {
            at: now,
            cause: refusal.to_string(),
        };
        if let Err(error) = self.queue.send(work.into(), Duration::ZERO).await {
            tracing::warn!("relay: a refusal was not passed on: {error}");
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Receipt {
    Accepted,
    Ignored,
}

/// The one route. It has no fallback, so it can be merged with the API's.
pub fn router(store: Store, queue: Queue<Message>, secret: Secret, clock: Clock) -> Router {
    Router::new()
        .route(PATH, post(deliver).fallback(async || Refusal::NotPost))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(Relay {
            boards: OptedIn::new(store),
            queue: queue.grouped_by(Message::group),
            secret,
            clock,
            refusal_reported_at: Mutex::default(),
        }))
}

async fn deliver(
    State(relay): State<Arc<Relay>>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Receipt>, Refusal> {
    let body = body?;
    let event = CloudEvent::read(&headers)?;
    let now = relay.clock.now();
    let verified = async {
        Signature::read(&headers, now)?
            .verify(&relay.secret, &event.id, &body)
            .await
    };
    if let Err(refusal) = verified.await {
        relay.report(&refusal, now).await;
        return Err(refusal);
    }

    let Some(board_event) = BoardEvent::read(&event, &body)? else {
        return Ok(Json(Receipt::Ignored));
    };
    let Some(board) = relay.boards.get(&board_event.board_id, now).await? else {
        return Ok(Json(Receipt::Ignored));
    };
    let heard_at = board_event.is_card_ready().then_some(now);
    if let Some((work, delay)) = board_event.into_work(&board, now) {
        relay
            .queue
            .send(
                Message {
                    heard_at,
                    ..work.into()
                },
                delay,
            )
            .await?;
    }
    Ok(Json(Receipt::Accepted))
}
