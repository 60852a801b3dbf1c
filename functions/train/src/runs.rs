//! Asking SuperPipeline how the runs that our decisions led to ended.

use futures::{StreamExt, stream};
use learning::{Aftermath, RunEnd};
use placement::Status;
use store::decisions::Record;
use suite::SuiteError;

use crate::Trainer;

const READS_IN_FLIGHT: usize = 8;

/// What has come of a decision so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sequel {
    pub aftermath: Aftermath,
    /// Whether that can still change: the run is going, or a retry or a review may follow it.
    pub is_pending: bool,
}

impl Sequel {
    const UNKNOWN: Self = Self {
        aftermath: Aftermath {
            run: RunEnd::Unknown,
            payoff: None,
        },
        is_pending: false,
    };
}

impl Trainer {
    /// The sequel of each record, in order. An error means that asking later may tell.
    pub(crate) async fn sequels(&self, records: &[Record]) -> Vec<Result<Sequel, SuiteError>> {
        let reads: Vec<_> = records.iter().map(|record| self.sequel(record)).collect();
        stream::iter(reads)
            .buffered(READS_IN_FLIGHT)
            .collect()
            .await
    }

    async fn sequel(&self, record: &Record) -> Result<Sequel, SuiteError> {
        let status = record
            .decision
            .outcome
            .as_ref()
            .map(|outcome| outcome.status);
        if !matches!(status, Some(Status::Claimed | Status::ClaimedByOther)) {
            return Ok(Sequel::UNKNOWN);
        }
        match self.read_sequel(record).await {
            Err(error) if error.is_gone() => Ok(Sequel::UNKNOWN),
            read => read,
        }
    }

    /// The card is read first: once it shows no more work ahead, the attempts that follow are complete.
    async fn read_sequel(&self, record: &Record) -> Result<Sequel, SuiteError> {
        let decision = &record.decision;
        let is_recent = self.now().since(decision.created_at) < self.settings.run_wait;
        let has_work_ahead = is_recent && {
            let card = self.suite.card(&decision.card()).await?;
            !card.archived && matches!(card.state.as_str(), "submitted" | "working")
        };
        let attempts = self.suite.attempts(&decision.card()).await?;
        let candidates = record.candidates.parse();
        let aftermath = Aftermath::of(decision, &candidates, &attempts, &self.settings.placing);
        Ok(Sequel {
            aftermath,
            is_pending: has_work_ahead || aftermath.run == RunEnd::Running,
        })
    }
}
