//! Named tokens, which only the root token manages.

use access::{NamedToken, Role};
use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use store::Quota;
use utoipa_axum::routes;
use wire::access::{IssuedToken, NewToken, OneToken, Refusal, TokenList};

use crate::auth::{Caller, ROOT, token_hash};
use crate::input::{Id, JsonBody};
use crate::{Answer, Api, ApiError, Routes};

const MAX_NAME_CHARS: usize = 64;
const SECRET_BYTES: usize = 32;

pub(crate) fn routes() -> Routes {
    Routes::default()
        .routes(routes!(list_tokens, issue_token))
        .routes(routes!(revoke_token))
}

/// Proof that the caller has the root token.
struct Root;

impl<S: Send + Sync> FromRequestParts<S> for Root {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let root = parts
            .extensions
            .get::<Caller>()
            .filter(|caller| caller.name == ROOT);
        root.map(|_| Self).ok_or_else(|| {
            ApiError::new(StatusCode::FORBIDDEN, "only the root token manages tokens")
        })
    }
}

/// `text` as a token's name. Case is dropped, so that two people's changes cannot be mistaken for each other.
fn token_name(text: &str) -> Option<String> {
    let valid = text.len() <= MAX_NAME_CHARS
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "._@-".contains(it));
    valid.then(|| text.to_ascii_lowercase())
}

/// List the named tokens.
#[utoipa::path(get, path = "/v1/tokens", tag = "access",
    responses((status = OK, description = "Every token", body = TokenList)))]
async fn list_tokens(State(api): State<Api>, _: Root) -> Answer<TokenList> {
    Ok(Json(TokenList {
        tokens: api
            .store()
            .tokens()
            .await?
            .into_iter()
            .map(|(token, _)| token)
            .collect(),
    }))
}

/// Make a named token.
#[utoipa::path(post, path = "/v1/tokens", tag = "access", request_body = NewToken,
    responses(
        (status = CREATED, description = "The token, with its secret", body = IssuedToken),
        (status = CONFLICT, description = "The name is taken, or there are too many tokens", body = Refusal),
    ))]
async fn issue_token(
    State(api): State<Api>,
    _: Root,
    JsonBody(new): JsonBody<NewToken>,
) -> Result<impl IntoResponse, ApiError> {
    let conflict = |text: String| Err(ApiError::new(StatusCode::CONFLICT, text));
    let name = token_name(new.name.trim()).ok_or_else(|| {
        ApiError::bad_request(format!(
            "name is not 1 to {MAX_NAME_CHARS} letters, digits or ._@- that start with a letter or digit"
        ))
    })?;
    let token = NamedToken {
        name,
        role: new.role.unwrap_or(Role::ReadOnly),
        created_at: api.now(),
    };
    let secret = format!("sdt_{}", api.dispatcher.effects.chance.hex(SECRET_BYTES));
    let adding = async {
        Ok::<_, ApiError>(
            token.name != ROOT && api.store().add_token(&token, &token_hash(&secret)).await?,
        )
    };
    let clock = api.dispatcher.effects.clock;
    let Some(added) = api
        .store()
        .within_quota(Quota::Tokens, &token.name, clock, adding)
        .await?
    else {
        return conflict(format!(
            "there are {} tokens already: revoke one",
            Quota::Tokens.limit()
        ));
    };
    if !added? {
        return conflict(format!("the name {} is taken: choose another", token.name));
    }
    Ok((
        StatusCode::CREATED,
        [(header::CACHE_CONTROL, "no-store")],
        Json(IssuedToken { token, secret }),
    ))
}

/// Revoke a named token, at once.
#[utoipa::path(delete, path = "/v1/tokens/{name}", tag = "access", params(("name" = String, Path)),
    responses((status = OK, description = "The token that was revoked", body = OneToken)))]
async fn revoke_token(State(api): State<Api>, _: Root, Id(name): Id<String>) -> Answer<OneToken> {
    let name = token_name(&name).ok_or_else(ApiError::not_found)?;
    Ok(Json(OneToken {
        token: api
            .store()
            .revoke_token(&name)
            .await?
            .ok_or_else(ApiError::not_found)?,
    }))
}
