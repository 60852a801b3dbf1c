//! Who is calling.

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use tasks::{Pass, TaskError, Viewer};

use crate::{Answer, Api, Refusal};

/// The request's bearer token.
pub struct Bearer(pub String);

impl FromRequestParts<Api> for Bearer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Answer<Self> {
        let token = extract::bearer_token(&parts.headers).ok_or(TaskError::Unauthorized)?;
        Ok(Self(token.to_owned()))
    }
}

/// The operator or the account whose token the request carries.
pub struct Caller(pub Viewer);

impl FromRequestParts<Api> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Answer<Self> {
        let Bearer(token) = Bearer::from_request_parts(parts, api).await?;
        Ok(Self(
            api.tasks.authenticate(&token, &api.root_token_hash).await?,
        ))
    }
}

/// A caller of the two routes that a task's own payer may use too.
pub enum Party {
    Viewer(Viewer),
    /// Whoever has the token of one task.
    Holder(Pass),
}

impl FromRequestParts<Api> for Party {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Answer<Self> {
        let Bearer(token) = Bearer::from_request_parts(parts, api).await?;
        Ok(match api.tasks.pass_of(&token).await? {
            Some(pass) => Self::Holder(pass),
            None => Self::Viewer(api.tasks.authenticate(&token, &api.root_token_hash).await?),
        })
    }
}

/// A request that needs no token. It is admitted only if x402 is on, and within the rate limit.
pub struct Anyone;

impl FromRequestParts<Api> for Anyone {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Answer<Self> {
        if !api.tasks.takes_x402() {
            return Err(TaskError::Unauthorized.into());
        }
        // The sender may have made up every address but the last, which the gateway adds.
        let forwarded = parts.headers.get_all("x-forwarded-for").iter().next_back();
        let source = forwarded.and_then(|value| value.to_str().ok()?.rsplit(',').next());
        let admitted = api
            .anonymous
            .admit(source.unwrap_or_default().trim(), api.tasks.clock.now());
        admitted.map(|()| Self).map_err(Refusal::rate_limited)
    }
}

/// Whoever asks for a task: a party, or anyone.
pub struct Payer(pub Option<Party>);

impl FromRequestParts<Api> for Payer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Answer<Self> {
        if parts.headers.contains_key(AUTHORIZATION) {
            return Ok(Self(Some(Party::from_request_parts(parts, api).await?)));
        }
        Anyone::from_request_parts(parts, api).await?;
        Ok(Self(None))
    }
}
