//! What a person could change.

use maud::{Markup, html};
use page::{Tone, aside, badge, length, panel};
use placement::{CardRef, Time};
use strum::VariantNames;
use wire::suggestions::{Kind, State, Suggestion, Wanted};

use super::parts::{BoardNames, Content, card_link, choices};
use crate::Api;
use crate::input::Params;

const SUGGESTIONS_SHOWN: usize = 200;
const CARDS_LINKED: usize = 3;

fn heading(kind: Kind) -> &'static str {
    match kind {
        Kind::AddAgentToBoard => "Add an agent",
        Kind::LaneSinglePoint => "Single point of failure",
        Kind::AddStation => "Add a station",
        Kind::ChangeModel => "Change a model",
        Kind::MoveToHost => "Move an agent",
        Kind::RaiseCapacity => "Raise capacity",
        Kind::ReplaceAgent => "Dearer and worse",
        Kind::LowerWorth => "Lower the worth",
    }
}

fn suggestion(found: &Suggestion, names: &BoardNames, now: Time) -> Markup {
    let (advice, state) = (&found.advice, found.state());
    let title = html! {
        (badge(if state == State::Open { Tone::Warn } else { Tone::Plain }, heading(advice.kind))) " "
        (names.lane(&found.board_id, &advice.stage_key))
    };
    let content = html! {
        p { (advice.content.trouble()) }
        @if let Some(step) = &advice.content.how_to_apply { p { strong { (step) } } }
        @if let Some(effect) = &advice.content.estimated_effect { p { (effect.summary) } }
        @if advice.evidence.waiting_count > 0 {
            p.muted {
                "Waiting (" (advice.evidence.waiting_count) "):"
                @for card in advice.evidence.waiting.iter().take(CARDS_LINKED) {
                    " " code { (card_link(&CardRef::new(&found.board_id, card), "")) }
                }
            }
        }
        small {
            (state) " · first seen " (length(now.since(found.first_seen_at))) " ago · "
            @if !advice.kind.is_about_spending() { "decisions: " (advice.evidence.decision_count) " · " }
            code { (found.id) }
        }
    };
    panel(title, content)
}

pub(super) async fn page(api: &Api, params: Params) -> Content {
    let wanted: Wanted = params.choice("state")?.unwrap_or_default();
    let names = BoardNames::read(api).await?;
    let mut found = api.store().suggestions(None).await?;
    found.retain(|found| wanted.includes(found.state()));
    found.sort_by_key(|found| std::cmp::Reverse(found.last_seen_at));
    let content = html! {
        (choices("state", &wanted.to_string(), Wanted::VARIANTS.iter().copied()))
        @if found.is_empty() { (aside("Nothing here. Advice appears when a lane is fragile, places nothing or could spend less.")) }
        div.pair { @for found in found.iter().take(SUGGESTIONS_SHOWN) { (suggestion(found, &names, api.now())) } }
        @if found.len() > SUGGESTIONS_SHOWN { (aside(html! { code { "superdispatch suggestions" } " lists the rest." })) }
    };
    Ok(("Advice".to_owned(), content))
}
