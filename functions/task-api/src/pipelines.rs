//! Pipelines: any account reads them, and their owners change them.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use effects::Time;
use extract::{Id, JsonBody, Query};
use serde::{Deserialize, Serialize};
use tasks::{
    Cursor, Insights, Listing, NewPipeline, Pipeline, PipelineChange, PipelineId,
    RegisteredPipeline, TaskError,
};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::{Answer, Api, Refusal};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(register_pipeline, list_pipelines))
        .routes(routes!(show_pipeline, change_pipeline))
        .routes(routes!(replace_signing_secret))
        .routes(routes!(sync_pipeline))
        .routes(routes!(pipeline_insights))
}

#[derive(Serialize, ToSchema)]
struct OnePipeline {
    pipeline: Pipeline,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct PipelinePage {
    pipelines: Vec<Pipeline>,
    next_cursor: Option<Cursor>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Period {
    /// Count only tasks that were funded at this time or later.
    #[param(value_type = Option<String>)]
    since: Option<Time>,
}

/// Register a pipeline. Its signing secret is shown only here.
#[utoipa::path(post, path = "/v1/pipelines", tag = "paid tasks", security(("bearer" = [])), request_body = NewPipeline,
    responses((status = 201, body = RegisteredPipeline), (status = "default", body = Refusal)))]
async fn register_pipeline(
    State(api): State<Api>,
    Caller(caller): Caller,
    JsonBody(new): JsonBody<NewPipeline>,
) -> Answer<(StatusCode, Json<RegisteredPipeline>)> {
    Ok((
        StatusCode::CREATED,
        Json(api.tasks.register(&caller, new).await?),
    ))
}

/// List the pipelines, newest first.
#[utoipa::path(get, path = "/v1/pipelines", tag = "paid tasks", security(("bearer" = [])), params(Listing),
    responses((status = 200, body = PipelinePage), (status = "default", body = Refusal)))]
async fn list_pipelines(
    State(api): State<Api>,
    Caller(caller): Caller,
    Query(listing): Query<Listing>,
) -> Answer<Json<PipelinePage>> {
    let page = api.tasks.pipelines(&caller, &listing).await?;
    Ok(Json(PipelinePage {
        pipelines: page.rows,
        next_cursor: page.next,
    }))
}

/// Show a pipeline.
#[utoipa::path(get, path = "/v1/pipelines/{id}", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path)), responses((status = 200, body = OnePipeline), (status = "default", body = Refusal)))]
async fn show_pipeline(
    State(api): State<Api>,
    _: Caller,
    Id(id): Id<PipelineId>,
) -> Answer<Json<OnePipeline>> {
    Ok(Json(OnePipeline {
        pipeline: api.tasks.pipeline(id).await?,
    }))
}

/// Change or deactivate a pipeline of one's own.
#[utoipa::path(patch, path = "/v1/pipelines/{id}", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path)), request_body = PipelineChange,
    responses((status = 200, body = OnePipeline), (status = "default", body = Refusal)))]
async fn change_pipeline(
    State(api): State<Api>,
    Caller(caller): Caller,
    Id(id): Id<PipelineId>,
    JsonBody(change): JsonBody<PipelineChange>,
) -> Answer<Json<OnePipeline>> {
    Ok(Json(OnePipeline {
        pipeline: api.tasks.change_pipeline(&caller, id, change).await?,
    }))
}

/// Give a pipeline of one's own a new signing secret, which is shown only here.
#[utoipa::path(post, path = "/v1/pipelines/{id}/secret", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path)),
    responses((status = 201, body = RegisteredPipeline), (status = "default", body = Refusal)))]
async fn replace_signing_secret(
    State(api): State<Api>,
    Caller(caller): Caller,
    Id(id): Id<PipelineId>,
) -> Answer<(StatusCode, Json<RegisteredPipeline>)> {
    let pipeline = api.tasks.replace_secret(&caller, id).await?;
    Ok((StatusCode::CREATED, Json(pipeline)))
}

/// Probe a pipeline's endpoint with a signed GET. If nothing is there, the answer is 503.
#[utoipa::path(post, path = "/v1/pipelines/{id}/sync", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path)), responses((status = 200, body = OnePipeline), (status = "default", body = Refusal)))]
async fn sync_pipeline(
    State(api): State<Api>,
    Caller(caller): Caller,
    Id(id): Id<PipelineId>,
) -> Answer<Json<OnePipeline>> {
    let pipeline = api.tasks.sync(&caller, id).await?;
    match &pipeline.sync_error {
        Some(cause) => {
            Err(TaskError::Unavailable(format!("the pipeline cannot be reached: {cause}")).into())
        }
        None => Ok(Json(OnePipeline { pipeline })),
    }
}

/// Sum up how a pipeline of one's own has done in each role.
#[utoipa::path(get, path = "/v1/pipelines/{id}/insights", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path), Period), responses((status = 200, body = Insights), (status = "default", body = Refusal)))]
async fn pipeline_insights(
    State(api): State<Api>,
    Caller(caller): Caller,
    Id(id): Id<PipelineId>,
    Query(period): Query<Period>,
) -> Answer<Json<Insights>> {
    Ok(Json(api.tasks.insights(&caller, id, period.since).await?))
}
