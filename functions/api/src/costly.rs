//! A bound on the requests that read whole boards or many decisions. It matters where one process takes all requests.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use crate::ApiError;

const AT_ONCE: usize = 4;
/// Leaves most of a request's time for its own work.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The places of the costly requests in flight, shared by its clones.
#[derive(Clone)]
pub(crate) struct Slots(Arc<Semaphore>);

impl Slots {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)))
    }
}

/// Has a request wait its turn, or refuses it.
pub(crate) async fn take_turn(
    State(slots): State<Slots>,
    request: Request,
    next: Next,
) -> Response {
    let Ok(_slot) = tokio::time::timeout(LONGEST_WAIT, slots.0.acquire()).await else {
        let cause =
            format!("{AT_ONCE} costly requests are under way, and more are waiting: try again");
        let retry_after = [(header::RETRY_AFTER, LONGEST_WAIT.as_secs())];
        return (
            retry_after,
            ApiError::new(StatusCode::TOO_MANY_REQUESTS, cause),
        )
            .into_response();
    };
    next.run(request).await
}
