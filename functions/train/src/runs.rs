//! Asking SuperPipeline how the runs that our decisions led to ended.

use futures::{StreamExt, stream};
use learning::RunEnd;
use placement::{Decision, Status};
use store::decisions::Record;
use suite::SuiteError;

use crate::Trainer;

const READS_IN_FLIGHT: usize = 8;

impl Trainer {
    /// The end of each record's run, in order. An error means that asking later may tell.
    pub(crate) async fn run_ends(&self, records: &[Record]) -> Vec<Result<RunEnd, SuiteError>> {
        let reads: Vec<_> = records
            .iter()
            .map(|record| self.run_end(&record.decision))
            .collect();
        stream::iter(reads)
            .buffered(READS_IN_FLIGHT)
            .collect()
            .await
    }

    async fn run_end(&self, decision: &Decision) -> Result<RunEnd, SuiteError> {
        let status = decision.outcome.as_ref().map(|outcome| outcome.status);
        if !matches!(status, Some(Status::Claimed | Status::ClaimedByOther)) {
            return Ok(RunEnd::Unknown);
        }
        match self.suite.attempts(&decision.card()).await {
            Ok(attempts) => Ok(RunEnd::of(decision, &attempts)),
            Err(error) if error.is_gone() => Ok(RunEnd::Unknown),
            Err(error) => Err(error),
        }
    }
}
