//! Whether the API answers, and whether cards are being placed.

use axum::Json;
use axum::extract::State;
use dispatch::Overview;
use itertools::Itertools;
use placement::Board;
use store::cache::BoardMemory;
use store::health::Closure;
use utoipa_axum::routes;
use wire::status::{BoardStatus, DispatcherStatus, Health, LastSweep, Modes, SteppedAside};

use crate::{Answer, Api, Routes};

/// The route that needs no token.
pub(crate) fn open_routes() -> Routes {
    Routes::default().routes(routes!(health))
}

pub(crate) fn routes() -> Routes {
    Routes::default().routes(routes!(status))
}

/// Check that the API answers. It reads nothing: `/v1/status` says whether cards are being placed.
#[utoipa::path(get, path = "/healthz", tag = "status",
    responses((status = OK, description = "It does", body = Health)))]
async fn health() -> Json<Health> {
    Json(Health {
        ok: true,
        service: "superdispatch".to_owned(),
    })
}

/// Read the problems, the version, the modes, the last sweep, and each board's last read and error.
#[utoipa::path(get, path = "/v1/status", tag = "status",
    responses((status = OK, description = "The status", body = DispatcherStatus)))]
async fn status(State(api): State<Api>) -> Answer<DispatcherStatus> {
    let Overview {
        now,
        boards,
        pause,
        last_sweep,
        problems,
    } = api.dispatcher.overview().await?;
    let board_status = |(board, memory): (Board, BoardMemory)| {
        let causes = memory
            .health
            .failures
            .iter()
            .map(|failure| &failure.fault.cause)
            .unique()
            .join("; ");
        BoardStatus {
            enabled: board.enabled,
            placing: board.is_placing(pause.as_ref(), now),
            board_id: board.board_id,
            last_read_at: memory.cache.stages.read_at(),
            stepped_aside: memory.window.closed.map(|(closure, _)| match closure {
                Closure::Failing => SteppedAside::Failing,
                Closure::FewCandidates => SteppedAside::FewCandidates,
            }),
            error: (!causes.is_empty()).then_some(causes),
            name: memory.cache.name,
        }
    };
    Ok(Json(DispatcherStatus {
        version: api.dispatcher.settings.release.clone(),
        now,
        problems,
        modes: modes(&api),
        boards: boards.into_values().map(board_status).collect(),
        paused: pause.filter(|pause| pause.holds_at(now)),
        last_sweep: last_sweep.map(|it| LastSweep {
            at: it.at,
            version: it.release,
            boards: it.boards,
            unread: it.unread,
        }),
    }))
}

fn modes(api: &Api) -> Modes {
    let pass = &api.dispatcher.settings.pass;
    Modes {
        candidates: pass.rules.candidates.to_string(),
        fairness: pass.rules.fairness.to_string(),
        station_filters: pass.rules.station_filters,
        policy: pass.rules.policy,
        history: api.dispatcher.suite.has_witness(),
        learned: api.dispatcher.settings.learned.rules.mode.to_string(),
        sweep_seconds: pass.sweep_every.as_secs(),
        window_seconds: pass.window_seconds,
    }
}
