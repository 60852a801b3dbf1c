//! `superdispatch stats`.

use std::array;
use std::iter::once;

use anyhow::Result;
use placement::Time;
use wire::results::Results;
use wire::stats::{Figures, OutcomesByTier, Stats, StatsRow};

use crate::client::Remote;
use crate::names::{self, Names};
use crate::{output, when};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What each row is about
    #[arg(long, value_enum, ignore_case = true, default_value_t = By::Lane)]
    by: By,
    /// A board's name or id
    #[arg(long)]
    board: Option<String>,
    /// The period's start, such as 7d or 2026-03-02 [default: a day before its end]
    #[arg(long, value_parser = when::past)]
    since: Option<Time>,
    /// The period's end [default: now]
    #[arg(long, value_parser = when::past)]
    until: Option<Time>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum By {
    Board,
    Lane,
    Agent,
    Hour,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let board = client.board_filter(args.board.as_deref()).await?;
    let names = client.names_to_show().await;
    let request = client
        .get("/v1/stats")
        .query(&[("board", board)])
        .query(&[("since", args.since), ("until", args.until)]);
    request
        .show(|stats| for_people(&stats, args.by, &names))
        .await
}

fn label(row: &StatsRow, names: &Names) -> String {
    let parts = [
        row.board_id
            .as_ref()
            .map(|board| names::shown(board, names)),
        row.stage_key.as_ref().map(ToString::to_string),
        row.agent_id.as_ref().map(ToString::to_string),
        row.hour.map(when::exact),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" / ")
}

fn after<T: Clone>(first: T, rest: [T; 7]) -> [T; 8] {
    array::from_fn(|column| {
        column
            .checked_sub(1)
            .map_or(&first, |column| &rest[column])
            .clone()
    })
}

fn results(stats: &Stats, names: &Names) -> String {
    let sum = (stats.board_results.len() > 1).then_some(&stats.results);
    let rows = stats.board_results.iter().chain(sum).flat_map(|results| {
        let board = results.board_id.as_ref();
        let board = board.map_or_else(|| "all".to_owned(), |board| names::shown(board, names));
        results
            .rows()
            .into_iter()
            .map(move |cells| once(board.clone()).chain(cells))
    });
    let header = [&["board"], &Results::COLUMNS[..]].concat();
    output::grid(&header, rows, "No run has ended.")
}

fn for_people(stats: &Stats, by: By, names: &Names) -> String {
    let (subject, rows) = match by {
        By::Board => ("board", &stats.boards),
        By::Lane => ("lane", &stats.lanes),
        By::Agent => ("agent", &stats.agents),
        By::Hour => ("hour", &stats.hours),
    };
    let period = |since, until| format!("{} to {}", when::exact(since), when::exact(until));
    let cells = rows
        .iter()
        .map(|row| after(label(row, names), row.figures.cells()));
    let header = after(subject, Figures::COLUMNS);
    if matches!(by, By::Agent) {
        let table = output::table(header, cells, "No agent had a hold or a card.");
        return format!(
            "{} (agents are counted by the day)\n\n{table}",
            period(stats.agents_since, stats.agents_until)
        );
    }
    let table = output::table(
        header,
        cells.chain([after("all".to_owned(), stats.total.cells())]),
        "",
    );
    let outcomes = output::table(OutcomesByTier::COLUMNS, stats.total.outcomes.rows(), "");
    format!(
        "{}\n\n{}\n\n{table}\n\n{outcomes}",
        period(stats.since, stats.until),
        results(stats, names)
    )
}
