//! Reading decisions.

use axum::Json;
use axum::extract::State;
use placement::{BoardId, CardId, DecisionId, NoChoice, Status, Time};
use store::decisions::{DecisionFilter, Listing, Record};
use strum::{EnumString, VariantNames};
use utoipa::ToSchema;
use utoipa_axum::routes;
use wire::decisions::{DecisionPage, FullDecision, OneDecision};

use crate::input::{Id, Params};
use crate::{Answer, Api, ApiError, Routes};

pub(crate) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_decisions))
        .routes(routes!(get_decision))
}

#[derive(PartialEq, EnumString, VariantNames, ToSchema)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(rename_all = "lowercase")]
enum Order {
    Newest,
    Oldest,
}

#[derive(PartialEq, EnumString, VariantNames, ToSchema)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(rename_all = "lowercase")]
enum WhichCandidates {
    All,
    None,
}

fn filter(params: &Params) -> Result<DecisionFilter, ApiError> {
    fn named<T: for<'a> From<&'a str>>(text: &str) -> Option<T> {
        (!text.is_empty()).then(|| text.into())
    }
    let (board, card) = (params.board()?, params.parsed("card", "a card id")?);
    if card.is_some() && board.is_none() {
        return Err(ApiError::bad_request("card needs its board"));
    }
    Ok(DecisionFilter {
        board,
        card,
        before: params.time("before")?,
        since: params.time("since")?,
        agent: params.read("agent", "an agent id", named)?,
        stage: params.read("stage", "a stage key", named)?,
        reason: params.choice("reason")?,
        outcome: params.choice("outcome")?,
    })
}

fn full(record: Record) -> FullDecision {
    FullDecision {
        candidates: record.candidates.to_json(),
        decision: record.decision,
    }
}

/// List decisions. Filters combine.
#[utoipa::path(get, path = "/v1/decisions", tag = "decisions",
    params(
        ("board" = inline(Option<BoardId>), Query),
        ("card" = inline(Option<CardId>), Query, description = "Needs `board`"),
        ("agent" = Option<String>, Query, min_length = 1, description = "The agent that was chosen"),
        ("stage" = Option<String>, Query, min_length = 1),
        ("reason" = inline(Option<NoChoice>), Query, description = "Why nobody was chosen"),
        ("outcome" = inline(Option<Status>), Query),
        ("since" = inline(Option<Time>), Query, description = "Made at or after this"),
        ("before" = inline(Option<Time>), Query, description = "Made before this"),
        ("order" = inline(Option<Order>), Query, description = "Which come first: `newest` unless given"),
        ("candidates" = inline(Option<WhichCandidates>), Query, description = "`none` leaves each list empty"),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 200, description = "50 unless given"),
        ("cursor" = Option<String>, Query, pattern = "^[0-9a-f]{32}$", description = "A page's `nextCursor`"),
    ),
    responses((status = OK, description = "A page", body = DecisionPage)))]
async fn list_decisions(State(api): State<Api>, params: Params) -> Answer<DecisionPage> {
    let (filter, limit) = (filter(&params)?, params.limit()?);
    let listing = Listing {
        filter,
        oldest_first: params.choice("order")? == Some(Order::Oldest),
        after: params.parsed("cursor", "a page's nextCursor")?,
        without_candidates: params.choice("candidates")? == Some(WhichCandidates::None),
    };
    let page = api.store().decision_page(listing, limit).await?;
    Ok(Json(DecisionPage {
        decisions: page.records.into_iter().map(full).collect(),
        next_cursor: page.next.map(|position| position.to_string()),
    }))
}

/// Read one decision.
#[utoipa::path(get, path = "/v1/decisions/{decisionId}", tag = "decisions",
    params(("decisionId" = DecisionId, Path)),
    responses((status = OK, description = "The decision", body = OneDecision)))]
async fn get_decision(State(api): State<Api>, Id(id): Id<DecisionId>) -> Answer<OneDecision> {
    let record = api
        .store()
        .decision(&id)
        .await?
        .ok_or_else(ApiError::not_found)?;
    Ok(Json(OneDecision {
        decision: full(record),
    }))
}
