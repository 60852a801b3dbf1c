//! The operator's API: its routes, the guards that they share, and the OpenAPI document made from them.

mod auth;
mod boards;
mod cards;
mod changes;
mod console;
mod costly;
mod decisions;
mod directory;
mod doctor;
mod document;
mod error;
mod explain;
mod input;
mod models;
mod state;
mod stats;
mod status;
mod stops;
mod suggestions;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
pub use doctor::checkup;
use error::{Answer, ApiError};
pub use state::Api;
use state::Routes;

/// API Gateway gives up after 30 s, with an answer that says nothing.
const ANSWER_WITHIN: Duration = Duration::from_secs(25);

/// The routes that need a token.
fn guarded_routes() -> Routes {
    let costly = (explain::routes().merge(doctor::routes()))
        .merge(models::dataset::routes())
        .route_layer(from_fn_with_state(costly::Slots::new(), costly::take_turn));
    (Routes::default().merge(boards::routes()))
        .merge(directory::routes())
        .merge(stops::routes())
        .merge(decisions::routes())
        .merge(cards::routes())
        .merge(costly)
        .merge(status::routes())
        .merge(suggestions::routes())
        .merge(stats::routes())
        .merge(models::routes())
        .merge(tokens::routes())
        .merge(changes::routes())
}

/// The API. It answers unknown paths too, so a router that is merged with it must have no fallback.
///
/// With `has_tasks`, its document and its console also lead to the routes of paid tasks, which are served beside it.
pub fn router(api: Api, has_tasks: bool) -> Router {
    let (guarded, document) = guarded_routes().split_for_parts();
    let (open, open_document) = status::open_routes().split_for_parts();
    let mut document = document::of_guarded(document);
    document.merge(open_document);
    let document = Arc::new(document);

    // The last layer runs first: nothing is said, not even of a method or a parameter, without a token.
    let guarded = guarded
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method not allowed")
        })
        .route_layer(from_fn_with_state(api.clone(), changes::record))
        .route_layer(from_fn_with_state(
            document.clone(),
            document::refuse_unknown_params,
        ))
        .route_layer(from_fn_with_state(api.clone(), auth::admit));
    let open = (open.route(
        "/openapi.json",
        get(move || async move { Json(document::served(&document, has_tasks)) }),
    ))
    .method_not_allowed_fallback(async || ApiError::not_found());
    (guarded
        .merge(open)
        .merge(console::routes(api.clone(), has_tasks)))
    .fallback(async || ApiError::not_found())
    .layer(from_fn_with_state(api.clone(), answer_in_time))
    .with_state(api)
}

/// Bounds a request's time, and writes its metrics before Lambda freezes the process.
async fn answer_in_time(
    State(api): State<Api>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let answer = tokio::time::timeout(ANSWER_WITHIN, next.run(request)).await;
    api.dispatcher.metrics.flush(api.now());
    answer.map_err(|_| ApiError::unavailable(format!("no answer within {ANSWER_WITHIN:?}")))
}
