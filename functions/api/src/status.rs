//! Whether the API answers, and whether cards are being placed.

use axum::Json;
use axum::extract::State;
use itertools::Itertools;
use placement::Board;
use utoipa_axum::routes;
use wire::status::{BoardStatus, DispatcherStatus, Health, LastSweep, Modes};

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

/// Read the version, the modes, the last sweep, and each board's last read and error.
#[utoipa::path(get, path = "/v1/status", tag = "status",
    responses((status = OK, description = "The status", body = DispatcherStatus)))]
async fn status(State(api): State<Api>) -> Answer<DispatcherStatus> {
    let store = api.store();
    let (boards, pause, sweep) =
        futures::try_join!(store.boards(), store.pause(), store.last_sweep())?;
    let mut notes = store
        .notes(
            &boards
                .iter()
                .map(|board| board.board_id.clone())
                .collect_vec(),
        )
        .await?;
    let now = api.now();
    let board_status = |board: Board| {
        let notes = notes.remove(&board.board_id).unwrap_or_default();
        let causes = notes
            .failures()
            .map(|failure| &failure.cause)
            .unique()
            .join("; ");
        BoardStatus {
            enabled: board.enabled,
            placing: board.is_placing(pause.as_ref(), now),
            board_id: board.board_id,
            last_read_at: notes.stages.read_at(),
            error: (!causes.is_empty()).then_some(causes),
            name: notes.name,
        }
    };
    Ok(Json(DispatcherStatus {
        version: api.dispatcher.settings.release.clone(),
        now,
        modes: modes(&api),
        boards: boards.into_iter().map(board_status).collect(),
        paused: pause.filter(|pause| pause.holds_at(now)),
        last_sweep: sweep.map(|it| LastSweep {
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
