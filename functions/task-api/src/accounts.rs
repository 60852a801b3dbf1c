//! Accounts, which only the operator makes.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use extract::{Id, JsonBody, Query};
use serde::Serialize;
use tasks::{Account, AccountId, AccountWithToken, Cursor, Listing, NewAccount};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::Caller;
use crate::{Answer, Api, Refusal};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(create_account, list_accounts))
        .routes(routes!(replace_account_token))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct AccountPage {
    accounts: Vec<Account>,
    next_cursor: Option<Cursor>,
}

/// Make an account. Its token is shown only here.
#[utoipa::path(post, path = "/v1/accounts", tag = "paid tasks", security(("bearer" = [])), request_body = NewAccount,
    responses((status = 201, body = AccountWithToken), (status = "default", body = Refusal)))]
async fn create_account(
    State(api): State<Api>,
    Caller(caller): Caller,
    JsonBody(new): JsonBody<NewAccount>,
) -> Answer<(StatusCode, Json<AccountWithToken>)> {
    Ok((
        StatusCode::CREATED,
        Json(api.tasks.create_account(&caller, new).await?),
    ))
}

/// List the accounts, newest first.
#[utoipa::path(get, path = "/v1/accounts", tag = "paid tasks", security(("bearer" = [])), params(Listing),
    responses((status = 200, body = AccountPage), (status = "default", body = Refusal)))]
async fn list_accounts(
    State(api): State<Api>,
    Caller(caller): Caller,
    Query(listing): Query<Listing>,
) -> Answer<Json<AccountPage>> {
    let page = api.tasks.accounts(&caller, &listing).await?;
    Ok(Json(AccountPage {
        accounts: page.rows,
        next_cursor: page.next,
    }))
}

/// Give an account a new token, which revokes its old one.
#[utoipa::path(post, path = "/v1/accounts/{id}/token", tag = "paid tasks", security(("bearer" = [])),
    params(("id" = String, Path)),
    responses((status = 201, body = AccountWithToken), (status = "default", body = Refusal)))]
async fn replace_account_token(
    State(api): State<Api>,
    Caller(caller): Caller,
    Id(id): Id<AccountId>,
) -> Answer<(StatusCode, Json<AccountWithToken>)> {
    Ok((
        StatusCode::CREATED,
        Json(api.tasks.replace_token(&caller, id).await?),
    ))
}
