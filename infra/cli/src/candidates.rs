//! Each agent's verdict for one card, as a table.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;
use placement::{Candidate, FilterResult, Terms, dollars};

use crate::output::{self, or_dash};
use crate::when;

/// The eligible, best first, and then the rejected. The rest of the workspace is only counted.
pub fn table(candidates: &[Candidate]) -> String {
    let (mut members, outsiders): (Vec<_>, Vec<_>) =
        candidates.iter().partition(|agent| agent.is_member());
    members.sort_by_key(|agent| {
        (
            Reverse(agent.score.map(|score| score.total)),
            agent.failed().count(),
        )
    });
    let table = if members.iter().any(|agent| agent.estimate.is_some()) {
        let header = [
            "rank",
            "agent",
            "model",
            "chance",
            "cost",
            "value",
            "last run",
            "rejected for",
        ];
        output::table(
            header,
            members.into_iter().enumerate().map(row_by_results),
            "",
        )
    } else {
        let header = [
            "rank",
            "agent",
            "stage record",
            "claim rate",
            "last run",
            "rejected for",
        ];
        output::table(
            header,
            members.into_iter().enumerate().map(row_by_terms),
            "",
        )
    };
    match outsiders.len() {
        0 => table,
        count => format!("{table}\n{count} more in the workspace are not on this board's roster."),
    }
}

fn row_by_results((place, agent): (usize, &Candidate)) -> [String; 8] {
    let estimate = agent.estimate.as_ref();
    [
        or_dash(estimate.map(|_| place + 1)),
        agent.agent_id().to_string(),
        or_dash(estimate.and_then(|it| it.model.as_ref())),
        or_dash(estimate.map(|it| format!("{:.0}%", 100.0 * it.chance))),
        or_dash(estimate.and_then(|it| it.cost_usd).map(dollars)),
        or_dash(estimate.map(|it| dollars(it.value_usd))),
        last_run(agent),
        rejections(agent),
    ]
}

fn row_by_terms((place, agent): (usize, &Candidate)) -> [String; 6] {
    let terms = agent.score.map(|score| score.terms);
    let stage_record = terms.and_then(|terms| terms.stage_record);
    [
        or_dash(terms.map(|_| place + 1)),
        agent.agent_id().to_string(),
        or_dash(stage_record.map(|record| format!("{record:.2}"))),
        or_dash(terms.map(|terms| format!("{:.2}", terms.success_rate))),
        last_run(agent),
        rejections(agent),
    ]
}

fn last_run(agent: &Candidate) -> String {
    or_dash(
        agent
            .score
            .map(|score| match score.terms.since_last_dispatch_s {
                Terms::NEVER_DISPATCHED.. => "never".to_owned(),
                seconds => format!("{} before", when::length(Duration::from_secs(seconds))),
            }),
    )
}

fn rejections(agent: &Candidate) -> String {
    agent.filters.iter().filter_map(rejection).join(", ")
}

fn rejection(result: &FilterResult) -> Option<String> {
    let reason = output::word(&result.reason?);
    Some(if result.missing.is_empty() {
        reason
    } else {
        format!("{reason} ({})", result.missing.join(", "))
    })
}
