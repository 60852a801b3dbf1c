//! The routes of paid tasks: accounts, pipelines, funding, results, logs, the ledger and console pages.
//!
//! Handlers only parse and answer. Who may do what is decided in `tasks`.

mod accounts;
mod caller;
mod console;
mod funded;
mod ledger;
mod limit;
mod logs;
mod pipelines;
mod refusal;
mod state;
mod submit;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tasks::TaskError;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

pub use self::limit::RateLimit;
use self::refusal::Refusal;
pub use self::state::TaskApi;
use self::state::{Answer, Api};

/// The paths under which this function takes every request.
pub const PREFIXES: [&str; 7] = [
    "/v1/accounts",
    "/v1/pipelines",
    "/v1/tasks",
    "/v1/routing-logs",
    "/v1/balances",
    "/v1/ledger",
    console::PATH,
];

/// API Gateway gives up at 30 s, with an answer that says nothing.
const ANSWER_WITHIN: Duration = Duration::from_secs(27);

fn documented_routes() -> OpenApiRouter<Api> {
    [
        accounts::routes(),
        pipelines::routes(),
        submit::routes(),
        funded::routes(),
        logs::routes(),
        ledger::routes(),
    ]
    .into_iter()
    .fold(OpenApiRouter::new(), OpenApiRouter::merge)
}

/// These routes' part of `/openapi.json`. The `api` function serves a copy, which a test keeps current.
pub fn openapi() -> OpenApi {
    documented_routes().into_openapi()
}

/// The routes.
pub fn router(api: TaskApi) -> Router {
    let api = Arc::new(api);
    Router::from(documented_routes())
        .merge(console::routes())
        .fallback(async || Refusal::from(TaskError::NotFound))
        .method_not_allowed_fallback(async || {
            Refusal::plain(StatusCode::METHOD_NOT_ALLOWED, "method not allowed")
        })
        .layer(from_fn_with_state(api.clone(), around))
        .with_state(api)
}

async fn around(State(api): State<Api>, request: Request, next: Next) -> Response {
    let mut answer = tokio::time::timeout(ANSWER_WITHIN, next.run(request)).await.unwrap_or_else(|_| {
        let cause = "this took too long, and may or may not have been done: send it again with the same Idempotency-Key";
        Refusal::plain(StatusCode::SERVICE_UNAVAILABLE, cause).into_response()
    });
    // Some answers hold a token, and all are one account's.
    answer
        .headers_mut()
        .insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    api.tasks.metrics.flush(api.tasks.clock.now());
    answer
}
