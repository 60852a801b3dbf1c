//! Who is calling.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tasks::{TaskError, Viewer};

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
