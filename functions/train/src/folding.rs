//! Folds decisions into the models' evidence and into lessons: each once, in the order that they were made.
//!
//! It stops at a decision whose card is still being worked rather than skip it. Counting quick endings first would favour
//! whichever side fails slowly.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use learning::{Aftermath, Lesson, RunEnd, Standing};
use placement::{Decision, Time};
use store::StoreError;
use store::decisions::{DecisionFilter, Listing, Record};
use store::models::Ledger;

use crate::Trainer;

/// By this age a decision is committed and in the index, so none can turn up behind the ones that were counted.
const VISIBLE_AFTER: Duration = Duration::from_mins(2);
/// A decision names at most two models, so these many and their evidence fit one transaction.
pub(crate) const BATCH: usize = 40;

/// How far a fold came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Folded {
    /// What is left is too new, or waits for a run.
    AsFarAsCanBe,
    /// Time ran out, or another invocation is at it.
    Partly,
}

impl Trainer {
    pub(crate) async fn fold(&self, until: Time) -> Result<Folded, StoreError> {
        let mut ledger = self.store.ledger().await?;
        let filter = DecisionFilter {
            before: Some(self.now() - VISIBLE_AFTER),
            ..DecisionFilter::default()
        };
        let listing = Listing {
            filter,
            oldest_first: true,
            after: ledger.through(),
            ..Listing::default()
        };
        let mut batches = self
            .store
            .decisions(listing)
            .try_chunks(BATCH)
            .map_err(|error| error.1);
        while let Some(records) = batches.next().await.transpose()? {
            let stalled_before = ledger.progress.stalled_since;
            let runs = self.finished_runs(&records, &mut ledger).await;
            let saved = if runs.is_empty() {
                ledger.progress.stalled_since == stalled_before
                    || self.store.save_ledger(&mut ledger).await?
            } else {
                self.count(&mut ledger, &records[..runs.len()], &runs)
                    .await?
            };
            if saved && runs.len() < records.len() {
                break;
            }
            if !saved || self.now() >= until {
                return Ok(Folded::Partly);
            }
        }
        Ok(Folded::AsFarAsCanBe)
    }

    /// The runs of the first `records`, up to one that is worth waiting for.
    async fn finished_runs(&self, records: &[Record], ledger: &mut Ledger) -> Vec<Aftermath> {
        let is_overdue = |since: Time| self.now().since(since) >= self.settings.run_wait;
        let is_open = |decision: &Decision| decision.chosen.is_some() && decision.outcome.is_none();
        let stalled_since = ledger.progress.stalled_since.take();
        let mut runs = Vec::new();
        for (Record { decision, .. }, run) in records.iter().zip(self.sequels(records).await) {
            match run {
                Ok(run)
                    if (run.is_pending || is_open(decision))
                        && !is_overdue(decision.created_at) =>
                {
                    break;
                }
                Ok(run) => runs.push(run.aftermath),
                // One card that can never be read must not stop learning for good.
                Err(_) if stalled_since.is_some_and(is_overdue) => {
                    runs.push(RunEnd::Unknown.into())
                }
                Err(error) => {
                    tracing::warn!(
                        "train: waiting at decision {}: {error}. {}",
                        decision.id,
                        error.cure()
                    );
                    ledger.progress.stalled_since = stalled_since
                        .filter(|_| runs.is_empty())
                        .or(Some(self.now()));
                    break;
                }
            }
        }
        runs
    }

    async fn count(
        &self,
        ledger: &mut Ledger,
        records: &[Record],
        runs: &[Aftermath],
    ) -> Result<bool, StoreError> {
        let Some(last) = records.last() else {
            return Ok(true);
        };
        let asked = records
            .iter()
            .flat_map(|record| &record.decision.learned)
            .flat_map(|learned| &learned.models);
        let asked: Vec<_> = asked.map(|model| model.version).collect();
        let seated: Vec<_> = ledger.league.seats.versions().collect();
        ledger
            .league
            .contenders
            .retain(|version, _| seated.contains(version) || asked.contains(version));
        self.store.add_contenders(ledger, asked).await?;

        let (rules, mut lessons) = (&self.settings.rules, Vec::new());
        for (
            Record {
                decision,
                candidates,
                ..
            },
            &aftermath,
        ) in records.iter().zip(runs)
        {
            ledger.league.observe(decision, aftermath, rules);
            lessons.extend(Lesson::of(decision, &candidates.parse(), aftermath.run));
        }
        let changes = ledger.league.review(rules);
        ledger.progress.as_of = Some(last.decision.created_at);
        let saved = self
            .store
            .save_lessons(ledger, last.position(), &lessons)
            .await?;
        for change in changes.into_iter().filter(|_| saved) {
            tracing::info!("train: {change}");
            if change.standing == Standing::Closed {
                self.metrics.count("LearnedGateClosed");
            }
        }
        Ok(saved)
    }
}
