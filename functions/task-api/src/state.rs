//! What every route is given.

use std::sync::Arc;

use effects::Secret;
use tasks::Tasks;

use crate::{RateLimit, Refusal};

/// What the routes need.
#[derive(Debug)]
pub struct TaskApi {
    pub tasks: Tasks,
    /// The SHA-256 of the operator's token.
    pub root_token_hash: Secret,
    /// Where payers reach this API.
    pub public_url: String,
    /// The limit on requests without a token.
    pub anonymous: RateLimit,
}

impl TaskApi {
    pub(crate) fn url(&self) -> &str {
        self.public_url.trim_end_matches('/')
    }
}

impl extract::Accepts for TaskApi {
    type Refusal = Refusal;

    const MAX_BODY_BYTES: usize = 64 << 10;
}

pub(crate) type Api = Arc<TaskApi>;

pub(crate) type Answer<T> = Result<T, Refusal>;
