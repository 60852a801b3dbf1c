//! Pausing a board or everything, and draining an agent.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use futures::{StreamExt, stream};
use placement::{AgentId, Board, BoardId, Stop};
use utoipa_axum::routes;
use wire::boards::{Drain, DrainList, OneBoard, Pause, StopOrder};

use crate::boards::{change_board, put_into_effect};
use crate::input::{BoardInPath, Id, JsonBody};
use crate::{Answer, Api, ApiError, Routes};

const MAX_NOTE_CHARS: usize = 500;
const MAX_AGENT_ID_BYTES: usize = 200;
const BOARDS_IN_FLIGHT: usize = 64;
/// Boards that are not reached in this time follow at the next sweep.
const ALL_BOARDS_PATIENCE: Duration = Duration::from_secs(15);

pub(crate) fn routes() -> Routes {
    (Routes::default().routes(routes!(get_pause, pause_all, resume_all)))
        .routes(routes!(pause_board, resume_board))
        .routes(routes!(list_drains))
        .routes(routes!(drain, undrain))
}

fn stop(api: &Api, StopOrder { note, until }: StopOrder) -> Result<Stop, ApiError> {
    if note
        .as_ref()
        .is_some_and(|note| note.chars().count() > MAX_NOTE_CHARS)
    {
        return Err(ApiError::bad_request(format!(
            "note is longer than {MAX_NOTE_CHARS} characters"
        )));
    }
    let stop = Stop {
        since: api.now(),
        until,
        note,
    };
    if !stop.holds_at(stop.since) {
        return Err(ApiError::bad_request(format!(
            "until is not in the future: it is {} now",
            stop.since
        )));
    }
    Ok(stop)
}

/// Read the pause of the whole workspace.
#[utoipa::path(get, path = "/v1/pause", tag = "stops",
    responses((status = OK, description = "The pause", body = Pause)))]
async fn get_pause(State(api): State<Api>) -> Answer<Pause> {
    Ok(Json(Pause {
        paused: api
            .store()
            .pause()
            .await?
            .filter(|pause| pause.holds_at(api.now())),
    }))
}

/// Pause every board: holds are cleared, windows close, and pull goes on.
#[utoipa::path(put, path = "/v1/pause", tag = "stops", request_body = Option<StopOrder>,
    responses((status = OK, description = "The pause", body = Pause)))]
async fn pause_all(State(api): State<Api>, JsonBody(order): JsonBody<StopOrder>) -> Answer<Pause> {
    set_pause(&api, Some(stop(&api, order)?)).await
}

/// End the pause of the whole workspace. A board's own pause stays.
#[utoipa::path(delete, path = "/v1/pause", tag = "stops",
    responses((status = OK, description = "No pause", body = Pause)))]
async fn resume_all(State(api): State<Api>) -> Answer<Pause> {
    set_pause(&api, None).await
}

async fn set_pause(api: &Api, paused: Option<Stop>) -> Answer<Pause> {
    api.store().set_pause(paused.as_ref()).await?;
    let boards = api.store().boards().await?;
    let all = stream::iter(
        boards
            .iter()
            .filter(|board| board.enabled)
            .collect::<Vec<_>>(),
    )
    .for_each_concurrent(BOARDS_IN_FLIGHT, |board| put_into_effect(api, board));
    if tokio::time::timeout(ALL_BOARDS_PATIENCE, all)
        .await
        .is_err()
    {
        tracing::warn!("api: some boards follow the workspace's pause only at the next sweep");
    }
    Ok(Json(Pause { paused }))
}

/// Pause one board. Its settings are kept.
#[utoipa::path(put, path = "/v1/boards/{boardId}/pause", tag = "stops", params(("boardId" = BoardId, Path)),
    request_body = Option<StopOrder>, responses((status = OK, description = "The board", body = OneBoard)))]
async fn pause_board(
    State(api): State<Api>,
    BoardInPath(id): BoardInPath,
    JsonBody(order): JsonBody<StopOrder>,
) -> Answer<OneBoard> {
    let pause = stop(&api, order)?;
    change_board(&api, &id, |stored| {
        Some(Board {
            paused: Some(pause.clone()),
            ..stored?
        })
    })
    .await
}

/// Resume one board.
#[utoipa::path(delete, path = "/v1/boards/{boardId}/pause", tag = "stops", params(("boardId" = BoardId, Path)),
    responses((status = OK, description = "The board", body = OneBoard)))]
async fn resume_board(State(api): State<Api>, BoardInPath(id): BoardInPath) -> Answer<OneBoard> {
    change_board(&api, &id, |stored| {
        Some(Board {
            paused: None,
            ..stored?
        })
    })
    .await
}

/// List the drains that are in force.
#[utoipa::path(get, path = "/v1/drains", tag = "stops",
    responses((status = OK, description = "The drains, by agent", body = DrainList)))]
async fn list_drains(State(api): State<Api>) -> Answer<DrainList> {
    let in_force = api
        .store()
        .drains()
        .await?
        .into_iter()
        .filter(|(_, drain)| drain.holds_at(api.now()));
    Ok(Json(DrainList {
        drains: in_force
            .map(|(agent_id, drain)| Drain {
                agent_id,
                drained: Some(drain),
            })
            .collect(),
    }))
}

/// Drain an agent: it gets no new hold. Only disabling its roster row keeps it from pulling.
#[utoipa::path(put, path = "/v1/agents/{agentId}/drain", tag = "stops", params(("agentId" = AgentId, Path)),
    request_body = Option<StopOrder>, responses((status = OK, description = "The drain", body = Drain)))]
async fn drain(
    State(api): State<Api>,
    Id(agent_id): Id<AgentId>,
    JsonBody(order): JsonBody<StopOrder>,
) -> Answer<Drain> {
    set_drain(&api, agent_id, Some(stop(&api, order)?)).await
}

/// End an agent's drain.
#[utoipa::path(delete, path = "/v1/agents/{agentId}/drain", tag = "stops", params(("agentId" = AgentId, Path)),
    responses((status = OK, description = "No drain", body = Drain)))]
async fn undrain(State(api): State<Api>, Id(agent_id): Id<AgentId>) -> Answer<Drain> {
    set_drain(&api, agent_id, None).await
}

async fn set_drain(api: &Api, agent_id: AgentId, drained: Option<Stop>) -> Answer<Drain> {
    if agent_id.as_str().len() > MAX_AGENT_ID_BYTES {
        return Err(ApiError::bad_request("not an agent id"));
    }
    api.store().set_drain(&agent_id, drained.clone()).await?;
    Ok(Json(Drain { agent_id, drained }))
}
