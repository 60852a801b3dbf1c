//! `superdispatch status`.

use anyhow::Result;
use placement::Time;
use wire::status::{BoardStatus, DispatcherStatus, Modes};

use crate::client::Remote;
use crate::output::{self, or_dash};
use crate::when;

pub async fn run(remote: Remote) -> Result<()> {
    remote.client()?.get("/v1/status").show(report).await
}

fn report(status: DispatcherStatus) -> String {
    let ago = |time: Time| format!("{} ago", when::length(status.now.since(time)));
    let sweep = status.last_sweep.map_or("none yet".to_owned(), |sweep| {
        format!(
            "{}, by {}: {} boards, {} unread",
            ago(sweep.at),
            sweep.version,
            sweep.boards,
            sweep.unread
        )
    });
    let summary = output::fields([
        ("Version", status.version),
        (
            "Placing",
            status.paused.map_or("on".to_owned(), |pause| {
                format!("paused {}", when::stop_terms(&pause))
            }),
        ),
        ("Last sweep", sweep),
        (
            "Timing",
            format!(
                "a sweep every {}s, a window of {}s",
                status.modes.sweep_seconds, status.modes.window_seconds
            ),
        ),
        ("Modes", modes(&status.modes)),
    ]);
    let row = |board: BoardStatus| {
        let state = match (board.enabled, board.placing) {
            (false, _) => "opted out",
            (true, false) => "paused",
            (true, true) => "placing",
        };
        let last_read = or_dash(board.last_read_at.map(ago));
        [
            board.board_id.to_string(),
            or_dash(board.name),
            state.to_owned(),
            last_read,
            board.error.unwrap_or_default(),
        ]
    };
    let header = ["board", "name", "state", "last read", "error"];
    format!(
        "{summary}\n{}",
        output::table(
            header,
            status.boards.into_iter().map(row),
            "No board is opted in."
        )
    )
}

fn modes(modes: &Modes) -> String {
    let Modes {
        candidates,
        fairness,
        learned,
        ..
    } = modes;
    let [filters, policy, history] = [modes.station_filters, modes.policy, modes.history]
        .map(|on| if on { "on" } else { "off" });
    format!(
        "candidates {candidates}, {fairness}, station filters {filters}, policy {policy}, history {history}, learned {learned}"
    )
}
