//! What every route is given.

use std::sync::Arc;

use effects::Secret;
use tasks::Tasks;

use crate::Refusal;

/// What the routes need.
#[derive(Debug)]
pub struct TaskApi {
    /// The tasks.
    pub tasks: Tasks,
    /// The SHA-256 of the operator's token.
    pub root_token_hash: Secret,
}

impl extract::Accepts for TaskApi {
    type Refusal = Refusal;

    const MAX_BODY_BYTES: usize = 64 << 10;
}

pub(crate) type Api = Arc<TaskApi>;

pub(crate) type Answer<T> = Result<T, Refusal>;
