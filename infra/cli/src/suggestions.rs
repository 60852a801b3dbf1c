//! `superdispatch suggestions`.

use anyhow::Result;
use itertools::Itertools;
use placement::SuggestionId;
use wire::suggestions::{Kind, OneSuggestion, Suggestion, Wanted};

use crate::client::{Client, Method, Remote};
use crate::paging::{self, Limit};
use crate::{names, output, parse, when};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Show one suggestion whole, with its evidence
    Show {
        #[arg(value_parser = parse::id::<SuggestionId>)]
        id: SuggestionId,
    },
    /// Hide a suggestion until it resolves and is found again
    Dismiss {
        #[arg(value_parser = parse::id::<SuggestionId>)]
        id: SuggestionId,
    },
}

#[derive(Debug, clap::Args)]
struct Filter {
    /// A board's name or id
    #[arg(long)]
    board: Option<String>,
    /// Only this kind
    #[arg(long, value_parser = parse::choice::<Kind>(), ignore_case = true)]
    kind: Option<Kind>,
    /// Which to list
    #[arg(long, value_parser = parse::choice::<Wanted>(), ignore_case = true, default_value_t)]
    state: Wanted,
    #[command(flatten)]
    limit: Limit,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let request = match args.command {
        None => return list(&client, args.filter).await,
        Some(Command::Show { id }) => client.get("/v1/suggestions").segment(id),
        Some(Command::Dismiss { id }) => client
            .request(Method::POST, "/v1/suggestions")
            .segment(id)
            .segment("dismiss"),
    };
    request
        .show(|OneSuggestion { suggestion }| whole(&suggestion))
        .await
}

async fn list(client: &Client, filter: Filter) -> Result<()> {
    let query = [
        (
            "board",
            client
                .board_filter(filter.board.as_deref())
                .await?
                .map(|board| board.to_string()),
        ),
        ("kind", filter.kind.map(|kind| kind.to_string())),
        ("state", Some(filter.state.to_string())),
    ];
    let found = paging::rows(
        || client.get("/v1/suggestions").query(&query),
        "suggestions",
        filter.limit,
    )
    .await?;
    let names = client.names_to_show().await;
    let row = |found: &Suggestion| {
        let lane = format!(
            "{} / {}",
            names::shown(&found.board_id, &names),
            found.advice.stage_key
        );
        let trouble = found.advice.content.trouble().to_owned();
        [
            found.id.to_string(),
            found.advice.kind.to_string(),
            lane,
            found.state().to_string(),
            trouble,
        ]
    };
    found.show(client, |found| {
        output::table(
            ["id", "kind", "lane", "state", "why"],
            found.iter().map(row),
            "No suggestions.",
        )
    })
}

fn whole(suggestion: &Suggestion) -> String {
    let content = &suggestion.advice.content;
    let evidence = &suggestion.advice.evidence;
    let some_of =
        |count: usize, shown: String| (count > 0).then(|| format!("{count} in all: {shown}"));
    let fields = [
        (
            "Suggestion",
            Some(format!("{} ({})", suggestion.id, suggestion.state())),
        ),
        ("Kind", Some(suggestion.advice.kind.to_string())),
        (
            "Lane",
            Some(format!(
                "{} / {}",
                suggestion.board_id, suggestion.advice.stage_key
            )),
        ),
        ("Why", Some(content.trouble().to_owned())),
        ("To do", content.how_to_apply.clone()),
        (
            "Effect",
            content
                .estimated_effect
                .as_ref()
                .map(|effect| effect.summary.clone()),
        ),
        ("First seen", Some(when::relative(suggestion.first_seen_at))),
        ("Last seen", Some(when::relative(suggestion.last_seen_at))),
        (
            "Decisions",
            some_of(evidence.decision_count, evidence.decisions.iter().join(" ")),
        ),
        (
            "Waiting",
            some_of(evidence.waiting_count, evidence.waiting.iter().join(" ")),
        ),
    ];
    output::fields(
        fields
            .into_iter()
            .filter_map(|(label, value)| Some((label, value?))),
    )
}
