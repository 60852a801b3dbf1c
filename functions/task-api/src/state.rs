//! What every route is given.

use std::sync::Arc;

use effects::Secret;
use tasks::{Chain, Tasks};

use crate::Refusal;

/// What the routes need.
#[derive(Debug)]
pub struct TaskApi {
    /// The tasks.
    pub tasks: Tasks,
    /// Where payments are verified.
    pub chain: Chain,
    /// The SHA-256 of the operator's token.
    pub root_token_hash: Secret,
}

impl extract::Accepts for TaskApi {
    type Refusal = Refusal;

    const MAX_BODY_BYTES: usize = 64 << 10;
}

pub(crate) type Api = Arc<TaskApi>;

pub(crate) type Answer<T> = Result<T, Refusal>;
