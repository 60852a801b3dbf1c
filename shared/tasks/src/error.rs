//! Why a request about paid tasks was not carried out.

use aws::AwsError;

use crate::{PaymentRequired, PaymentTerms, Unpaid};

/// A refusal or a fault. Each variant has one HTTP status.
#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    /// 400.
    #[error("{field}: {fault}")]
    Invalid {
        /// The field, header or parameter.
        field: String,
        /// What is wrong with it.
        fault: String,
    },
    /// 401.
    #[error("unauthorized")]
    Unauthorized,
    /// 402.
    #[error("{0}")]
    Unpaid(Unpaid, Box<PaymentTerms>),
    /// 402, with the terms of x402. A client that gets them pays.
    #[error("{}", .0.error)]
    PaymentRequired(Box<PaymentRequired>),
    /// 403.
    #[error("{0}")]
    Forbidden(&'static str),
    /// 404, also for what is another account's.
    #[error("not found")]
    NotFound,
    /// 409.
    #[error("{0}")]
    Conflict(String),
    /// 503, with a cause that the caller may know.
    #[error("{0}")]
    Unavailable(String),
    /// 503, with a cause for the operator's log. A write may have been applied.
    #[error(transparent)]
    Aws(#[from] AwsError),
}

impl TaskError {
    /// `field` has `fault`.
    pub fn invalid(field: impl Into<String>, fault: impl Into<String>) -> Self {
        Self::Invalid {
            field: field.into(),
            fault: fault.into(),
        }
    }

    pub(crate) fn unknown_pipeline() -> Self {
        Self::invalid("pipelineId", "no pipeline has this id")
    }

    pub(crate) fn contended(what: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!(
            "{what} keeps being changed by other requests: try again"
        ))
    }
}
