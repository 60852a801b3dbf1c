//! Reading and dismissing advice.

use axum::Json;
use axum::extract::State;
use itertools::Itertools;
use placement::{BoardId, SuggestionId};
use utoipa_axum::routes;
use wire::suggestions::{Kind, OneSuggestion, Suggestion, SuggestionList, Wanted};

use crate::input::{Id, Params};
use crate::{Answer, Api, ApiError, Routes};

/// Well within Lambda's limit, even once escaped.
const MAX_PAGE_BYTES: usize = 3 << 20;

pub(crate) fn routes() -> Routes {
    (Routes::default().routes(routes!(list_suggestions)))
        .routes(routes!(get_suggestion))
        .routes(routes!(dismiss_suggestion))
}

/// A suggestion's place in the list, as bytes that sort in its order.
///
/// All unresolved ones count as seen just now, so that a refresh between two pages moves none of them.
fn position(suggestion: &Suggestion) -> Vec<u8> {
    let Suggestion {
        board_id,
        advice,
        last_seen_at,
        resolved_at,
        ..
    } = suggestion;
    let age = resolved_at.map_or(0, |_| i64::MAX.abs_diff(last_seen_at.as_millis()));
    [
        &age.to_be_bytes(),
        format!("{board_id}{}\0{}", advice.stage_key, advice.kind).as_bytes(),
    ]
    .concat()
}

/// List advice.
#[utoipa::path(get, path = "/v1/suggestions", tag = "advice",
    params(
        ("board" = inline(Option<BoardId>), Query),
        ("kind" = inline(Option<Kind>), Query),
        ("state" = inline(Option<Wanted>), Query, description = "`open` unless given"),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 200, description = "As many as fit unless given"),
        ("cursor" = Option<String>, Query, pattern = "^([0-9a-f]{2})+$", description = "A page's `nextCursor`"),
    ),
    responses((status = OK, description = "A page", body = SuggestionList)))]
async fn list_suggestions(State(api): State<Api>, params: Params) -> Answer<SuggestionList> {
    let (board, kind) = (params.board()?, params.choice::<Kind>("kind")?);
    let wanted: Wanted = params.choice("state")?.unwrap_or_default();
    let limit = if params.names().contains("limit") {
        params.limit()?
    } else {
        usize::MAX
    };
    let after = params
        .read("cursor", "a page's nextCursor", |text| {
            hex::decode(text).ok()
        })?
        .unwrap_or_default();

    let mut rest = (api.store().suggestions(board.as_ref()).await?.into_iter())
        .filter(|found| {
            wanted.includes(found.state()) && kind.is_none_or(|kind| kind == found.advice.kind)
        })
        .filter(|found| position(found) > after)
        .sorted_by_cached_key(position);
    let mut bytes = 0;
    let has_room = |found: &Suggestion| {
        bytes += serde_json::to_vec(found).map_or(0, |json| json.len());
        bytes < MAX_PAGE_BYTES
    };
    let suggestions = rest
        .by_ref()
        .take(limit)
        .take_while_inclusive(has_room)
        .collect_vec();
    let next_cursor = rest
        .next()
        .and(suggestions.last())
        .map(|last| hex::encode(position(last)));
    Ok(Json(SuggestionList {
        suggestions,
        next_cursor,
    }))
}

fn one(suggestion: Option<Suggestion>) -> Answer<OneSuggestion> {
    Ok(Json(OneSuggestion {
        suggestion: suggestion.ok_or_else(ApiError::not_found)?,
    }))
}

/// Read one suggestion.
#[utoipa::path(get, path = "/v1/suggestions/{suggestionId}", tag = "advice",
    params(("suggestionId" = SuggestionId, Path)),
    responses((status = OK, description = "The suggestion", body = OneSuggestion)))]
async fn get_suggestion(State(api): State<Api>, Id(id): Id<SuggestionId>) -> Answer<OneSuggestion> {
    one(api.store().suggestion(&id).await?)
}

/// Dismiss a suggestion. It stays dismissed until it resolves and is found again.
#[utoipa::path(post, path = "/v1/suggestions/{suggestionId}/dismiss", tag = "advice",
    params(("suggestionId" = SuggestionId, Path)),
    responses((status = OK, description = "The suggestion", body = OneSuggestion)))]
async fn dismiss_suggestion(
    State(api): State<Api>,
    Id(id): Id<SuggestionId>,
) -> Answer<OneSuggestion> {
    one(api.store().dismiss_suggestion(&id, api.now()).await?)
}
