//! Each agent's verdict for one card, as a table.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;
use placement::{Candidate, FilterResult, Terms};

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
    let header = [
        "rank",
        "agent",
        "stage record",
        "claim rate",
        "last run",
        "rejected for",
    ];
    let table = output::table(header, members.into_iter().enumerate().map(row), "");
    match outsiders.len() {
        0 => table,
        count => format!("{table}\n{count} more in the workspace are not on this board's roster."),
    }
}

fn row((place, agent): (usize, &Candidate)) -> [String; 6] {
    let terms = agent.score.map(|score| score.terms);
    let last_run = |seconds| match seconds {
        Terms::NEVER_DISPATCHED.. => "never".to_owned(),
        _ => format!("{} before", when::length(Duration::from_secs(seconds))),
    };
    [
        or_dash(terms.map(|_| place + 1)),
        agent.agent_id().to_string(),
        or_dash(
            terms
                .and_then(|terms| terms.stage_record)
                .map(|record| format!("{record:.2}")),
        ),
        or_dash(terms.map(|terms| format!("{:.2}", terms.success_rate))),
        or_dash(terms.map(|terms| last_run(terms.since_last_dispatch_s))),
        agent.filters.iter().filter_map(rejection).join(", "),
    ]
}

fn rejection(result: &FilterResult) -> Option<String> {
    let reason = output::word(&result.reason?);
    Some(if result.missing.is_empty() {
        reason
    } else {
        format!("{reason} ({})", result.missing.join(", "))
    })
}
