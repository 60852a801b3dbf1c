//! One error for all of AWS, which says what was being done and why it failed.

use std::error::Error;
use std::fmt::Display;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use itertools::Itertools;

/// A call to AWS failed, or what it returned makes no sense. A write may still have been applied.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {doing}: {cause}")]
pub struct AwsError {
    doing: String,
    cause: String,
}

impl AwsError {
    /// `doing` completes "cannot".
    pub fn new(doing: impl Into<String>, cause: impl Display) -> Self {
        Self {
            doing: doing.into(),
            cause: cause.to_string(),
        }
    }

    /// The service's own code and message, or else the chain of causes.
    pub fn from_sdk<E>(doing: impl Into<String>, error: &SdkError<E>) -> Self
    where
        E: Error + ProvideErrorMetadata + 'static,
    {
        match error.code() {
            Some(code) => Self::new(
                doing,
                format!("{code}: {}", error.message().unwrap_or("no message")),
            ),
            None => Self::new(
                doing,
                std::iter::successors(Some(error as &dyn Error), |&e| e.source()).join(": "),
            ),
        }
    }
}
