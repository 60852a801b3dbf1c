//! A lower worth that would save much, and finish nearly as many cards.

use placement::{LaneRecords, Outlook, Usd, dollars};

use super::board::{Proposal, Results, percent};
use crate::lane::named;
use crate::{Content, Kind, Target};

/// The worths that are tried, highest first.
const WORTHS: [f64; 7] = [100.0, 50.0, 20.0, 10.0, 5.0, 2.0, 1.0];
/// With fewer first tries than this, a lane's outlook is mostly chance.
const LEAST_FIRST_TRIES: f64 = 100.0;
/// A worth must take this share off the cost of a finished card,
const LEAST_SAVING: f64 = 0.25;
/// and leave at most this share of all cards unfinished that are finished now.
const MOST_LOST: f64 = 0.02;

fn cost_of_one(outlook: &Outlook) -> f64 {
    outlook.spend_usd / outlook.finished
}

fn in_words(worth: Usd, outlook: &Outlook) -> String {
    format!(
        "At a worth of {worth}, {} tries first and {} takes its failures: {} of cards are finished, at {} each.",
        outlook.first,
        outlook.retry,
        percent(outlook.finished),
        dollars(cost_of_one(outlook)),
    )
}

/// Only where failures show. Elsewhere every model looks perfect, and the cheapest would always seem a bargain.
pub(super) fn advise(results: &Results, lane: &LaneRecords) -> Option<Proposal> {
    if !lane.shows_failures() || lane.all.first_tries.weight < LEAST_FIRST_TRIES {
        return None;
    }
    let present_worth = results.worth.unwrap_or(results.rules.worth);
    let present = lane.outlook(present_worth, results.rules)?;
    let pays = |outlook: &Outlook| {
        cost_of_one(outlook) < (1.0 - LEAST_SAVING) * cost_of_one(&present)
            && outlook.finished >= present.finished - MOST_LOST
    };
    let lower = WORTHS
        .into_iter()
        .filter_map(Usd::new)
        .filter(|worth| *worth < present_worth);
    let outlooks = lower.filter_map(|worth| Some((worth, lane.outlook(worth, results.rules)?)));
    // Of worths that come to the same, this keeps the first, which is the highest.
    let (worth, outlook) = outlooks
        .filter(|(_, outlook)| pays(outlook))
        .min_by(|(_, one), (_, other)| cost_of_one(one).total_cmp(&cost_of_one(other)))?;

    let rationale = format!(
        "{} {} Both count on those agents being free, so a busy board saves less.",
        in_words(present_worth, &present),
        in_words(worth, &outlook),
    );
    let step = format!(
        "Check it with `superdispatch simulate --from BOARD`, and then run `superdispatch boards add BOARD --worth {}`.",
        worth.get()
    );
    let content = Content {
        rationale: Some(rationale),
        how_to_apply: Some(step + &warning(results).unwrap_or_default()),
        target: Some(Target {
            worth_usd: Some(worth),
            ..Target::default()
        }),
        ..Content::default()
    };
    Some((Kind::LowerWorth, content))
}

/// A worth that is set by hand lets cost decide in every lane of its board.
fn warning(results: &Results) -> Option<String> {
    let lanes = results.records.lanes.iter();
    let unchecked: Vec<_> = lanes.filter(|(_, lane)| !lane.shows_failures()).collect();
    (results.worth.is_none() && !unchecked.is_empty()).then(|| {
        format!(
            " The cheapest model would then also get the cards at {}, where hardly a run is seen to fail.",
            named(unchecked.iter().map(|(stage, _)| stage))
        )
    })
}
