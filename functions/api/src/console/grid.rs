//! Agents down the side, filters along the top, and what each filter said of each agent.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Deref;

use itertools::Itertools;
use maud::{Markup, html};
use page::{Tone, aside, badge, table};
use placement::{AgentId, Candidate, Filter};

const AGENTS_SHOWN: usize = 40;

fn cell(agent: &Candidate, filter: Filter) -> Markup {
    html! {
        @match agent.filters.iter().find(|result| result.filter == filter) {
            None => td {},
            Some(result) if result.passed => td.good { span role="img" aria-label="passed" { "✓" } },
            Some(result) => td.bad title=(filter.rejection()) {
                span role="img" aria-label=(filter.rejection()) { "✗" }
                @for missing in &result.missing { small { (missing) } }
            },
        }
    }
}

/// The best-ranked come first, then the nearest to passing. Outsiders that are not even capable are only counted.
pub(super) fn grid(
    label: &str,
    agents: impl Iterator<Item = impl Deref<Target = Candidate>>,
    chosen: Option<&AgentId>,
) -> Markup {
    let (mut shown, others): (Vec<_>, Vec<_>) =
        agents.partition(|agent| agent.capable != Some(false));
    shown.sort_by_key(|agent| {
        (
            Reverse(agent.score.map(|score| score.total)),
            agent.fails(Filter::Capability),
            agent.failed().count(),
        )
    });
    let left_out = others.len() + shown.len().saturating_sub(AGENTS_SHOWN);
    shown.truncate(AGENTS_SHOWN);

    let filters: BTreeSet<_> = shown
        .iter()
        .flat_map(|agent| &agent.filters)
        .map(|result| result.filter)
        .collect();
    let header = ["Agent".to_owned()]
        .into_iter()
        .chain(filters.iter().map(Filter::to_string))
        .collect_vec();
    let rows = shown.iter().map(|agent| {
        html! {
            th scope="row" {
                code { (agent.agent_id()) }
                @if Some(agent.agent_id()) == chosen { " " (badge(Tone::Live, "chosen")) }
            }
            @for filter in &filters { (cell(agent, *filter)) }
        }
    });
    html! {
        div.grid { (table(&format!("Agents by filter, {label}"), &header, rows)) }
        @if left_out > 0 { (aside(html! { small { "Not shown, as furthest from passing: " (left_out) " more." } })) }
    }
}
