//! Every answer but a 200. The relay is told the kind, and the log the cause.

use aws::AwsError;
use axum::Json;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use effects::SecretUnread;
use serde_json::json;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the method is not POST")]
    NotPost,
    #[error("the body is over 256 KiB")]
    TooLarge,
    #[error("not a CloudEvent: {0}")]
    NotACloudEvent(String),
    #[error("the signature {0}")]
    BadSignature(&'static str),
    #[error("not a card.ready: {0}")]
    NotACardReady(String),
    #[error("{0}")]
    TryAgain(String),
}

impl From<BytesRejection> for Refusal {
    fn from(rejection: BytesRejection) -> Self {
        match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Self::TooLarge,
            _ => Self::TryAgain(rejection.body_text()),
        }
    }
}

impl From<AwsError> for Refusal {
    fn from(error: AwsError) -> Self {
        Self::TryAgain(error.to_string())
    }
}

impl From<SecretUnread> for Refusal {
    fn from(error: SecretUnread) -> Self {
        Self::TryAgain(error.0)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, error) = match self {
            Self::NotPost => (StatusCode::NOT_FOUND, "not found"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "body too large"),
            Self::NotACloudEvent(_) => (StatusCode::BAD_REQUEST, "not a CloudEvent"),
            Self::BadSignature(_) => (StatusCode::UNAUTHORIZED, "bad signature"),
            Self::NotACardReady(_) => (StatusCode::BAD_REQUEST, "not a card.ready"),
            Self::TryAgain(_) => (StatusCode::SERVICE_UNAVAILABLE, "try again"),
        };
        tracing::warn!(
            status = status.as_u16(),
            "relay: delivery refused with {}: {self}",
            status.as_u16()
        );
        (status, Json(json!({"error": error}))).into_response()
    }
}
