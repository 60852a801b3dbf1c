//! Why a card waits, and what a sweep would do. Both rehearse the real pass, and write nothing.

use axum::Json;
use axum::extract::State;
use dispatch::{PlannedCard, WhyError};
use placement::{BoardId, CardId, CardRef, Why};
use utoipa_axum::routes;
use wire::status::{DryRun, PlannedStep, UnreadBoard};

use crate::input::{Id, Params};
use crate::{Answer, Api, ApiError, Routes};

/// This keeps an answer under 4 MB.
const MAX_STEPS: usize = 5_000;

pub(crate) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(explain_card))
        .routes(routes!(plan))
}

/// Say where a card stands, what each agent's verdict is, and what would change that.
#[utoipa::path(get, path = "/v1/boards/{boardId}/cards/{cardId}/why", tag = "cards",
    params(("boardId" = BoardId, Path), ("cardId" = CardId, Path)),
    responses((status = OK, description = "The card, whether or not it has a decision", body = Why)))]
async fn explain_card(
    State(api): State<Api>,
    Id((board, card)): Id<(BoardId, CardId)>,
) -> Answer<Why> {
    Ok(Json(why(&api, &CardRef::new(&board, &card)).await?))
}

pub(crate) async fn why(api: &Api, card: &CardRef) -> Result<Why, ApiError> {
    api.dispatcher.why(card).await.map_err(|error| match error {
        WhyError::NotFound => ApiError::not_found(),
        WhyError::Unread(_) | WhyError::Store(_) => ApiError::unavailable(error),
    })
}

/// Say what a sweep would do now.
#[utoipa::path(get, path = "/v1/plan", tag = "cards",
    params(("board" = inline(Option<BoardId>), Query, description = "Every board unless given")),
    responses((status = OK, description = "The plan", body = DryRun)))]
async fn plan(State(api): State<Api>, params: Params) -> Answer<DryRun> {
    let board = params.board()?;
    // An empty plan would say that the board has nothing due.
    if let Some(board) = &board {
        api.store()
            .board(board)
            .await?
            .ok_or_else(ApiError::not_found)?;
    }
    let plan = api.dispatcher.dry_run(board).await?;
    let step = |PlannedCard {
                    card,
                    title,
                    stage_key,
                    tier,
                    action,
                }| PlannedStep {
        card,
        title,
        stage_key,
        tier,
        action,
    };
    Ok(Json(DryRun {
        omitted: plan.cards.len().saturating_sub(MAX_STEPS),
        steps: plan.cards.into_iter().take(MAX_STEPS).map(step).collect(),
        unread: plan
            .unread
            .into_iter()
            .map(|(board_id, error)| UnreadBoard { board_id, error })
            .collect(),
    }))
}
