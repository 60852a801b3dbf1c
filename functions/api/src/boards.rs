//! Opting boards in and out.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use placement::{Board, BoardId, Usd};
use store::Quota;
use utoipa_axum::routes;
use wire::access::Refusal;
use wire::boards::{BoardList, BoardSettings, OneBoard};

use crate::input::{BoardInPath, JsonBody};
use crate::{Answer, Api, ApiError, Routes};

/// SuperPipeline allows no longer window, and gathering for longer would only follow pull.
const MAX_SECONDS: u32 = 30;
/// A silent SuperPipeline must not keep an operator from changing a board.
const UPSTREAM_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_boards))
        .routes(routes!(get_board, opt_in, opt_out))
}

/// List every board that is or was opted in.
#[utoipa::path(get, path = "/v1/boards", tag = "boards",
    responses((status = OK, description = "The boards, by id", body = BoardList)))]
async fn list_boards(State(api): State<Api>) -> Answer<BoardList> {
    Ok(Json(BoardList {
        boards: api.store().boards().await?,
    }))
}

/// Read one board.
#[utoipa::path(get, path = "/v1/boards/{boardId}", tag = "boards", params(("boardId" = BoardId, Path)),
    responses((status = OK, description = "The board", body = OneBoard)))]
async fn get_board(State(api): State<Api>, BoardInPath(id): BoardInPath) -> Answer<OneBoard> {
    Ok(Json(OneBoard {
        board: api
            .store()
            .board(&id)
            .await?
            .ok_or_else(ApiError::not_found)?,
    }))
}

/// Opt a board in, or change its settings.
#[utoipa::path(put, path = "/v1/boards/{boardId}", tag = "boards", params(("boardId" = BoardId, Path)),
    request_body = Option<BoardSettings>,
    responses(
        (status = OK, description = "The board", body = OneBoard),
        (status = NOT_FOUND, description = "SuperPipeline has no such board", body = Refusal),
        (status = CONFLICT, description = "Too many boards are opted in", body = Refusal),
    ))]
async fn opt_in(
    State(api): State<Api>,
    BoardInPath(id): BoardInPath,
    JsonBody(settings): JsonBody<BoardSettings>,
) -> Answer<OneBoard> {
    let BoardSettings {
        window_seconds,
        gather_seconds,
        worth_usd,
    } = settings;
    for (name, seconds) in [
        ("windowSeconds", window_seconds.flatten()),
        ("gatherSeconds", gather_seconds),
    ] {
        if seconds.is_some_and(|seconds| seconds > MAX_SECONDS) {
            return Err(ApiError::bad_request(format!(
                "{name} is not a whole number from 0 to {MAX_SECONDS}"
            )));
        }
    }
    let worth = worth_usd.flatten().map(Usd::worth).transpose();
    let worth = worth.map_err(|error| ApiError::bad_request(format!("worthUsd {error}")))?;
    refuse_if_gone(&api, &id).await?;
    let opting_in = change_board(&api, &id, |stored| {
        let board = stored.unwrap_or_else(|| Board::new(id.clone(), api.now()));
        Some(Board {
            enabled: true,
            window_seconds: window_seconds.unwrap_or(board.window_seconds),
            gather_seconds: gather_seconds.unwrap_or(board.gather_seconds),
            worth_usd: worth_usd.map_or(board.worth_usd, |_| worth),
            ..board
        })
    });
    let clock = api.dispatcher.effects.clock;
    let opted_in = api
        .store()
        .within_quota(Quota::Boards, id.as_str(), clock, opting_in)
        .await?;
    opted_in.ok_or_else(|| {
        let limit = Quota::Boards.limit();
        ApiError::new(
            StatusCode::CONFLICT,
            format!("{limit} boards are opted in already: opt one out"),
        )
    })?
}

/// Opt a board out: its window closes, its holds are cleared, and its record stays.
#[utoipa::path(delete, path = "/v1/boards/{boardId}", tag = "boards", params(("boardId" = BoardId, Path)),
    responses((status = OK, description = "The board", body = OneBoard)))]
async fn opt_out(State(api): State<Api>, BoardInPath(id): BoardInPath) -> Answer<OneBoard> {
    change_board(&api, &id, |stored| {
        Some(Board {
            enabled: false,
            ..stored?
        })
    })
    .await
}

/// Only a clear "no such board" refuses: any other failure may pass, and shows in the status.
async fn refuse_if_gone(api: &Api, id: &BoardId) -> Result<(), ApiError> {
    match tokio::time::timeout(UPSTREAM_PATIENCE, api.dispatcher.suite.window(id)).await {
        Ok(Err(error)) if error.is_gone() => Err(ApiError::new(
            StatusCode::NOT_FOUND,
            format!("SuperPipeline has no board {id}: {error}"),
        )),
        _ => Ok(()),
    }
}

/// Stores what `change` makes of a board, and puts it into effect. If it makes nothing, the board is not found.
pub(crate) async fn change_board(
    api: &Api,
    id: &BoardId,
    change: impl Fn(Option<Board>) -> Option<Board>,
) -> Answer<OneBoard> {
    let stamped = |stored| {
        change(stored).map(|board| Board {
            updated_at: api.now(),
            ..board
        })
    };
    let board = api
        .store()
        .change_board(id, stamped)
        .await?
        .ok_or_else(ApiError::not_found)?;
    put_into_effect(api, &board).await;
    Ok(Json(OneBoard { board }))
}

/// The change is stored by now, so what fails here only waits for the next sweep.
pub(crate) async fn put_into_effect(api: &Api, board: &Board) {
    let cause =
        match tokio::time::timeout(UPSTREAM_PATIENCE, api.dispatcher.sync_board(board)).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
    tracing::warn!(board = %board.board_id, "api: the change of {} waits for the next sweep: {cause}", board.board_id);
}
