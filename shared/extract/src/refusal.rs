//! What can be wrong with a request, and how an API says so.

use std::fmt::Display;
use std::sync::Arc;

use axum::response::IntoResponse;

/// The state of a router whose handlers use these extractors.
pub trait Accepts: Send + Sync {
    type Refusal: From<BadInput> + IntoResponse;

    const MAX_BODY_BYTES: usize;
}

impl<S: Accepts> Accepts for Arc<S> {
    type Refusal = S::Refusal;

    const MAX_BODY_BYTES: usize = S::MAX_BODY_BYTES;
}

/// Why a request cannot be read.
#[derive(Debug, PartialEq, Eq)]
pub enum BadInput {
    /// The id in the path is malformed, so it names nothing.
    Id,
    TooLarge {
        max_bytes: usize,
    },
    /// The body is not JSON. This holds the parser's complaint.
    NotJson(String),
    NotAnObject,
    /// A parameter that was asked for by name is wrong. `expected` completes "`name` is not".
    Parameter {
        name: String,
        expected: String,
    },
    /// A field of the body, or of a [`Query`](crate::Query), is wrong.
    Field {
        /// The field at the top level.
        name: String,
        /// The way to the wrong value, such as `roles[1]`. A missing or repeated field has none.
        path: Option<String>,
        fault: String,
    },
}

impl BadInput {
    /// Serde reports a missing or repeated field at its parent, the `whole`, and names it only in the text.
    pub(crate) fn field(error: &serde_path_to_error::Error<impl Display>, whole: &str) -> Self {
        let text = error.inner().to_string();
        let fault = text
            .rsplit_once(" at line ")
            .map_or(text.as_str(), |(fault, _)| fault);
        let top = error.path().iter().next();
        let name = match top {
            Some(field) => field.to_string(),
            None => fault.split('`').nth(1).unwrap_or(whole).to_owned(),
        };
        Self::Field {
            name,
            path: top.map(|_| error.path().to_string()),
            fault: fault.to_owned(),
        }
    }
}
