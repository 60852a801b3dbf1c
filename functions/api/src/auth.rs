//! Who is calling, and whether they may.

use access::Role;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use extract::bearer_token;
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Api, ApiError};

/// The name under which the root token's changes are listed.
pub(crate) const ROOT: &str = "root";

/// The owner of a valid token.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub name: String,
    pub role: Role,
}

/// The SHA-256 of `token`, in hex: all that is ever stored of one.
pub(crate) fn token_hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

/// The caller whose token has `hash`: the root, or a named token that has not been revoked.
pub(crate) async fn caller_by_hash(api: &Api, hash: &str) -> Result<Option<Caller>, ApiError> {
    let matches =
        |known: &str| bool::from(known.to_ascii_lowercase().as_bytes().ct_eq(hash.as_bytes()));
    // Only the current hash counts, so that rotating a leaked root token ends it.
    let root = api.root_token_hash.current().await.map_err(unchecked)?;
    if matches(root.expose_secret()) {
        return Ok(Some(Caller {
            name: ROOT.to_owned(),
            role: Role::Operator,
        }));
    }
    let mut tokens = api.store().tokens().await.map_err(unchecked)?.into_iter();
    Ok(tokens
        .find(|(_, known)| matches(known))
        .map(|(token, _)| Caller {
            name: token.name,
            role: token.role,
        }))
}

/// A caller who is not yet known is not told the cause.
pub(crate) fn unchecked(cause: impl std::fmt::Display) -> ApiError {
    ApiError {
        text: "try again".to_owned(),
        ..ApiError::unavailable(cause)
    }
}

/// Lets a request through only with a token whose role allows its method, and hands on its [`Caller`].
pub(crate) async fn admit(
    State(api): State<Api>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let unauthorized = || ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized");
    let hash = bearer_token(request.headers())
        .map(token_hash)
        .ok_or_else(unauthorized)?;
    let caller = caller_by_hash(&api, &hash)
        .await?
        .ok_or_else(unauthorized)?;
    if caller.role == Role::ReadOnly && !request.method().is_safe() {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "this token is read-only: use an operator's",
        ));
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}
