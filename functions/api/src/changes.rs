//! The list of changes. Every request that may change something passes here, so no route can forget it.

use access::AuditEntry;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use axum::{Extension, Json};
use store::access::ChangeId;
use utoipa_axum::routes;
use wire::access::ChangePage;

use crate::auth::Caller;
use crate::input::Params;
use crate::{Answer, Api, ApiError, Routes};

/// A longer path names nothing.
const MAX_PATH_CHARS: usize = 1_000;

pub(crate) fn routes() -> Routes {
    Routes::default().routes(routes!(list_changes))
}

/// Lists a change before it is made, so that none goes unlisted, and takes it off again if it is refused.
pub(crate) async fn record(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let (head, body) = request.into_parts();
    let body = extract::read_body::<Api>(body).await?;
    let change = AuditEntry {
        at: api.now(),
        by: caller.name,
        method: head.method.to_string(),
        path: head.uri.path().chars().take(MAX_PATH_CHARS).collect(),
        body: (!body.is_empty()).then(|| String::from_utf8_lossy(&body).into_owned()),
        status: None,
    };
    let id = api.store().new_change_id(change.at);
    api.store().set_change(&id, Some(&change)).await?;

    let response = next.run(Request::from_parts(head, body.into())).await;

    let status = response.status();
    let made = (!status.is_client_error()).then(|| AuditEntry {
        status: Some(status.as_u16()),
        ..change
    });
    if let Err(error) = api.store().set_change(&id, made.as_ref()).await {
        tracing::warn!("api: a change stays listed without its status: {error}");
    }
    Ok(response)
}

/// List who changed what, newest first.
#[utoipa::path(get, path = "/v1/changes", tag = "access",
    params(
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 200, description = "50 unless given"),
        ("cursor" = Option<String>, Query, pattern = "^[0-9a-f]{28}$", description = "A page's `nextCursor`"),
    ),
    responses((status = OK, description = "A page", body = ChangePage)))]
async fn list_changes(State(api): State<Api>, params: Params) -> Answer<ChangePage> {
    let after = params.read("cursor", "a page's nextCursor", ChangeId::parse)?;
    let (changes, next) = api.store().changes(after.as_ref(), params.limit()?).await?;
    Ok(Json(ChangePage {
        changes,
        next_cursor: next.map(Into::into),
    }))
}
