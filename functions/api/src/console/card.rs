//! One card: where it stands now, and its ladder as a timeline.

use maud::{Markup, html};
use page::{Tone, aside, badge, length, panel, timeline};
use placement::{CardRef, Decision, NoChoice, Situation, Status, Why};
use store::decisions::{DecisionFilter, Listing, Record};

use super::grid::grid;
use super::parts::{BoardNames, Content, card_link};
use crate::{Api, ApiError};

const DECISIONS_SHOWN: usize = 20;

/// `words` with a capital.
pub(super) fn sentence(words: &str) -> String {
    let mut letters = words.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// A card that nobody can be chosen for needs a person. One that is merely left to pull does not.
pub(super) fn reason_tone(reason: NoChoice) -> Tone {
    match reason {
        NoChoice::NoneEligible | NoChoice::NoCandidates => Tone::Bad,
        NoChoice::Unknown => Tone::Plain,
        NoChoice::OneCandidate | NoChoice::AnyMatch => Tone::Plain,
    }
}

fn outcome(decision: &Decision) -> (Tone, String) {
    let Some(outcome) = &decision.outcome else {
        return decision
            .reason
            .map_or((Tone::Live, "open".to_owned()), |reason| {
                (reason_tone(reason), reason.to_string())
            });
    };
    let tone = match outcome.status {
        Status::Claimed => Tone::Good,
        Status::Expired | Status::NotReserved => Tone::Bad,
        Status::Unknown => Tone::Plain,
        Status::ClaimedByOther | Status::Superseded => Tone::Plain,
    };
    (tone, outcome.status.to_string())
}

pub(super) fn outcome_badge(decision: &Decision) -> Markup {
    let (tone, word) = outcome(decision);
    badge(tone, word)
}

fn rung(
    Record {
        decision,
        candidates,
        ..
    }: &Record,
) -> Markup {
    html! {
        h3 {
            (outcome_badge(decision)) " "
            @match (&decision.chosen, decision.reason) {
                (Some(agent), _) => { "Chose " code { (agent) } }
                (None, reason) => { "Chose nobody" @if let Some(reason) = reason { ": " (reason.in_words()) } }
            }
        }
        p.muted {
            "Stage " bdi { (decision.stage_key) }
            @if let Some(tier) = decision.tier { " · " (tier.name) ", step " (tier.step) }
            @if let Some(seconds) = decision.hold_seconds { " · " (seconds) "s hold" }
            @if let Some(code) = &decision.reservation_refused { " · refused with " code { (code) } }
            @if let Some(yielded) = &decision.yielded { " · gave up " code { (yielded.agent_id) } " for " (card_link(&yielded.to, "")) }
            @if let Some(outcome) = &decision.outcome {
                @if let Some(detail) = outcome.case() { " · " (detail) }
                @if let Some(agent) = &outcome.by { " · claimed by " code { (agent) } }
                @if let Some(at) = outcome.at { " · settled after " (length(at.since(decision.created_at))) }
            }
        }
        details #(decision.id) {
            summary { "Agents by filter" }
            (grid(decision.id.as_str(), candidates.parse().iter(), decision.chosen.as_ref()))
        }
    }
}

fn standing(why: &Why) -> Markup {
    html! {
        p #reason { strong { (why.sentence) } }
        @if !why.would_change.is_empty() {
            div { span.muted { "What would change that:" } ul { @for change in &why.would_change { li { (change) } } } }
        }
        // The filters would reject a held card's own agent, for that very hold.
        @if !why.agents.is_empty() && !matches!(why.state, Situation::Held { .. }) { (grid("now", why.agents.iter(), None)) }
    }
}

pub(super) async fn page(api: &Api, card: CardRef) -> Content {
    let (board, card_id) = (Some(card.board_id.clone()), Some(card.card_id.clone()));
    let listing = Listing {
        filter: DecisionFilter {
            board,
            card: card_id,
            ..Default::default()
        },
        ..Listing::default()
    };
    let (why, decided, names) = futures::join!(
        async {
            crate::explain::why(api, &card)
                .await
                .map(|explanation| explanation.why)
        },
        api.store().decision_page(listing, DECISIONS_SHOWN),
        BoardNames::read(api),
    );
    // The ladder is ours to show even when the card is gone, or SuperPipeline does not answer.
    let (decided, names) = (decided?, names?);
    let (title, now) = match why {
        Ok(why) => (why.title.clone(), standing(&why)),
        Err(error) if decided.records.is_empty() => return Err(error),
        Err(ApiError { text, .. }) => (
            card.card_id.to_string(),
            aside(format!("The card cannot be read: {text}.")),
        ),
    };
    let rungs = decided
        .records
        .iter()
        .rev()
        .map(|it| (outcome(&it.decision).0, it.decision.created_at, rung(it)));
    let ladder = html! {
        @if decided.next.is_some() { (aside(format!("Only the newest {DECISIONS_SHOWN} decisions are shown."))) }
        @if decided.records.is_empty() { (aside("No decision has been made about this card.")) } @else { (timeline(rungs)) }
    };
    let content = html! {
        p.muted { (names.board(&card.board_id)) " · " code { (card.card_id) } }
        (panel("Now", now))
        (panel("Ladder", ladder))
    };
    Ok((title, content))
}
