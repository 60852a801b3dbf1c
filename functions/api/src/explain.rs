//! Why a card waits, and what a sweep would do. Both are the real pass, stopped before it applies anything.

use axum::Json;
use axum::extract::State;
use dispatch::{DryRunError, PlannedCard};
use futures::TryStreamExt;
use placement::{BoardId, CardId, CardRef, Time};
use placement::{NotReady, Rationale, Situation, Status};
use store::decisions::{DecisionFilter, Listing, Record};
use utoipa_axum::routes;
use wire::access::Refusal;
use wire::status::{DryRun, Explanation, PlannedStep, UnreadBoard};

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
    responses((status = OK, description = "The card, whether or not it has a decision", body = Explanation),
        (status = TOO_MANY_REQUESTS, description = "Placing needs the budget of requests", body = Refusal)))]
async fn explain_card(
    State(api): State<Api>,
    Id((board, card)): Id<(BoardId, CardId)>,
) -> Answer<Explanation> {
    Ok(Json(why(&api, &CardRef::new(&board, &card)).await?))
}

pub(crate) async fn why(api: &Api, card: &CardRef) -> Result<Explanation, ApiError> {
    let (mut why, roster_read_at) = api.dispatcher.why(card).await?;
    let is_running = why.state
        == Situation::NotReady {
            why: NotReady::Running,
        };
    if is_running || matches!(why.state, Situation::Held { .. }) {
        why.rationale = latest_rationale(api, card).await?;
    }
    Ok(Explanation {
        why,
        roster_age_seconds: age(api, roster_read_at),
    })
}

/// The rationale of the card's newest decision, if its agent still has the hold or has claimed it.
async fn latest_rationale(api: &Api, card: &CardRef) -> Result<Option<Rationale>, ApiError> {
    let listing = Listing {
        filter: DecisionFilter {
            board: Some(card.board_id.clone()),
            card: Some(card.card_id.clone()),
            ..DecisionFilter::default()
        },
        without_candidates: true,
        ..Listing::default()
    };
    let Some(Record { decision, .. }) = api.store().decisions(listing).try_next().await? else {
        return Ok(None);
    };
    let stands = decision
        .outcome
        .is_none_or(|outcome| outcome.status == Status::Claimed);
    Ok(decision.rationale.filter(|_| stands))
}

fn age(api: &Api, read_at: Option<Time>) -> Option<u64> {
    read_at.map(|at| api.now().since(at).as_secs())
}

impl From<DryRunError> for ApiError {
    fn from(error: DryRunError) -> Self {
        match error {
            DryRunError::NotFound => Self::not_found(),
            DryRunError::OverBudget(_) => {
                Self::new(axum::http::StatusCode::TOO_MANY_REQUESTS, error)
            }
            DryRunError::Unread(_) | DryRunError::Store(_) => Self::unavailable(error),
        }
    }
}

/// Say what a sweep would do now.
#[utoipa::path(get, path = "/v1/plan", tag = "cards",
    params(("board" = inline(Option<BoardId>), Query, description = "Every board unless given")),
    responses((status = OK, description = "The plan", body = DryRun),
        (status = TOO_MANY_REQUESTS, description = "Placing needs the budget of requests", body = Refusal)))]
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
        roster_age_seconds: age(&api, plan.roster_read_at),
        omitted: plan.cards.len().saturating_sub(MAX_STEPS),
        steps: plan.cards.into_iter().take(MAX_STEPS).map(step).collect(),
        unread: plan
            .unread
            .into_iter()
            .map(|(board_id, error)| UnreadBoard { board_id, error })
            .collect(),
    }))
}
