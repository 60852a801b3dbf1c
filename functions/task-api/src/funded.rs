//! Tasks: reading them, and a pipeline's callback.

use axum::Json;
use axum::extract::State;
use extract::{Id, JsonBody, Query};
use serde::{Deserialize, Serialize};
use tasks::{Cursor, Listing, Report, ResultReceipt, Status, Task, TaskId};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::{Bearer, Caller, Party};
use crate::{Answer, Api, Refusal};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(list_tasks))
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

/// Show a task, with its round trip. The token that an x402 payment was answered with works too.
#[utoipa::path(get, path = "/v1/tasks/{id}", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path)), responses((status = 200, body = OneTask), (status = "default", body = Refusal)))]
async fn show_task(
    State(api): State<Api>,
    party: Party,
    Id(id): Id<TaskId>,
) -> Answer<Json<OneTask>> {
    let task = match party {
        Party::Viewer(viewer) => api.tasks.task(&viewer, id).await?,
        Party::Holder(pass) => api.tasks.task_by_pass(&pass, id).await?,
    };
    Ok(Json(OneTask { task }))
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
