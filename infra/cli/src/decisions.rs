//! `superdispatch decisions`.

mod follow;

use anyhow::Result;
use placement::{BoardId, CardId, Decision, DecisionId, NoChoice, Status, Time};
use serde::Serialize;
use wire::decisions::OneDecision;

use crate::client::{Client, Remote, Request};
use crate::names::{self, Names};
use crate::output::{self, or_dash};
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

#[derive(Clone, Debug, clap::Args, Serialize)]
struct Filter {
    /// Only this card
    #[arg(long, requires = "board", value_parser = parse::id::<CardId>)]
    card: Option<CardId>,
    /// Only those that chose this agent
    #[arg(long)]
    agent: Option<String>,
    /// Only this stage, by its key
    #[arg(long)]
    stage: Option<String>,
    /// Only those that chose nobody for this reason
    #[arg(long, ignore_case = true, value_parser = parse::choice::<NoChoice>())]
    reason: Option<NoChoice>,
    /// Only those that ended so
    #[arg(long, ignore_case = true, value_parser = parse::choice::<Status>())]
    outcome: Option<Status>,
    /// Only since this time, or in the last span such as 2h
    #[arg(long, value_name = "WHEN", value_parser = when::past)]
    since: Option<Time>,
    /// Only before this time, or before the last span such as 2h
    #[arg(long, value_name = "WHEN", value_parser = when::past)]
    before: Option<Time>,
}

/// The decisions that were asked for.
struct Selection {
    client: Client,
    board: Option<BoardId>,
    filter: Filter,
}

impl Selection {
    fn request(&self) -> Request<'_> {
        self.client
            .get("/v1/decisions")
            .query(&[("board", &self.board)])
            .query(&self.filter)
    }

    fn without_candidates(&self) -> Request<'_> {
        self.request().query(&[("candidates", "none")])
    }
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

fn cells(decision: &Decision, names: &Names) -> [String; 7] {
    [
        when::exact(decision.created_at),
        decision.id.to_string(),
        names::shown(&decision.board_id, names),
        decision.card_id.to_string(),
        decision.stage_key.to_string(),
        choice(decision),
        outcome(decision),
    ]
}

fn choice(decision: &Decision) -> String {
    match (&decision.chosen, decision.tier) {
        (Some(agent), Some(tier)) => format!("{agent} ({})", tier.name),
        (Some(agent), None) => agent.to_string(),
        (None, _) => format!("nobody ({})", or_dash(decision.reason)),
    }
}

fn outcome(decision: &Decision) -> String {
    let Some(outcome) = &decision.outcome else {
        return or_dash(decision.chosen.as_ref().map(|_| "open"));
    };
    let by = outcome
        .by
        .as_ref()
        .filter(|by| Some(*by) != decision.chosen.as_ref())
        .map(ToString::to_string);
    let cause = by
        .or(decision.reservation_refused.clone())
        .or(outcome.detail.map(|detail| detail.to_string()));
    cause.map_or(outcome.status.to_string(), |cause| {
        format!("{} ({cause})", outcome.status)
    })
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
