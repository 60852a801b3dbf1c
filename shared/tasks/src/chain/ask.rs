//! Asking the node within a time limit.

use std::time::Duration;

use super::NodeFault;
use crate::{TaskError, Tasks};

const CHECK_WITHIN: Duration = Duration::from_secs(8);

impl Tasks {
    /// The answer to `question`. If the node gives none in time, that is counted for the alarm, and is a 503.
    pub(crate) async fn ask_node<T>(
        &self,
        question: impl Future<Output = Result<T, NodeFault>>,
    ) -> Result<T, TaskError> {
        let late = |_| {
            Err(NodeFault(format!(
                "it gave no answer within {} s",
                CHECK_WITHIN.as_secs()
            )))
        };
        let answer = tokio::time::timeout(CHECK_WITHIN, question)
            .await
            .unwrap_or_else(late);
        answer.map_err(|fault| {
            self.metrics.count("PaymentChecksFailed");
            tracing::error!("tasks: the chain's node cannot be asked: {fault}");
            let cure =
                "the payment cannot be checked just now: do not pay again, send this request later";
            TaskError::Unavailable(cure.into())
        })
    }
}
