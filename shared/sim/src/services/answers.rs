//! Answers, in the shape that each service gives them.

use effects::Response;
use http::{StatusCode, header};
use serde_json::json;

use super::Service;

/// An answer with this body, whatever that is.
pub(crate) fn raw(status: u16, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        header::HeaderValue::from_static("application/json"),
    );
    response
}

pub(super) fn ok(body: impl serde::Serialize) -> Response {
    raw(
        200,
        serde_json::to_string(&body).expect("answers have string keys"),
    )
}

/// An error in the shape that `service` gives it.
pub(super) fn error(service: Service, status: u16, code: &str) -> Response {
    let error = match service {
        Service::Accounts | Service::Hub => json!(code),
        Service::Pipeline | Service::Witness => {
            json!({"code": code, "message": code.replace('_', " ")})
        }
    };
    raw(status, json!({"error": error}).to_string())
}

/// What `service` usually means by `status`.
pub(crate) fn failure(service: Service, status: u16) -> Response {
    let code = match (service, status) {
        (Service::Pipeline, 401) => "UNAUTHORIZED",
        (Service::Pipeline, 403) => "FORBIDDEN",
        (Service::Pipeline, _) => "UNEXPECTED",
        (Service::Accounts, 401) => "invalid_credential",
        (Service::Witness, 401) => "unauthenticated",
        (Service::Hub, 401) => "unauthorized",
        (_, 403) => "forbidden",
        _ => "internal",
    };
    error(service, status, code)
}
