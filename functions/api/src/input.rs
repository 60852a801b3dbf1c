//! What a request brings. Parameters that a route does not document are refused before its handler runs.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
pub(crate) use extract::{Id, JsonBody, Params};
use placement::BoardId;

use crate::{Api, ApiError};

/// The board in a path. Operators type these, so a malformed one is named as such.
pub(crate) struct BoardInPath(pub BoardId);

impl FromRequestParts<Api> for BoardInPath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, ApiError> {
        let id = Id::from_request_parts(parts, api).await;
        id.map(|Id(id)| Self(id))
            .map_err(|_| ApiError::bad_request("not a board id"))
    }
}
