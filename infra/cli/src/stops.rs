//! `superdispatch pause`, `resume`, `drain`, `undrain` and `drains`.

use anyhow::Result;
use placement::{Stop, Time};
use wire::boards::{Drain, DrainList, OneBoard, Pause, StopOrder};

use crate::client::{Client, Method, Remote, Request};
use crate::{boards, output, when};

/// One board or all: neither is assumed.
#[derive(Debug, clap::Args)]
pub struct Boards {
    /// One board, by id or name
    #[arg(required_unless_present = "all")]
    board: Option<String>,
    /// The whole workspace
    #[arg(long, conflicts_with = "board")]
    all: bool,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Args)]
pub struct Agent {
    /// The agent's id in SuperPipeline
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent: String,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Args)]
pub struct Terms {
    /// Why, for whoever looks next
    #[arg(long)]
    note: Option<String>,
    /// When it ends by itself: a time, or a span such as 2h
    #[arg(long, visible_alias = "for", value_name = "WHEN", value_parser = when::future)]
    until: Option<Time>,
}

/// Gives an order to stop, or lifts one.
fn order<'a>(client: &'a Client, path: &str, terms: Option<Terms>) -> Request<'a> {
    match terms {
        Some(Terms { note, until }) => client
            .request(Method::PUT, path)
            .json(&StopOrder { note, until }),
        None => client.request(Method::DELETE, path),
    }
}

/// Pauses on `terms`, or without them resumes.
pub async fn set_pause(Boards { board, remote, .. }: Boards, terms: Option<Terms>) -> Result<()> {
    let client = remote.client()?;
    let Some(board) = client.board_filter(board.as_deref()).await? else {
        let said = |Pause { paused }| match paused {
            Some(pause) => format!(
                "Placing is paused {}. Agents go on pulling.",
                when::stop_terms(&pause)
            ),
            None => "Placing goes on, except on boards with a pause of their own.".to_owned(),
        };
        return order(&client, "/v1/pause", terms).show(said).await;
    };
    let reply = order(&client, &format!("/v1/boards/{board}/pause"), terms)
        .send()
        .await?;
    let names = client.names_to_show().await;
    reply.show(|OneBoard { board }| boards::table(&[board], &names))
}

/// Drains on `terms`, or without them lifts the drain.
pub async fn set_drain(Agent { agent, remote }: Agent, terms: Option<Terms>) -> Result<()> {
    let said = |Drain { agent_id, drained }| match drained {
        Some(drain) => format!(
            "{agent_id} is drained {}. It gets no new hold, but can still pull waiting cards. To stop that, disable its row on each board's roster in AgentPod.",
            when::stop_terms(&drain)
        ),
        None => format!("{agent_id} can get holds."),
    };
    order(&remote.client()?, "/v1/agents", terms)
        .segment(agent.trim())
        .segment("drain")
        .show(said)
        .await
}

pub async fn list_drains(remote: Remote) -> Result<()> {
    let row = |drain: Drain| {
        let Stop { since, until, note } = drain.drained?;
        Some([
            drain.agent_id.to_string(),
            when::exact(since),
            output::or_dash(until.map(when::exact)),
            note.unwrap_or_default(),
        ])
    };
    let table = |DrainList { drains }| {
        output::table(
            ["agent", "since", "until", "note"],
            drains.into_iter().filter_map(row),
            "No agent is drained.",
        )
    };
    remote.client()?.get("/v1/drains").show(table).await
}
