//! Reads that a pass can do without, and so does not wait long for.

use std::time::Duration;

use placement::{Run, Time};
use store::health::{Dependency, Fault};
use suite::SuiteError;

use crate::monitor::Monitor;

pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

/// The attempts that `read` gives in time. How it went is noted in the board's health.
pub(crate) async fn runs_in_time(
    read: impl Future<Output = Result<Vec<Run>, SuiteError>>,
    monitor: &Monitor,
    now: Time,
) -> Option<Vec<Run>> {
    let Ok(answer) = tokio::time::timeout(PATIENCE, read).await else {
        let cause = format!(
            "SuperPipeline takes over {} s to list a card's attempts",
            PATIENCE.as_secs()
        );
        monitor.failed(
            Dependency::Runs,
            Fault::new(cause, "Find out why SuperPipeline is slow."),
        );
        return None;
    };
    monitor.note(Dependency::Runs, answer, now)
}
