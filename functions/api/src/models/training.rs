//! Training on request. `train` does the work, and the request waits for it as long as the gateway allows.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use learning::{Training, TrainingStatus};
use placement::ModelId;
use serde_json::{Map, Value};
use utoipa_axum::routes;
use wire::models::{ModelAnswer, TrainMessage, TrainRefusal, TrainRequest, TrainingAnswer};

use super::model_named;
use crate::input::{Id, JsonBody};
use crate::{Answer, Api, ApiError, Routes};

const WAIT: Duration = Duration::from_secs(20);
const POLL_EVERY: Duration = Duration::from_millis(200);
const USUAL_SEED: u64 = 1;

pub(super) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(train_model))
        .routes(routes!(get_training))
}

fn read_request(mut body: Map<String, Value>) -> Result<TrainRequest, ApiError> {
    let since = body
        .remove("since")
        .map(|since| since.as_str().and_then(|text| text.parse().ok()));
    let since = since
        .map(|since| since.ok_or("since is not a time"))
        .transpose();
    let seed = body
        .remove("seed")
        .map(|seed| seed.as_u64().ok_or("seed is not a whole number"))
        .transpose();
    let request = TrainRequest {
        since: since.map_err(ApiError::bad_request)?,
        seed: seed.map_err(ApiError::bad_request)?,
    };
    match body.keys().next() {
        Some(field) => Err(ApiError::bad_request(format!(
            "{field} is not one of since, seed"
        ))),
        None => Ok(request),
    }
}

fn with_location(training: Training) -> TrainingAnswer {
    TrainingAnswer {
        location: format!("/v1/trainings/{}", training.id),
        training,
    }
}

/// Train a model. It becomes the challenger.
#[utoipa::path(post, path = "/v1/models/train", tag = "learning", request_body = Option<TrainRequest>,
    responses(
        (status = CREATED, description = "The model", body = ModelAnswer),
        (status = ACCEPTED, description = "It takes longer: ask at `location`", body = TrainingAnswer),
        (status = UNPROCESSABLE_ENTITY, description = "The examples cannot give a model", body = TrainRefusal),
    ))]
async fn train_model(
    State(api): State<Api>,
    JsonBody(body): JsonBody<Map<String, Value>>,
) -> Result<Response, ApiError> {
    let TrainRequest { since, seed } = read_request(body)?;
    let (id, requested_at): (ModelId, _) = (api.dispatcher.effects.chance.id(), api.now());
    let status = TrainingStatus::Pending;
    let training = Training {
        id: id.clone(),
        since,
        seed: seed.unwrap_or(USUAL_SEED),
        requested_at,
        status,
    };
    api.store().put_training(&training).await?;
    api.trainings
        .send(
            TrainMessage {
                training: id.clone(),
                hops: 0,
            },
            Duration::ZERO,
        )
        .await?;

    while api.now() < requested_at + WAIT {
        tokio::time::sleep(POLL_EVERY).await;
        match api
            .store()
            .training(&id)
            .await?
            .map(|training| training.status)
        {
            None | Some(TrainingStatus::Pending) => {}
            Some(TrainingStatus::Trained) => {
                let model = model_named(&api, id.as_str()).await?;
                return Ok((StatusCode::CREATED, Json(ModelAnswer { model })).into_response());
            }
            Some(TrainingStatus::Refused { error, count }) => {
                return Ok((
                    StatusCode::UNPROCESSABLE_ENTITY,
                    Json(TrainRefusal { error, count }),
                )
                    .into_response());
            }
            Some(TrainingStatus::Failed { error }) => return Err(ApiError::unavailable(error)),
        }
    }
    let answer = with_location(training);
    Ok((
        StatusCode::ACCEPTED,
        [(header::LOCATION, answer.location.clone())],
        Json(answer),
    )
        .into_response())
}

/// Read how far a training is. Once it is `trained`, its id is a model's.
#[utoipa::path(get, path = "/v1/trainings/{modelId}", tag = "learning",
    params(("modelId" = ModelId, Path)),
    responses((status = OK, description = "The training", body = TrainingAnswer)))]
async fn get_training(State(api): State<Api>, Id(id): Id<ModelId>) -> Answer<TrainingAnswer> {
    Ok(Json(with_location(
        api.store()
            .training(&id)
            .await?
            .ok_or_else(ApiError::not_found)?,
    )))
}
