//! What several pages are made of.

use std::collections::HashMap;

use maud::{Markup, html};
use placement::{BoardId, CardRef, StageKey};

use crate::{Api, ApiError};

/// A page's title and content.
pub(super) type Content = Result<(String, Markup), ApiError>;

/// What SuperPipeline calls each board.
pub(super) struct BoardNames(HashMap<BoardId, String>);

impl BoardNames {
    pub(super) async fn read(api: &Api) -> Result<Self, ApiError> {
        let ids: Vec<_> = api
            .store()
            .boards()
            .await?
            .into_iter()
            .map(|board| board.board_id)
            .collect();
        let caches = api.store().caches(&ids).await?;
        Ok(Self(
            caches
                .into_iter()
                .filter_map(|(board, cache)| Some((board, cache.name?)))
                .collect(),
        ))
    }

    pub(super) fn board(&self, board: &BoardId) -> Markup {
        html! { bdi { (self.0.get(board).map_or(board.as_str(), String::as_str)) } }
    }

    pub(super) fn lane(&self, board: &BoardId, stage: &StageKey) -> Markup {
        html! { (self.board(board)) span.muted { " / " } bdi { (stage) } }
    }
}

pub(super) fn card_link(card: &CardRef, text: &str) -> Markup {
    let text = if text.trim().is_empty() {
        card.card_id.as_str()
    } else {
        text
    };
    html! { a href={ "/console/boards/" (card.board_id) "/cards/" (card.card_id) } { bdi { (text) } } }
}

/// Links that set one parameter of the page, with the `current` one marked.
pub(super) fn choices<'a>(
    parameter: &str,
    current: &str,
    words: impl IntoIterator<Item = &'a str>,
) -> Markup {
    html! {
        nav aria-label=(parameter) {
            @for word in words {
                a href={ "?" (parameter) "=" (word) } aria-current=[(word == current).then_some("true")] { (word) }
            }
        }
    }
}
