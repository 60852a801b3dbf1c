//! `superdispatch decisions --follow`.
//!
//! The API has no stream, so this asks again and again for the recent past, and prints what has changed.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use placement::{Decision, DecisionId, Time};
use serde_json::value::RawValue;

use super::rows::{Selection, cells};
use crate::failure::Failure;
use crate::names::Names;
use crate::output;
use crate::paging::{self, Limit};

/// For each page that a read takes, so that following a busy dispatcher costs it one request in this time.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// A decision can be listed after a newer one: passes overlap, and the index lags.
const OVERLAP: Duration = Duration::from_secs(30);
/// An outcome is waited for this long, which is twice the longest hold.
const OUTCOME_WITHIN: Duration = Duration::from_mins(10);

/// The decisions that were printed and could be listed again. All times are the dispatcher's own.
#[derive(Default)]
struct Printed {
    made_at_and_open: HashMap<DecisionId, (Time, bool)>,
    /// Nothing older is asked for, so that what has been forgotten cannot come back.
    floor: Option<Time>,
}

impl Printed {
    /// Whether `decision` is new, or has ended since it was printed.
    fn is_news(&mut self, decision: &Decision) -> bool {
        let open = decision.chosen.is_some() && decision.outcome.is_none();
        let known = self.made_at_and_open.get(&decision.id);
        let is_news = known.is_none_or(|(_, was_open)| *was_open && !open);
        if is_news {
            self.made_at_and_open
                .insert(decision.id.clone(), (decision.created_at, open));
        }
        is_news
    }

    /// Moves the floor up to the oldest time at which there can still be news.
    fn advance(&mut self) {
        let all = || self.made_at_and_open.values();
        let Some(newest) = all().map(|(at, _)| *at).max() else {
            return;
        };
        let awaited = all().filter(|(at, open)| *open && newest.since(*at) < OUTCOME_WITHIN);
        self.floor = self.floor.max(Some(
            awaited.map(|(at, _)| *at).fold(newest - OVERLAP, Time::min),
        ));
        self.made_at_and_open
            .retain(|_, (at, _)| Some(*at) >= self.floor);
    }
}

pub(super) async fn run(mut selection: Selection, backlog: Limit, names: &Names) -> Result<()> {
    let mut printed = Printed {
        floor: selection.filter.since,
        ..Printed::default()
    };
    let backlog = paging::rows(|| selection.without_candidates(), "decisions", backlog).await?;
    for row in backlog.rows.iter().rev() {
        let decision: Decision = serde_json::from_str(row.get())?;
        printed.is_news(&decision);
        print(&decision, row, &selection, names)?;
    }
    // What the limit left out of the backlog is not news.
    let oldest = printed.made_at_and_open.values().map(|(at, _)| *at).min();
    let cut_at = if backlog.is_cut() { oldest } else { None };
    let mut failing = false;
    loop {
        printed.advance();
        selection.filter.since = printed.floor;
        let pages = 1 + printed.made_at_and_open.len() / paging::MAX_PAGE;
        tokio::time::sleep(POLL_EVERY * pages as u32).await;
        let recent =
            match paging::rows(|| selection.without_candidates(), "decisions", Limit::NONE).await {
                Err(error) if error.downcast_ref().is_some_and(Failure::is_passing) => {
                    if !std::mem::replace(&mut failing, true) {
                        eprintln!("still trying: {}", output::plain(&error.to_string()));
                    }
                    continue;
                }
                recent => recent?,
            };
        failing = false;
        for row in recent.rows.iter().rev() {
            let decision: Decision = serde_json::from_str(row.get())?;
            let left_out = Some(decision.created_at) <= cut_at
                && !printed.made_at_and_open.contains_key(&decision.id);
            if !left_out && printed.is_news(&decision) {
                print(&decision, row, &selection, names)?;
            }
        }
    }
}

fn print(decision: &Decision, row: &RawValue, selection: &Selection, names: &Names) -> Result<()> {
    if selection.client.json {
        return output::print_json(row.get());
    }
    output::print(&output::plain(&cells(decision, names).join("  ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn decision(number: u128, second: i64, outcome: Option<&str>) -> Decision {
        let decision = json!({
            "id": DecisionId::from(number), "boardId": "brd_00000000000000a1", "cardId": "card_00000000000000c1",
            "stageKey": "build", "policy": "", "chosen": "agt_ivy", "attemptsBefore": 0,
            "createdAt": Time::from_millis(second * 1000), "outcome": outcome.map(|status| json!({"status": status})),
        });
        serde_json::from_value(decision).unwrap()
    }

    #[test]
    fn a_decision_is_news_when_it_is_made_and_when_it_ends_even_if_a_read_lags() {
        let mut printed = Printed::default();
        let seen = [None, None, Some("claimed"), None, Some("claimed")];
        assert_eq!(
            seen.map(|outcome| printed.is_news(&decision(1, 0, outcome))),
            [true, false, true, false, false]
        );
    }

    #[test]
    fn the_floor_waits_for_an_open_decision_but_not_for_ever() {
        let mut printed = Printed::default();
        let floors = [
            decision(1, 100, None),
            decision(2, 400, Some("claimed")),
            decision(3, 800, Some("claimed")),
        ]
        .map(|next| {
            printed.is_news(&next);
            printed.advance();
            printed.floor.unwrap().as_seconds()
        });
        assert_eq!(
            (floors, printed.made_at_and_open.len()),
            ([70, 100, 770], 1)
        );
    }
}
