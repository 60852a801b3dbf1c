//! The workspace's boards, so that one can be opted in by its name.

use axum::Json;
use axum::extract::State;
use utoipa_axum::routes;
use wire::directory::{Directory, NamedBoard};

use crate::{Answer, Api, ApiError, Routes};

pub(crate) fn routes() -> Routes {
    Routes::default().routes(routes!(directory))
}

/// List every board that SuperPipeline has, opted in or not.
#[utoipa::path(get, path = "/v1/directory", tag = "boards",
    responses((status = OK, description = "The boards", body = Directory)))]
async fn directory(State(api): State<Api>) -> Answer<Directory> {
    let boards = api
        .dispatcher
        .suite
        .boards()
        .await
        .map_err(ApiError::unavailable)?;
    let boards = boards.into_iter().map(|board| NamedBoard {
        board_id: board.id,
        name: board.name,
    });
    Ok(Json(Directory {
        boards: boards.collect(),
    }))
}
