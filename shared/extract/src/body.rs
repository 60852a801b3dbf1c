//! A request's body.

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{Accepts, BadInput};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// All of `body`. Reading stops at the limit of the API whose state is `S`.
pub async fn read_body<S: Accepts>(body: Body) -> Result<Bytes, BadInput> {
    let max_bytes = S::MAX_BODY_BYTES;
    let bytes = axum::body::to_bytes(body, max_bytes).await;
    bytes.map_err(|_| BadInput::TooLarge { max_bytes })
}

/// A JSON object, whatever content type it claims. No body reads as an empty object.
pub struct JsonBody<T>(pub T);

impl<S: Accepts, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = S::Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, S::Refusal> {
        let bytes = read_body::<S>(request.into_body()).await?;
        Ok(Self(parse_object(&bytes)?))
    }
}

/// Reads `T` from the text itself: going through a `Value` would round an amount to a float.
fn parse_object<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BadInput> {
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let text = if text.trim_ascii().is_empty() {
        b"{}"
    } else {
        text
    };
    let json: &RawValue =
        serde_json::from_slice(text).map_err(|error| BadInput::NotJson(error.to_string()))?;
    if !json.get().starts_with('{') {
        return Err(BadInput::NotAnObject);
    }
    serde_path_to_error::deserialize(json).map_err(|error| BadInput::field(&error, "body"))
}
