//! How a request is turned down.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use extract::BadInput;
use serde::Serialize;
use tasks::{PaymentRequired, PaymentTerms, TaskError};
use utoipa::ToSchema;

/// Why a request was not carried out.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = TaskRefusal)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    /// The cause, and the cure where there is one.
    pub error: String,
    /// With 400: the field, header or parameter at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// With 402: a word for programs, such as `unconfirmed` or `balance-too-low`.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
    /// With 402, unless the payer need only wait: what to pay, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    payment: Option<Box<PaymentTerms>>,
    /// With the 402 `payment-required`: what the header `PAYMENT-REQUIRED` holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    x402: Option<Box<PaymentRequired>>,
    #[serde(skip)]
    retry_after_seconds: Option<u16>,
}

impl Refusal {
    pub fn plain(status: StatusCode, error: impl Into<String>) -> Self {
        Self {
            status,
            error: error.into(),
            field: None,
            cause: None,
            payment: None,
            x402: None,
            retry_after_seconds: None,
        }
    }

    pub fn rate_limited(wait: Duration) -> Self {
        Self {
            retry_after_seconds: u16::try_from(wait.as_secs() + 1).ok(),
            ..Self::plain(
                StatusCode::TOO_MANY_REQUESTS,
                "too many requests without a token: try again in a few seconds",
            )
        }
    }
}

impl From<TaskError> for Refusal {
    fn from(error: TaskError) -> Self {
        let text = error.to_string();
        let with = |status| Self::plain(status, &text);
        match error {
            TaskError::Invalid { field, .. } => Self {
                field: Some(field),
                ..with(StatusCode::BAD_REQUEST)
            },
            TaskError::Unauthorized => with(StatusCode::UNAUTHORIZED),
            TaskError::Unpaid(cause, terms) => Self {
                payment: (!cause.is_passing()).then_some(terms),
                cause: Some(cause.into()),
                ..with(StatusCode::PAYMENT_REQUIRED)
            },
            TaskError::PaymentRequired(terms) => Self {
                cause: Some("payment-required"),
                x402: Some(terms),
                ..with(StatusCode::PAYMENT_REQUIRED)
            },
            TaskError::Forbidden(_) => with(StatusCode::FORBIDDEN),
            TaskError::NotFound => with(StatusCode::NOT_FOUND),
            TaskError::Conflict(_) => with(StatusCode::CONFLICT),
            TaskError::Unavailable(_) => with(StatusCode::SERVICE_UNAVAILABLE),
            // Accounts are strangers, and are not told the names of tables.
            TaskError::Aws(_) => {
                tracing::error!("tasks: {text}");
                let cure = "the store cannot be reached, and a write may or may not have been made: \
                            send the request again, a task with the same Idempotency-Key";
                Self::plain(StatusCode::SERVICE_UNAVAILABLE, cure)
            }
        }
    }
}

impl From<BadInput> for Refusal {
    fn from(input: BadInput) -> Self {
        Self::from(match input {
            BadInput::TooLarge { max_bytes } => {
                let cause = format!("body too large: at most {max_bytes} bytes");
                return Self::plain(StatusCode::PAYLOAD_TOO_LARGE, cause);
            }
            BadInput::Id => TaskError::NotFound,
            BadInput::NotJson(cause) => TaskError::invalid("body", format!("not JSON ({cause})")),
            BadInput::NotAnObject => TaskError::invalid("body", "not a JSON object"),
            BadInput::Parameter { name, expected } => {
                TaskError::invalid(name, format!("not {expected}"))
            }
            BadInput::Field { name, fault, .. } => TaskError::invalid(name, fault),
        })
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let terms = self
            .x402
            .as_ref()
            .map(|terms| (PaymentRequired::HEADER, terms.header_value()));
        let wait = self
            .retry_after_seconds
            .map(|seconds| (header::RETRY_AFTER, seconds));
        let mut answer = (
            self.status,
            AppendHeaders(terms),
            AppendHeaders(wait),
            Json(&self),
        )
            .into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            answer
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        answer
    }
}
