//! Trading a token for the cookie, and admitting those who have one.

use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::header::SET_COOKIE;
use axum::http::request::Parts;
use axum::http::uri::PathAndQuery;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use page::{Sessions, sign_in_form};

use super::state::{Console, HOME};
use crate::auth::{ROOT, caller_by_hash, token_hash, unchecked};
use crate::{Api, ApiError};

/// Someone whose cookie is good, and whose token still is.
pub(super) struct Visitor(pub Console);

fn sessions(api: &Api) -> Sessions {
    Sessions {
        key: api.root_token_hash.clone(),
        clock: api.dispatcher.effects.clock,
    }
}

async fn is_signed_in(api: &Api, request: &HeaderMap) -> Result<bool, ApiError> {
    Ok(
        match sessions(api).subject(request).await.map_err(unchecked)? {
            Some(subject) => subject == ROOT || caller_by_hash(api, &subject).await?.is_some(),
            None => false,
        },
    )
}

impl FromRequestParts<Console> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, console: &Console) -> Result<Self, Response> {
        if is_signed_in(&console.api, &request.headers)
            .await
            .map_err(IntoResponse::into_response)?
        {
            return Ok(Self(console.clone()));
        }
        Err(sign_in_form(
            request
                .uri
                .path_and_query()
                .map_or(HOME, PathAndQuery::as_str),
            None,
        ))
    }
}

/// `SameSite` keeps another site from using the cookie, but not from setting or clearing it.
fn refuse_other_sites(request: &HeaderMap) -> Result<(), ApiError> {
    if request
        .get("sec-fetch-site")
        .is_some_and(|site| site != "same-origin" && site != "none")
    {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "use the console's own form",
        ));
    }
    Ok(())
}

pub(super) async fn sign_in(
    State(Console { api, .. }): State<Console>,
    request: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    refuse_other_sites(&request)?;
    let form = extract::read_body::<Api>(body).await?;
    let field = |name| {
        url::form_urlencoded::parse(&form)
            .find(|(given, _)| given == name)
            .unwrap_or_default()
            .1
    };
    let next = field("next")
        .parse::<PathAndQuery>()
        .ok()
        .filter(|path| path.path().starts_with("/console/"));
    let next = next.as_ref().map_or(HOME, PathAndQuery::as_str);

    let hash = token_hash(field("token").trim());
    let Some(caller) = caller_by_hash(&api, &hash).await? else {
        return Ok(sign_in_form(
            next,
            Some("That token is unknown, or has been revoked."),
        ));
    };
    // The root's hash is the signing key, so it stays out of the cookie.
    let subject = if caller.name == ROOT { ROOT } else { &hash };
    let cookie = sessions(&api)
        .signed_in(subject, &request)
        .await
        .map_err(unchecked)?;
    Ok(([(SET_COOKIE, cookie)], Redirect::to(next)).into_response())
}

pub(super) async fn sign_out(request: HeaderMap) -> Result<Response, ApiError> {
    refuse_other_sites(&request)?;
    Ok((
        [(SET_COOKIE, page::signed_out(&request))],
        Redirect::to(HOME),
    )
        .into_response())
}
