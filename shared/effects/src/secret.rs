//! A secret that may change while the process runs.

use std::fmt::Debug;
use std::sync::Arc;

use futures::future::{self, BoxFuture};
use secrecy::SecretString;

pub type Secret = Arc<dyn SecretSource>;

/// A secret could not be fetched. The text names the secret and the cause, never the value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SecretUnread(pub String);

/// Where a secret's value comes from: the environment, or a store that rotates it.
pub trait SecretSource: Debug + Send + Sync {
    /// The value to use.
    fn current(&self) -> BoxFuture<'_, Result<SecretString, SecretUnread>>;

    /// Other values to try once `current` has failed to match: a newer one, and the one before a rotation.
    fn alternatives(&self) -> BoxFuture<'_, Result<Vec<SecretString>, SecretUnread>>;
}

impl SecretSource for SecretString {
    fn current(&self) -> BoxFuture<'_, Result<SecretString, SecretUnread>> {
        Box::pin(future::ok(self.clone()))
    }

    fn alternatives(&self) -> BoxFuture<'_, Result<Vec<SecretString>, SecretUnread>> {
        Box::pin(future::ok(Vec::new()))
    }
}
