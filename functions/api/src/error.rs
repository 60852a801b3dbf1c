//! How a request is refused: a status, and `{"error": "<cause>"}`.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use extract::BadInput;
use store::StoreError;
use wire::access::Refusal;

/// What a handler answers with.
pub(crate) type Answer<T> = Result<Json<T>, ApiError>;

/// A request that was not carried out.
#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub text: String,
}

impl ApiError {
    pub fn new(status: StatusCode, text: impl Display) -> Self {
        Self {
            status,
            text: text.to_string(),
        }
    }

    pub fn bad_request(text: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, text)
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "not found")
    }

    /// Something that we depend on failed. The cause is logged too.
    pub fn unavailable(cause: impl Display) -> Self {
        tracing::error!("api: {cause}");
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("try again: {cause}"),
        )
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error)
    }
}

impl From<BadInput> for ApiError {
    fn from(input: BadInput) -> Self {
        match input {
            BadInput::Id => Self::not_found(),
            BadInput::TooLarge { .. } => Self::new(StatusCode::PAYLOAD_TOO_LARGE, "body too large"),
            BadInput::NotJson(_) => Self::bad_request("body is not JSON"),
            BadInput::NotAnObject => Self::bad_request("body is not a JSON object"),
            BadInput::Parameter { name, expected } => {
                Self::bad_request(format!("{name} is not {expected}"))
            }
            BadInput::Field { path, fault, .. } => match path {
                Some(path) => Self::bad_request(format!("{path}: {fault}")),
                None => Self::bad_request(fault),
            },
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(Refusal { error: self.text })).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
