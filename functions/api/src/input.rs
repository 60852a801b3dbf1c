//! What a request brings, read so that each fault is refused by name: path ids, parameters and the body.

use std::str::FromStr;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use placement::{BoardId, Time};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use strum::VariantNames;

use crate::ApiError;

const MAX_BODY_BYTES: usize = 4096;
const MAX_LIMIT: usize = 200;
const USUAL_LIMIT: usize = 50;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The id in a path. A malformed one names nothing, so it is not found.
pub(crate) struct Id<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Path::from_request_parts(parts, state)
            .await
            .map(|Path(id)| Self(id))
            .map_err(|_| ApiError::not_found())
    }
}

/// The board in a path. Operators type these, so a malformed one is named as such.
pub(crate) struct BoardInPath(pub BoardId);

impl<S: Send + Sync> FromRequestParts<S> for BoardInPath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let id = Id::from_request_parts(parts, state).await;
        id.map(|Id(id)| Self(id))
            .map_err(|_| ApiError::bad_request("not a board id"))
    }
}

/// The query's parameters. Those that a route does not document are refused before its handler runs.
pub(crate) struct Params(Vec<(String, String)>);

impl Params {
    pub fn of(uri: &Uri) -> Self {
        Self(
            url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
        )
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// The value as `parse` reads it, if given. `expected` completes "`name` is not".
    pub fn read<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, ApiError> {
        let Some((_, text)) = self.0.iter().find(|(given, _)| given == name) else {
            return Ok(None);
        };
        parse(text.trim())
            .map(Some)
            .ok_or_else(|| ApiError::bad_request(format!("{name} is not {expected}")))
    }

    /// The value as its type reads it, if given.
    pub fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, ApiError> {
        self.read(name, expected, |text| text.parse().ok())
    }

    /// One of an enum's words, if given.
    pub fn choice<T: FromStr + VariantNames>(&self, name: &str) -> Result<Option<T>, ApiError> {
        self.parsed(name, &format!("one of {}", T::VARIANTS.join(", ")))
    }

    pub fn board(&self) -> Result<Option<BoardId>, ApiError> {
        self.parsed("board", "a board id")
    }

    pub fn time(&self, name: &str) -> Result<Option<Time>, ApiError> {
        // The `+` of an offset that was typed into a URL arrives as a space.
        let with_offset = |text: &str| {
            text.rsplit_once(' ')
                .map(|(time, offset)| format!("{time}+{offset}"))
        };
        self.read(name, "a time", |text| {
            text.parse()
                .ok()
                .or_else(|| with_offset(text)?.parse().ok())
        })
    }

    /// How many rows a page may have.
    pub fn limit(&self) -> Result<usize, ApiError> {
        let within = |text: &str| {
            text.parse()
                .ok()
                .filter(|limit| (1..=MAX_LIMIT).contains(limit))
        };
        Ok(self
            .read(
                "limit",
                &format!("a whole number from 1 to {MAX_LIMIT}"),
                within,
            )?
            .unwrap_or(USUAL_LIMIT))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Params {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self::of(&parts.uri))
    }
}

/// All of `body`. Reading stops at the limit.
pub(crate) async fn read_body(body: Body) -> Result<Bytes, ApiError> {
    let too_large = |_| ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "body too large");
    axum::body::to_bytes(body, MAX_BODY_BYTES)
        .await
        .map_err(too_large)
}

/// A JSON object, whatever content type it claims. No body reads as an empty object.
pub(crate) struct JsonBody<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let bytes = read_body(request.into_body()).await?;
        let value = match bytes
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(&bytes)
            .trim_ascii()
        {
            [] => Value::Object(Map::new()),
            text => serde_json::from_slice(text)
                .map_err(|_| ApiError::bad_request("body is not JSON"))?,
        };
        if !value.is_object() {
            return Err(ApiError::bad_request("body is not a JSON object"));
        }
        serde_path_to_error::deserialize(value)
            .map(Self)
            .map_err(ApiError::bad_request)
    }
}
