//! Live holds and waiting cards, from the table alone.

use axum::Json;
use axum::extract::State;
use futures::{StreamExt, TryStreamExt, stream};
use placement::{BoardId, CardRef, CardState, Phase, Situation, Time};
use utoipa_axum::routes;
use wire::status::{LiveCard, LiveCards};

use crate::input::Params;
use crate::{Answer, Api, ApiError, Routes};

const BOARDS_IN_FLIGHT: usize = 16;
/// Of each kind, which keeps an answer under 4 MB.
const MAX_CARDS: usize = 1_500;

pub(crate) fn routes() -> Routes {
    Routes::default().routes(routes!(list_cards))
}

/// List the cards that are held, waiting or left to pull.
#[utoipa::path(get, path = "/v1/cards", tag = "cards",
    params(("board" = inline(Option<BoardId>), Query, description = "Every opted-in board unless given")),
    responses((status = OK, description = "The cards", body = LiveCards)))]
async fn list_cards(State(api): State<Api>, params: Params) -> Answer<LiveCards> {
    Ok(Json(live(&api, params.board()?).await?))
}

/// The ready cards of `board`, or of every board that is opted in.
pub(crate) async fn live(api: &Api, board: Option<BoardId>) -> Result<LiveCards, ApiError> {
    let boards: Vec<_> = match board {
        Some(board) => vec![board],
        None => api
            .store()
            .boards()
            .await?
            .into_iter()
            .filter(|it| it.enabled)
            .map(|it| it.board_id)
            .collect(),
    };
    let read = |board| async move {
        let states = api.store().board_states(&board).await?.into_iter();
        Ok::<_, ApiError>(states.map(move |(card, state)| (CardRef::new(&board, &card), state)))
    };
    let states: Vec<_> = stream::iter(boards)
        .map(read)
        .buffered(BOARDS_IN_FLIGHT)
        .try_collect()
        .await?;

    let now = api.now();
    let mut cards: Vec<_> = states
        .into_iter()
        .flatten()
        .filter_map(|(at, state)| live_card(at, state, now))
        .collect();
    cards.sort_by_cached_key(|it| match it.state {
        Situation::Held { until, .. } => (Some(until), it.card.clone()),
        _ => (it.ready_since, it.card.clone()),
    });
    let mut live = LiveCards {
        now,
        holds: Vec::new(),
        waiting: Vec::new(),
        left_to_pull: Vec::new(),
        omitted: 0,
    };
    for card in cards {
        let list = match card.state {
            Situation::Held { .. } => &mut live.holds,
            Situation::LeftToPull { .. } => &mut live.left_to_pull,
            _ => &mut live.waiting,
        };
        if list.len() < MAX_CARDS {
            list.push(card)
        } else {
            live.omitted += 1
        }
    }
    Ok(live)
}

fn live_card(card: CardRef, stored: CardState, now: Time) -> Option<LiveCard> {
    let state = situation(&stored, now)?;
    Some(LiveCard {
        card,
        title: stored.title,
        stage_key: stored.visit?.stage,
        ready_since: stored.ready_since,
        state,
    })
}

fn situation(state: &CardState, now: Time) -> Option<Situation> {
    if let Some(open) = state.current_hold()
        && now < open.latest_end()?
    {
        return Some(Situation::Held {
            agent_id: open.agent.clone(),
            until: open.reservation()?.reserved_until,
            tier: open.tier,
            decision_id: open.decision.clone(),
        });
    }
    if let Some(doubt) = state.doubt() {
        return Some(Situation::InDoubt { until: doubt.until });
    }
    if let Some(at) = state.ladder.retry_at.filter(|at| now < *at) {
        return Some(Situation::Retrying { at });
    }
    match &state.phase {
        Phase::Waiting { waiting, since, .. } => Some(Situation::Waiting {
            on: waiting.on,
            since: Some(*since),
        }),
        Phase::Declined {
            reason,
            decision,
            since,
            ..
        } => Some(Situation::LeftToPull {
            reason: *reason,
            since: Some(*since),
            decision_id: Some(decision.clone()),
        }),
        Phase::Undecided | Phase::Holding(_) => None,
    }
}
