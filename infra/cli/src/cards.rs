//! `superdispatch cards`, `why` and `plan`: where cards stand, and what would happen next.

use anyhow::Result;
use placement::{Action, CardId};
use wire::status::{DryRun, Explanation, LiveCard, LiveCards, PlannedStep};

use crate::client::Remote;
use crate::names::{self, Names};
use crate::output::{self, or_dash};
use crate::{candidates, parse, when};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only this board, by id or name
    #[arg(long)]
    board: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Debug, clap::Args)]
pub struct WhyArgs {
    /// The card's board, by id or name
    board: String,
    /// The card's id
    #[arg(value_parser = parse::id::<CardId>)]
    card: CardId,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    async fn show<T: serde::de::DeserializeOwned>(
        self,
        path: &str,
        for_people: fn(T, &Names) -> String,
    ) -> Result<()> {
        let client = self.remote.client()?;
        let request = client
            .get(path)
            .query(&[("board", client.board_filter(self.board.as_deref()).await?)]);
        let (reply, names) = tokio::join!(
            output::spinning("Reading", request.send()),
            client.names_to_show()
        );
        reply?.show(|answer| for_people(answer, &names))
    }
}

pub async fn list(args: Args) -> Result<()> {
    args.show("/v1/cards", live).await
}

pub async fn plan(args: Args) -> Result<()> {
    args.show("/v1/plan", planned).await
}

pub async fn why(
    WhyArgs {
        board,
        card,
        remote,
    }: WhyArgs,
) -> Result<()> {
    let client = remote.client()?;
    let board = client.board_id(&board).await?;
    client
        .get(&format!("/v1/boards/{board}/cards/{card}/why"))
        .show(explanation)
        .await
}

fn omission(count: usize) -> String {
    if count == 0 {
        String::new()
    } else {
        format!("\n{count} more are left out: narrow this with --board.")
    }
}

fn live(cards: LiveCards, names: &Names) -> String {
    let row = |live: LiveCard| {
        let ready_for = or_dash(
            live.ready_since
                .map(|since| when::length(cards.now.since(since))),
        );
        let board = names::shown(&live.card.board_id, names);
        let card = live.card.card_id.to_string();
        [
            board,
            card,
            live.title,
            live.stage_key.to_string(),
            ready_for,
            live.state.sentence(),
        ]
    };
    let rows = cards
        .holds
        .into_iter()
        .chain(cards.waiting)
        .chain(cards.left_to_pull)
        .map(row);
    let header = ["board", "card", "title", "stage", "ready for", "state"];
    output::table(header, rows, "No card is held or waiting.") + &omission(cards.omitted)
}

fn planned(plan: DryRun, names: &Names) -> String {
    let row = |step: PlannedStep| {
        let board = names::shown(&step.card.board_id, names);
        let card = step.card.card_id.to_string();
        [
            board,
            card,
            step.title,
            step.stage_key.to_string(),
            step.tier.name.to_string(),
            deed(&step.action),
        ]
    };
    let header = ["board", "card", "title", "stage", "tier", "would"];
    let table = output::table(
        header,
        plan.steps.into_iter().map(row),
        "A sweep would do nothing now.",
    );
    let unread = plan.unread.iter().map(|board| {
        format!(
            "\n{}",
            output::plain(&format!(
                "Not planned: {}: {}",
                names::shown(&board.board_id, names),
                board.error
            ))
        )
    });
    table
        + &omission(plan.omitted)
        + &unread.collect::<String>()
        + &roster_age(plan.roster_age_seconds)
}

fn deed(action: &Action) -> String {
    match action {
        Action::Hold {
            agent_id,
            yielded: None,
            ..
        } => format!("hold for {agent_id}"),
        Action::Hold {
            agent_id,
            yielded: Some(gave),
            ..
        } => {
            format!(
                "hold for {agent_id}, leaving {} to {}",
                gave.agent_id, gave.to.card_id
            )
        }
        Action::Wait(waiting) => format!("wait: {}", waiting.on.in_words()),
        Action::Decline { reason } => format!("leave to pull: {}", reason.in_words()),
        Action::Release => "clear its hold".to_owned(),
    }
}

/// A roster is read afresh unless placing needs AgentPod's budget.
fn roster_age(seconds: Option<u64>) -> String {
    match seconds {
        Some(seconds @ 10..) => format!(
            "\nThis rests on a roster that was read {} ago.",
            when::length(std::time::Duration::from_secs(seconds))
        ),
        _ => String::new(),
    }
}

fn explanation(
    Explanation {
        why,
        roster_age_seconds,
    }: Explanation,
) -> String {
    let card = [
        ("Card", why.title),
        ("Stage", why.stage_key.to_string()),
        ("State", why.sentence),
    ];
    let because = why
        .rationale
        .map(|rationale| ("Because", rationale.sentence));
    let labels = ["Changes if"].into_iter().chain(std::iter::repeat("or if"));
    let fields = output::fields(
        card.into_iter()
            .chain(because)
            .chain(labels.zip(why.would_change)),
    );
    format!("{fields}\n{}", candidates::table(&why.agents)) + &roster_age(roster_age_seconds)
}
