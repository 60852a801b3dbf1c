//! The first page: live holds, waiting cards by reason, and the latest decisions.

use itertools::Itertools;
use maud::{Markup, html};
use page::{Tone, aside, badge, countdown, length, panel, table, tiles};
use placement::rules::seconds;
use placement::{Decision, Situation, Status, TierName, Time};
use store::decisions::{DecisionFilter, Listing};
use strum::VariantNames;
use wire::status::{LiveCard, LiveCards};
use wire::suggestions::State;

use super::card::{outcome_badge, reason_tone, sentence};
use super::parts::{BoardNames, Content, card_link, choices};
use crate::input::Params;
use crate::{Api, ApiError};

const ALL: &str = "all";
const CARDS_SHOWN: usize = 50;
const DECISIONS_SHOWN: usize = 10;

struct Now<'a> {
    api: &'a Api,
    names: BoardNames,
    now: Time,
}

/// Why a card has no hold: a code, and the same in words.
fn reason(situation: &Situation) -> (String, &'static str) {
    match situation {
        Situation::Waiting { on, .. } => (on.to_string(), on.in_words()),
        Situation::LeftToPull { reason, .. } => (reason.to_string(), reason.in_words()),
        Situation::Retrying { .. } => ("retrying".to_owned(), "its last hold failed"),
        _ => (
            "in-doubt".to_owned(),
            "a write to SuperPipeline is unconfirmed",
        ),
    }
}

fn tone(situation: &Situation) -> Tone {
    match situation {
        Situation::LeftToPull { reason, .. } => reason_tone(*reason),
        _ => Tone::Warn,
    }
}

impl Now<'_> {
    /// A table of the first few `cards`: what each is, and then the cells that `more` gives.
    fn cards(
        &self,
        label: &str,
        cards: &[&LiveCard],
        header: &[&str],
        more: impl Fn(&LiveCard) -> Markup,
    ) -> Markup {
        let row = |card: &&LiveCard| {
            html! {
                td.words { (card_link(&card.card, &card.title)) }
                td { (self.names.lane(&card.card.board_id, &card.stage_key)) }
                (more(card))
            }
        };
        html! {
            (table(label, &[&["Card", "Lane"], header].concat(), cards.iter().take(CARDS_SHOWN).map(row)))
            @if cards.len() > CARDS_SHOWN { (aside(format!("And {} more.", cards.len() - CARDS_SHOWN))) }
        }
    }

    fn holds(&self, holds: &[LiveCard]) -> Markup {
        if holds.is_empty() {
            return aside("No card is held. An agent usually claims its card within seconds.");
        }
        let rules = &self.api.dispatcher.settings.pass.rules;
        self.cards("Live holds", &holds.iter().collect_vec(), &["Held for", "Tier", "Ends in"], |card| {
            html! {
                @if let Situation::Held { agent_id, until, tier, .. } = &card.state {
                    @let whole = if tier.name == TierName::Winner { rules.winner_seconds } else { rules.runner_up_seconds };
                    td { code { (agent_id) } }
                    td { (badge(Tone::Live, tier.name)) }
                    td { (countdown(until.since(self.now), seconds(whole))) }
                }
            }
        })
    }

    fn waiting(&self, live: &LiveCards) -> Markup {
        let groups = live
            .waiting
            .iter()
            .chain(&live.left_to_pull)
            .into_group_map_by(|card| reason(&card.state));
        let ready_for = |card: &LiveCard| html! { td { @if let Some(since) = card.ready_since { (length(self.now.since(since))) } } };
        html! {
            @if groups.is_empty() { (aside("No card is waiting.")) }
            @for ((code, words), cards) in groups.iter().sorted_by_key(|(reason, _)| *reason) {
                h3 { (badge(tone(&cards[0].state), format!("{} × {code}", cards.len()))) " " (sentence(words)) }
                (self.cards(code, cards, &["Ready for"], ready_for))
            }
            @if live.omitted > 0 { (aside(format!("{} more cards are not counted here.", live.omitted))) }
        }
    }

    fn decision(&self, decision: &Decision) -> Markup {
        html! {
            td.words { code { (card_link(&decision.card(), "")) } }
            td { (self.names.lane(&decision.board_id, &decision.stage_key)) }
            td { @if let Some(agent) = &decision.chosen { code { (agent) } } @else { span.muted { "nobody" } } }
            td { (outcome_badge(decision)) }
            td.muted { (length(self.now.since(decision.created_at))) " ago" }
        }
    }
}

/// Whatever keeps cards from being placed at all.
async fn notices(api: &Api) -> Result<Vec<String>, ApiError> {
    let (boards, pause) = futures::try_join!(api.store().boards(), api.store().pause())?;
    let enabled = boards.iter().filter(|board| board.enabled).collect_vec();
    let paused = enabled
        .iter()
        .filter(|board| !board.is_placing(pause.as_ref(), api.now()))
        .count();
    let notices = [
        enabled
            .is_empty()
            .then(|| "No board is opted in, so every card is left to pull.".to_owned()),
        (paused > 0).then(|| {
            format!(
                "Placing is paused on {paused} of {} boards. Pull goes on.",
                enabled.len()
            )
        }),
    ];
    Ok(notices.into_iter().flatten().collect())
}

pub(super) async fn page(api: &Api, params: Params) -> Content {
    let outcome = params
        .read("outcome", "an outcome, or all", |word| {
            if word == ALL {
                Some(None)
            } else {
                word.parse::<Status>().ok().map(Some)
            }
        })?
        .flatten();
    let filter = DecisionFilter {
        outcome,
        ..DecisionFilter::default()
    };
    let listing = Listing {
        filter,
        without_candidates: true,
        ..Listing::default()
    };
    let stored = async {
        Ok(futures::try_join!(
            api.store().suggestions(None),
            api.store().decision_page(listing, DECISIONS_SHOWN)
        )?)
    };
    let (live, names, notices, (advice, latest)) = futures::try_join!(
        crate::cards::live(api, None),
        BoardNames::read(api),
        notices(api),
        stored
    )?;
    let now = Now {
        api,
        names,
        now: live.now,
    };
    let rows = latest
        .records
        .iter()
        .map(|record| now.decision(&record.decision));
    let chosen = outcome.map_or(ALL.to_owned(), |outcome| outcome.to_string());
    let latest = html! {
        (choices("outcome", &chosen, [ALL].iter().chain(Status::VARIANTS).copied()))
        @if latest.records.is_empty() { (aside("None lately.")) } @else {
            (table("Latest decisions", &["Card", "Lane", "Chose", "Outcome", "When"], rows))
        }
    };
    let content = html! {
        @for notice in notices { p.notice { (notice) } }
        (tiles([
            ("Live holds", live.holds.len().to_string()),
            ("Waiting", live.waiting.len().to_string()),
            ("Left to pull", live.left_to_pull.len().to_string()),
            ("Open advice", advice.iter().filter(|found| found.state() == State::Open).count().to_string()),
        ]))
        (panel("Live holds", now.holds(&live.holds)))
        (panel("Cards without a hold, by reason", now.waiting(&live)))
        (panel("Latest decisions", latest))
    };
    Ok(("Now".to_owned(), content))
}
