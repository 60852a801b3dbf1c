//! `superdispatch status`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use placement::{BoardId, Time};
use wire::status::{BoardStatus, DispatcherStatus, Modes, SteppedAside};

use crate::client::Remote;
use crate::output::{self, or_dash};
use crate::when;

/// A cause that many boards share is printed once, with this many of them.
const BOARDS_NAMED: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Exit with 1 if there is any problem
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(Args { check, remote }: Args) -> Result<()> {
    let reply = remote.client()?.get("/v1/status").send().await?;
    // A closed pipe must not hide a problem.
    let printed = reply.show(report);
    let count = reply.json::<DispatcherStatus>()?.problems.len();
    ensure!(
        !check || count == 0,
        "{count} {}",
        if count == 1 { "problem" } else { "problems" }
    );
    printed
}

fn problems(status: &DispatcherStatus) -> String {
    let name_of = |id: &BoardId| {
        let board = status.boards.iter().find(|board| board.board_id == *id);
        board
            .and_then(|board| board.name.clone())
            .unwrap_or_else(|| id.to_string())
    };
    let mut text = String::new();
    for first in status.problems.iter().unique_by(|problem| &problem.cause) {
        let alike = status
            .problems
            .iter()
            .filter(|problem| problem.cause == first.cause);
        let boards = alike
            .filter_map(|problem| problem.board_id.as_ref())
            .collect_vec();
        let mut named = boards
            .iter()
            .take(BOARDS_NAMED)
            .map(|id| name_of(id))
            .join(", ");
        if boards.len() > BOARDS_NAMED {
            named += &format!(" and {} more", boards.len() - BOARDS_NAMED);
        }
        let mut fields = vec![("Problem", first.cause.clone())];
        fields.extend((!boards.is_empty()).then_some(("On", named)));
        fields.push(("For", when::length(status.now.since(first.since))));
        fields.push(("Cure", first.cure.clone()));
        text += &format!("{}\n", output::fields(fields));
    }
    text
}

fn report(status: DispatcherStatus) -> String {
    let problems = problems(&status);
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
        (
            "Problems",
            if problems.is_empty() {
                "none".to_owned()
            } else {
                status.problems.len().to_string()
            },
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
        let state = match (board.enabled, board.placing, board.stepped_aside) {
            (false, ..) => "opted out",
            (_, false, _) => "paused",
            (.., Some(SteppedAside::Failing)) => "left to pull: failing",
            (.., Some(SteppedAside::FewCandidates)) => "left to pull: under two agents",
            (.., None) => "placing",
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
        "{summary}\n{problems}{}",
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
