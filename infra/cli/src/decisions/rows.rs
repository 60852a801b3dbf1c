//! Which decisions are asked for, and how one is shown as a row.

use crate::client::{Client, Request};
use crate::names::{self, Names};
use crate::output::or_dash;
use crate::{parse, when};
use placement::{BoardId, CardId, Decision, NoChoice, Status, Time};
use serde::Serialize;

#[derive(Clone, Debug, clap::Args, Serialize)]
pub(super) struct Filter {
    /// Only this card
    #[arg(long, requires = "board", value_parser = parse::id::<CardId>)]
    pub(super) card: Option<CardId>,
    /// Only those that chose this agent
    #[arg(long)]
    pub(super) agent: Option<String>,
    /// Only this stage, by its key
    #[arg(long)]
    pub(super) stage: Option<String>,
    /// Only those that chose nobody for this reason
    #[arg(long, ignore_case = true, value_parser = parse::choice::<NoChoice>())]
    pub(super) reason: Option<NoChoice>,
    /// Only those that ended so
    #[arg(long, ignore_case = true, value_parser = parse::choice::<Status>())]
    pub(super) outcome: Option<Status>,
    /// Only since this time, or in the last span such as 2h
    #[arg(long, value_name = "WHEN", value_parser = when::past)]
    pub(super) since: Option<Time>,
    /// Only before this time, or before the last span such as 2h
    #[arg(long, value_name = "WHEN", value_parser = when::past)]
    pub(super) before: Option<Time>,
}

/// The decisions that were asked for.
pub(super) struct Selection {
    pub(super) client: Client,
    pub(super) board: Option<BoardId>,
    pub(super) filter: Filter,
}

impl Selection {
    pub(super) fn request(&self) -> Request<'_> {
        self.client
            .get("/v1/decisions")
            .query(&[("board", &self.board)])
            .query(&self.filter)
    }

    pub(super) fn without_candidates(&self) -> Request<'_> {
        self.request().query(&[("candidates", "none")])
    }
}

pub(super) fn cells(decision: &Decision, names: &Names) -> [String; 7] {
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

pub(super) fn choice(decision: &Decision) -> String {
    match (&decision.chosen, decision.tier) {
        (Some(agent), Some(tier)) => format!("{agent} ({})", tier.name),
        (Some(agent), None) => agent.to_string(),
        (None, _) => format!("nobody ({})", or_dash(decision.reason)),
    }
}

pub(super) fn outcome(decision: &Decision) -> String {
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
        .or(outcome.case().map(|detail| detail.to_string()));
    cause.map_or(outcome.status.to_string(), |cause| {
        format!("{} ({cause})", outcome.status)
    })
}
