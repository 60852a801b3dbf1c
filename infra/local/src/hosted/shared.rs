//! What several functions need.

use dispatch::Dispatcher;
use effects::Secret;

pub struct Shared {
    pub dispatcher: Dispatcher,
    pub root_token_hash: Secret,
    /// Where this host's routes are reached, with no slash at its end.
    pub base_url: String,
    /// Whether paid tasks are on.
    pub has_tasks: bool,
}
