//! `superdispatch logs`.

use anyhow::Result;
use tasks::{Direction, LogFilter, RoutingLog, Task, TaskId};

use super::listing::Scope;
use crate::client::{Client, Remote};
use crate::paging::{self, Limit};
use crate::{output, when};

const PATH: &str = "/v1/routing-logs";
const SHOWN_CHARACTERS: usize = 70;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only this task's
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    /// Only outbound or inbound ones
    #[arg(long)]
    direction: Option<Direction>,
    /// Only those with at least this status code: 400 gives the failures
    #[arg(long, value_name = "CODE")]
    min_status: Option<u16>,
    /// Print all of them as JSON Lines
    #[arg(long, conflicts_with = "limit")]
    export: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let filter = LogFilter {
        task_id: args.task,
        direction: args.direction,
        min_status: args.min_status,
    };
    if args.export {
        return export(&client, &args.scope, &filter).await;
    }
    paging::rows(
        || args.scope.get(&client, PATH).query(&filter),
        "logs",
        args.limit,
    )
    .await?
    .show(&client, table)
}

/// Prints each page as it comes, so that a long export needs no memory.
async fn export(client: &Client, scope: &Scope, filter: &LogFilter) -> Result<()> {
    let mut cursor = None;
    loop {
        let request = scope
            .get(client, PATH)
            .query(filter)
            .query(&[("format", "jsonl"), ("limit", "200")]);
        let page = request.query(&[("cursor", &cursor)]).send().await?;
        if !page.text.is_empty() {
            output::print_json(&page.text)?;
        }
        let Some(next) = page.headers.get("x-next-cursor") else {
            return Ok(());
        };
        cursor = Some(next.to_str()?.to_owned());
    }
}

fn payload(log: &RoutingLog) -> String {
    let text = log.payload.to_string();
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text,
    }
}

fn table(logs: Vec<RoutingLog>) -> String {
    let row = |log: &RoutingLog| {
        let code = log.status_code.to_string();
        let millis = log.duration.to_string();
        [
            when::exact(log.timestamp),
            log.task_id.to_string(),
            log.direction.to_string(),
            code,
            millis,
            payload(log),
        ]
    };
    output::table(
        ["time", "task", "direction", "status", "ms", "payload"],
        logs.iter().map(row),
        "No log.",
    )
}

/// A task's logs, timed from its funding.
pub fn round_trip(task: &Task) -> String {
    let row = |log: &RoutingLog| {
        let at = format!("+{} ms", log.timestamp.since(task.created_at).as_millis());
        match log.direction {
            Direction::Outbound => [at, format!("→ {}", log.meaning()), String::new()],
            Direction::Inbound => [
                at,
                format!("← {} {}", log.status_code, log.meaning()),
                payload(log),
            ],
        }
    };
    output::table(
        ["when", "round trip", "payload"],
        task.logs.iter().map(row),
        "",
    )
}
