//! Balances and their entries.

use axum::Json;
use axum::extract::State;
use extract::Query;
use serde::Serialize;
use tasks::{Balance, Cursor, LedgerEntry, Listing};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::{Answer, Api, Refusal};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(list_balances))
        .routes(routes!(list_ledger))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BalancePage {
    balances: Vec<Balance>,
    next_cursor: Option<Cursor>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LedgerPage {
    entries: Vec<LedgerEntry>,
    next_cursor: Option<Cursor>,
}

/// List the balances that one holds, and those that others hold with one's pipelines.
#[utoipa::path(get, path = "/v1/balances", tag = "paid tasks", security(("bearer" = [])), params(Listing),
    responses((status = 200, body = BalancePage), (status = "default", body = Refusal)))]
async fn list_balances(
    State(api): State<Api>,
    Caller(caller): Caller,
    Query(listing): Query<Listing>,
) -> Answer<Json<BalancePage>> {
    let page = api.tasks.balances(&caller, &listing).await?;
    Ok(Json(BalancePage {
        balances: page.rows,
        next_cursor: page.next,
    }))
}

/// List those balances' credits, debits and refunds, newest first.
#[utoipa::path(get, path = "/v1/ledger", tag = "paid tasks", security(("bearer" = [])), params(Listing),
    responses((status = 200, body = LedgerPage), (status = "default", body = Refusal)))]
async fn list_ledger(
    State(api): State<Api>,
    Caller(caller): Caller,
    Query(listing): Query<Listing>,
) -> Answer<Json<LedgerPage>> {
    let page = api.tasks.ledger(&caller, &listing).await?;
    Ok(Json(LedgerPage {
        entries: page.rows,
        next_cursor: page.next,
    }))
}
