//! Learned routing: models and their reports, who places, and the operator's pin.

pub(crate) mod dataset;
mod training;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use learning::{LearnedRules, Model, Pin, Report};
use placement::ModelId;
use utoipa_axum::routes;
use wire::models::{ModelAnswer, ModelList, PinRequest, Routing};

use crate::input::{Id, JsonBody, Params};
use crate::{Answer, Api, ApiError, Routes};

/// Without a `limit`, a page is as long as any: a model's JSON is under 2 KB.
const MODELS_A_PAGE: usize = 1000;

pub(crate) fn routes() -> Routes {
    (Routes::default().routes(routes!(list_models)))
        .routes(routes!(get_model))
        .routes(routes!(get_shadow_report))
        .routes(routes!(get_routing))
        .routes(routes!(set_pin, clear_pin))
        .merge(training::routes())
}

fn rules(api: &Api) -> &LearnedRules {
    &api.dispatcher.settings.learned.rules
}

/// The model that `name` names: by its id, or as `v3`.
async fn model_named(api: &Api, name: &str) -> Result<Model, ApiError> {
    let version = match name.parse::<ModelId>() {
        Ok(id) => api.store().model_version(&id).await?,
        Err(_) => name
            .strip_prefix('v')
            .and_then(|digits| digits.parse().ok()),
    };
    api.store()
        .model(version.ok_or_else(ApiError::not_found)?)
        .await?
        .ok_or_else(ApiError::not_found)
}

/// List models, newest first.
#[utoipa::path(get, path = "/v1/models", tag = "learning",
    params(
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 200, description = "1000 unless given"),
        ("cursor" = Option<u32>, Query, description = "A page's `nextCursor`"),
    ),
    responses((status = OK, description = "A page", body = ModelList)))]
async fn list_models(State(api): State<Api>, params: Params) -> Answer<ModelList> {
    let limit = if params.names().any(|name| name == "limit") {
        params.limit()?
    } else {
        MODELS_A_PAGE
    };
    let mut models = api
        .store()
        .models(params.parsed("cursor", "a page's nextCursor")?, limit + 1)
        .await?;
    let next_cursor = (models.len() > limit).then(|| models[limit - 1].version.to_string());
    models.truncate(limit);
    Ok(Json(ModelList {
        models,
        next_cursor,
    }))
}

/// Read one model.
#[utoipa::path(get, path = "/v1/models/{modelId}", tag = "learning",
    params(("modelId" = String, Path, description = "Its id, or its version as `v3`")),
    responses((status = OK, description = "The model", body = ModelAnswer)))]
async fn get_model(State(api): State<Api>, Id(name): Id<String>) -> Answer<ModelAnswer> {
    Ok(Json(ModelAnswer {
        model: model_named(&api, &name).await?,
    }))
}

/// Read how a model does against the formula, and its gate's verdict.
#[utoipa::path(get, path = "/v1/models/{modelId}/shadow-report", tag = "learning",
    params(("modelId" = String, Path, description = "Its id, or its version as `v3`")),
    responses((status = OK, description = "The report", body = Report)))]
async fn get_shadow_report(State(api): State<Api>, Id(name): Id<String>) -> Answer<Report> {
    Ok(Json(
        api.store()
            .model_report(&model_named(&api, &name).await?, rules(&api))
            .await?,
    ))
}

/// Read who places, and why.
#[utoipa::path(get, path = "/v1/routing", tag = "learning",
    responses((status = OK, description = "Who places", body = Routing)))]
async fn get_routing(State(api): State<Api>) -> Answer<Routing> {
    let (ledger, rules) = (api.store().ledger().await?, rules(&api));
    let (league, as_of) = (ledger.league, ledger.progress.as_of);
    Ok(Json(Routing {
        mode: rules.mode,
        seats: league.seats,
        pin: league.pin,
        lineup: league.lineup(rules),
        as_of,
    }))
}

/// Pin a model or the formula, whatever the gates say.
#[utoipa::path(put, path = "/v1/routing/pin", tag = "learning", request_body = PinRequest,
    responses(
        (status = OK, description = "Who places now", body = Routing),
        (status = UNPROCESSABLE_ENTITY, description = "The model cannot score", body = wire::access::Refusal),
    ))]
async fn set_pin(
    State(api): State<Api>,
    JsonBody(PinRequest { pin }): JsonBody<PinRequest>,
) -> Answer<Routing> {
    if let Pin::Version(version) = pin {
        let model = api
            .store()
            .model(version)
            .await?
            .ok_or_else(ApiError::not_found)?;
        if let Some(flaw) = model.flaw() {
            return Err(ApiError::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                format!("v{version} cannot place: {flaw}"),
            ));
        }
    }
    api.store().set_pin(Some(pin)).await?;
    get_routing(State(api)).await
}

/// Let the gates decide again.
#[utoipa::path(delete, path = "/v1/routing/pin", tag = "learning",
    responses((status = OK, description = "Who places now", body = Routing)))]
async fn clear_pin(State(api): State<Api>) -> Answer<Routing> {
    api.store().set_pin(None).await?;
    get_routing(State(api)).await
}
