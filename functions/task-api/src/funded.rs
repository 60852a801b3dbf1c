//! Tasks: funding one, reading it, and its pipeline's callback.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use extract::{Id, JsonBody, Query};
use serde::{Deserialize, Serialize};
use tasks::{Cursor, Dispatch, Listing, Report, ResultReceipt, Status, Task, TaskId};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::{Bearer, Caller};
use crate::{Answer, Api, Refusal};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(submit_task, list_tasks))
        .routes(routes!(show_task))
        .routes(routes!(end_task))
}

#[derive(Serialize, ToSchema)]
struct OneTask {
    task: Task,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TaskPage {
    tasks: Vec<Task>,
    next_cursor: Option<Cursor>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TaskFilter {
    /// Only tasks in this status.
    #[param(inline)]
    status: Option<Status>,
}

/// Fund a task, which is then pushed to its pipeline.
#[utoipa::path(post, path = "/v1/tasks", tag = "paid tasks", security(("bearer" = [])), request_body = Dispatch,
    params(("Idempotency-Key" = Option<String>, Header, description = "The same key gives the same task, for ever.")),
    responses(
        (status = 202, body = OneTask),
        (status = 400, body = Refusal, description = "A wrong parameter, which `field` names."),
        (status = 402, body = Refusal, description = "The payment is not verified, or the balance is too low."),
        (status = 409, body = Refusal, description = "The key was used with another body."),
        (status = 503, body = Refusal, description = "The node or the store cannot be reached. Do not pay again."),
        (status = "default", body = Refusal)))]
async fn submit_task(
    State(api): State<Api>,
    Caller(caller): Caller,
    headers: HeaderMap,
    JsonBody(dispatch): JsonBody<Dispatch>,
) -> Answer<(StatusCode, Json<OneTask>)> {
    let key = headers
        .get("idempotency-key")
        .map(|key| String::from_utf8_lossy(key.as_bytes()));
    let task = api.tasks.submit(&caller, dispatch, key.as_deref()).await?;
    Ok((StatusCode::ACCEPTED, Json(OneTask { task })))
}

/// List the tasks that one paid for or was asked to do, newest first.
#[utoipa::path(get, path = "/v1/tasks", tag = "paid tasks", security(("bearer" = [])), params(TaskFilter, Listing),
    responses((status = 200, body = TaskPage), (status = "default", body = Refusal)))]
async fn list_tasks(
    State(api): State<Api>,
    Caller(caller): Caller,
    Query(filter): Query<TaskFilter>,
    Query(listing): Query<Listing>,
) -> Answer<Json<TaskPage>> {
    let page = api.tasks.tasks(&caller, &listing, filter.status).await?;
    Ok(Json(TaskPage {
        tasks: page.rows,
        next_cursor: page.next,
    }))
}

/// Show a task, with its round trip.
#[utoipa::path(get, path = "/v1/tasks/{id}", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path)), responses((status = 200, body = OneTask), (status = "default", body = Refusal)))]
async fn show_task(
    State(api): State<Api>,
    Caller(caller): Caller,
    Id(id): Id<TaskId>,
) -> Answer<Json<OneTask>> {
    Ok(Json(OneTask {
        task: api.tasks.task(&caller, id).await?,
    }))
}

/// End a task. The bearer token is the task's own `callbackToken`. The first result wins.
#[utoipa::path(post, path = "/v1/tasks/{id}/result", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path)), request_body = Report,
    responses((status = 200, body = ResultReceipt), (status = "default", body = Refusal)))]
async fn end_task(
    State(api): State<Api>,
    Bearer(token): Bearer,
    Id(id): Id<TaskId>,
    JsonBody(report): JsonBody<Report>,
) -> Answer<Json<ResultReceipt>> {
    Ok(Json(api.tasks.report(id, &token, &report).await?))
}
