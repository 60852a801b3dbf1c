//! `superdispatch decisions`.

mod follow;
mod rows;

use anyhow::Result;
use placement::{Decision, DecisionId};
use wire::decisions::OneDecision;

use self::rows::{Filter, Selection, cells};
use crate::client::Remote;
use crate::names::Names;
use crate::output::{self};
use crate::paging::{self, Limit};
use crate::{candidates, parse, when};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show this one decision, with its candidates
    #[arg(value_parser = parse::id::<DecisionId>, conflicts_with_all = ["Filter", "board", "follow"])]
    id: Option<DecisionId>,
    /// Only this board, by id or name
    #[arg(long)]
    board: Option<String>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    limit: Limit,
    /// Go on printing decisions, and their outcomes, as they come. With --json, one a line
    #[arg(long, short, conflicts_with_all = ["before", "outcome"])]
    follow: bool,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Result<()> {
    let client = args.remote.client()?;
    let names = client.names_to_show().await;
    if let Some(id) = args.id {
        return client
            .get("/v1/decisions")
            .segment(id)
            .show(|one| details(one, &names))
            .await;
    }
    let board = client.board_filter(args.board.as_deref()).await?;
    let selection = Selection {
        client,
        board,
        filter: args.filter,
    };
    if args.follow {
        return follow::run(selection, args.limit, &names).await;
    }
    let request = || {
        if selection.client.json {
            selection.request()
        } else {
            selection.without_candidates()
        }
    };
    paging::rows(request, "decisions", args.limit).await?.show(
        &selection.client,
        |decisions: Vec<Decision>| {
            let header = [
                "time", "decision", "board", "card", "stage", "choice", "outcome",
            ];
            output::table(
                header,
                decisions.iter().map(|decision| cells(decision, &names)),
                "No decisions.",
            )
        },
    )
}

fn details(OneDecision { decision: full }: OneDecision, names: &Names) -> String {
    let decision = &full.decision;
    let always = [
        "Made", "Decision", "Board", "Card", "Stage", "Choice", "Outcome",
    ]
    .into_iter()
    .zip(cells(decision, names));
    let sometimes = [
        (
            "Because",
            decision.rationale.as_ref().map(|it| it.sentence.clone()),
        ),
        (
            "Held until",
            decision
                .reservation
                .map(|hold| when::exact(hold.reserved_until)),
        ),
        (
            "Gave up",
            decision
                .yielded
                .as_ref()
                .map(|gave| format!("{} to {}", gave.agent_id, gave.to)),
        ),
        ("Rules", Some(decision.policy.clone())),
    ];
    let fields = output::fields(
        always.chain(
            sometimes
                .into_iter()
                .filter_map(|(label, value)| Some((label, value?))),
        ),
    );
    let candidates = match full.parse_candidates() {
        Ok(all) => candidates::table(&all),
        Err(_) => "Its candidates are in an older form: --json shows them.".to_owned(),
    };
    format!("{fields}\n{candidates}")
}
