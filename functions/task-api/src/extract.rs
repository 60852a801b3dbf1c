//! Reading a request. Every refusal names the field at fault.

use std::fmt::Display;
use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;
use tasks::{TaskError, Viewer};

use crate::{Answer, Api, Refusal};

const MAX_BODY_BYTES: usize = 64 << 10;

/// The request's bearer token.
pub struct Bearer(pub String);

impl FromRequestParts<Api> for Bearer {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Answer<Self> {
        let sent = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, token) = sent
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or(TaskError::Unauthorized)?;
        Ok(Self(token.trim().to_owned()))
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

/// The id in the path. A malformed one names nothing.
pub struct Id<T>(pub T);

impl<T: FromStr> FromRequestParts<Api> for Id<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Answer<Self> {
        let segment = Path::<String>::from_request_parts(parts, api).await.ok();
        Ok(Self(
            segment
                .and_then(|text| text.parse().ok())
                .ok_or(TaskError::NotFound)?,
        ))
    }
}

/// The query's parameters. An empty one is unset.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Api> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Answer<Self> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let query = pairs
            .filter(|pair| !pair.ends_with('='))
            .collect::<Vec<_>>()
            .join("&");
        let parameters =
            serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(query.as_bytes()));
        Ok(Self(
            serde_path_to_error::deserialize(parameters).map_err(|error| blame(&error, "query"))?,
        ))
    }
}

/// A JSON body, whatever its content type is said to be.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Api> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &Api) -> Answer<Self> {
        let too_large = |_| {
            Refusal::plain(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("body too large: at most {MAX_BODY_BYTES} bytes"),
            )
        };
        let bytes = axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES)
            .await
            .map_err(too_large)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice::<&serde_json::value::RawValue>(json)
            .map_err(|error| TaskError::invalid("body", format!("not JSON ({error})")))?;
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(TaskError::invalid("body", "not a JSON object").into());
        }
        let parsed =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json));
        Ok(Self(parsed.map_err(|error| blame(&error, "body"))?))
    }
}

/// Serde reports a missing or repeated field at its parent, the `whole`, and names it only in the text.
fn blame(error: &serde_path_to_error::Error<impl Display>, whole: &str) -> TaskError {
    let text = error.inner().to_string();
    let fault = text
        .rsplit_once(" at line ")
        .map_or(text.as_str(), |(fault, _)| fault);
    match error.path().iter().next() {
        Some(field) => TaskError::invalid(field.to_string(), fault),
        None => TaskError::invalid(fault.split('`').nth(1).unwrap_or(whole), fault),
    }
}
