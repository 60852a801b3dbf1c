//! The read-only console: pages made on the server, from what the API's routes answer.

mod advice;
mod card;
mod chart;
mod grid;
mod models;
mod now;
mod parts;
mod sign_in;
mod state;
mod stats;

use axum::Router;
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use page::{Frame, Section};
use parts::Content;
use placement::CardRef;
use sign_in::Visitor;
use state::{Console, HOME};

use crate::input::{Id, Params};
use crate::{Api, ApiError};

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
