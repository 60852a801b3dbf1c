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

use aws::Queue;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::HeaderMap;
use axum::routing::post;
use axum::{Json, Router};
use effects::{Clock, Secret};
use serde::Serialize;
use store::Store;
use wire::queue::Message;

use crate::board_event::BoardEvent;
use crate::cloud_event::CloudEvent;
use crate::opted_in::OptedIn;
use crate::refusal::Refusal;
use crate::signature::Signature;

/// Where the relay delivers.
pub const PATH: &str = "/v1/relay/events";
const MAX_BODY_BYTES: usize = 256 << 10;

struct Relay {
    boards: OptedIn,
    queue: Queue<Message>,
    secret: Secret,
    clock: Clock,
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
    Signature::read(&headers, now)?
        .verify(&relay.secret, &event.id, &body)
        .await?;

    let Some(board_event) = BoardEvent::read(&event, &body)? else {
        return Ok(Json(Receipt::Ignored));
    };
    let Some(board) = relay.boards.get(&board_event.board_id, now).await? else {
        return Ok(Json(Receipt::Ignored));
    };
    if let Some((work, delay)) = board_event.into_work(&board, now) {
        relay.queue.send(work.into(), delay).await?;
    }
    Ok(Json(Receipt::Accepted))
}
