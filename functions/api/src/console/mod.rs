//! The read-only console: pages made on the server, from what the API's routes answer.

mod advice;
mod card;
mod chart;
mod grid;
mod models;
mod now;
mod sign_in;
mod stats;

use std::collections::HashMap;

use axum::Router;
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use maud::{Markup, html};
use page::{Frame, Section};
use placement::{BoardId, CardRef, StageKey};
use sign_in::Visitor;

use crate::input::{Id, Params};
use crate::{Api, ApiError};

const HOME: &str = "/console";

/// A page's title and content.
type Content = Result<(String, Markup), ApiError>;

#[derive(Clone)]
struct Console {
    api: Api,
    has_tasks: bool,
}

impl extract::Accepts for Console {
    type Refusal = ApiError;

    const MAX_BODY_BYTES: usize = Api::MAX_BODY_BYTES;
}

/// The console's routes. With `has_tasks` it links to the pages that `task-api` serves.
pub(crate) fn routes(api: Api, has_tasks: bool) -> Router<Api> {
    let now = async |visitor: Visitor, params: Params| {
        visitor
            .show(Section::Now, async |api| now::page(api, params).await)
            .await
    };
    let card = async |visitor: Visitor, id: Result<Id<CardRef>, ApiError>| {
        visitor
            .show(Section::Now, async |api| card::page(api, id?.0).await)
            .await
    };
    let advice = async |visitor: Visitor, params: Params| {
        visitor
            .show(Section::Advice, async |api| advice::page(api, params).await)
            .await
    };
    let stats = async |visitor: Visitor, params: Params| {
        visitor
            .show(Section::Stats, async |api| stats::page(api, params).await)
            .await
    };
    (page::assets().route(HOME, get(now)))
        .route("/console/", get(Redirect::permanent(HOME)))
        .route("/console/boards/{boardId}/cards/{cardId}", get(card))
        .route("/console/advice", get(advice))
        .route("/console/stats", get(stats))
        .route(
            "/console/models",
            get(async |visitor: Visitor| visitor.show(Section::Models, models::page).await),
        )
        .route(
            "/console/sign-in",
            post(sign_in::sign_in).get(Redirect::to(HOME)),
        )
        .route("/console/sign-out", post(sign_in::sign_out))
        .with_state(Console { api, has_tasks })
}

impl Visitor {
    async fn show(&self, section: Section, content: impl AsyncFnOnce(&Api) -> Content) -> Response {
        let Console { api, has_tasks } = &self.0;
        let frame = Frame {
            section,
            has_tasks: *has_tasks,
        };
        match content(api).await {
            Ok((title, content)) => frame.around(&title, content),
            Err(error) => frame.fault(error.status, &error.text),
        }
    }
}

/// What SuperPipeline calls each board.
struct BoardNames(HashMap<BoardId, String>);

impl BoardNames {
    async fn read(api: &Api) -> Result<Self, ApiError> {
        let ids: Vec<_> = api
            .store()
            .boards()
            .await?
            .into_iter()
            .map(|board| board.board_id)
            .collect();
        let notes = api.store().notes(&ids).await?;
        Ok(Self(
            notes
                .into_iter()
                .filter_map(|(board, note)| Some((board, note.name?)))
                .collect(),
        ))
    }

    fn board(&self, board: &BoardId) -> Markup {
        html! { bdi { (self.0.get(board).map_or(board.as_str(), String::as_str)) } }
    }

    fn lane(&self, board: &BoardId, stage: &StageKey) -> Markup {
        html! { (self.board(board)) span.muted { " / " } bdi { (stage) } }
    }
}

fn card_link(card: &CardRef, text: &str) -> Markup {
    let text = if text.trim().is_empty() {
        card.card_id.as_str()
    } else {
        text
    };
    html! { a href={ "/console/boards/" (card.board_id) "/cards/" (card.card_id) } { bdi { (text) } } }
}

/// Links that set one parameter of the page, with the `current` one marked.
fn choices<'a>(parameter: &str, current: &str, words: impl IntoIterator<Item = &'a str>) -> Markup {
    html! {
        nav aria-label=(parameter) {
            @for word in words {
                a href={ "?" (parameter) "=" (word) } aria-current=[(word == current).then_some("true")] { (word) }
            }
        }
    }
}
