//! Routing logs, as a list and as an export.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{AppendHeaders, IntoResponse, Response};
use extract::Query;
use serde::{Deserialize, Serialize};
use tasks::{Cursor, Listing, LogFilter, RoutingLog};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::{Answer, Api, Refusal};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(list_routing_logs))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RoutingLogPage {
    logs: Vec<RoutingLog>,
    next_cursor: Option<Cursor>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Jsonl,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Export {
    /// `jsonl` gives one log a line, and the next page's cursor in `x-next-cursor`.
    #[param(inline)]
    format: Option<Format>,
}

/// List or export the routing logs of one's tasks, newest first.
#[utoipa::path(get, path = "/v1/routing-logs", tag = "paid tasks", security(("bearer" = [])),
    params(LogFilter, Listing, Export),
    responses(
        (status = 200, content((RoutingLogPage = "application/json"), (RoutingLog = "application/x-ndjson"))),
        (status = "default", body = Refusal)))]
async fn list_routing_logs(
    State(api): State<Api>,
    Caller(caller): Caller,
    Query(filter): Query<LogFilter>,
    Query(listing): Query<Listing>,
    Query(export): Query<Export>,
) -> Answer<Response> {
    let page = api.tasks.logs(&caller, &listing, &filter).await?;
    Ok(match export.format {
        None | Some(Format::Json) => Json(RoutingLogPage {
            logs: page.rows,
            next_cursor: page.next,
        })
        .into_response(),
        Some(Format::Jsonl) => {
            let lines: String = page.rows.iter().map(RoutingLog::line).collect();
            let next = AppendHeaders(
                page.next
                    .map(|cursor| ("x-next-cursor", cursor.to_string())),
            );
            (
                [(header::CONTENT_TYPE, "application/x-ndjson")],
                next,
                lines,
            )
                .into_response()
        }
    })
}
