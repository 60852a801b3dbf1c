//! Gathers the examples, fits a model, and seats it as the challenger.

use std::future::ready;

use futures::{StreamExt, TryStreamExt};
use learning::{FitError, Fitted, Lesson, RunEnd, Training, TrainingSet};
use placement::{ModelId, Time};
use store::decisions::{DecisionFilter, Listing};
use store::models::Ledger;

use crate::folding::BATCH;
use crate::{Setback, Trainer};

const SCHEDULED_SEED: u64 = 1;

impl Trainer {
    /// Trains on the lessons if it is time, there is something new, and no challenger would be displaced.
    pub(crate) async fn train_if_due(&self, deadline: Time) -> Result<(), Setback> {
        let rules = &self.settings.rules;
        let mut ledger = self.store.ledger().await?;
        let progress = ledger.progress;
        let is_time = self.settings.every.is_some_and(|every| {
            (progress.last_training).is_none_or(|(at, examples)| {
                self.now() >= at + every && progress.examples > examples
            })
        });
        if !is_time
            || progress.examples < rules.min_rows as usize
            || !ledger.league.wants_a_challenger(rules)
        {
            return Ok(());
        }
        // The try is recorded first, so that one which fails is not repeated at every firing.
        ledger.progress.last_training = Some((self.now(), progress.examples));
        if self.store.save_ledger(&mut ledger).await? {
            let mut set = TrainingSet::default();
            self.add_lessons(&mut set, &ledger, None, deadline).await?;
            let fitted = fit(set, SCHEDULED_SEED).await?;
            let mut ledger = self.store.ledger().await?;
            if ledger.league.wants_a_challenger(rules) {
                self.seat(&mut ledger, &fitted, &self.effects.chance.id(), None)
                    .await?;
            }
        }
        Ok(())
    }

    /// Trains on every settled decision, the newest too. The model takes the challenger's seat whoever has it.
    pub(crate) async fn train_as_asked(
        &self,
        training: &Training,
        deadline: Time,
    ) -> Result<(), Setback> {
        let (ledger, mut set) = (self.store.ledger().await?, TrainingSet::default());
        self.add_unfolded(&mut set, &ledger, training.since, deadline)
            .await?;
        self.add_lessons(&mut set, &ledger, training.since, deadline)
            .await?;
        let fitted = fit(set, training.seed).await?;
        // The message may have come twice, and the other copy may have got there first.
        while self.store.model_version(&training.id).await?.is_none() {
            self.check_time(deadline)?;
            self.seat(
                &mut self.store.ledger().await?,
                &fitted,
                &training.id,
                training.since,
            )
            .await?;
        }
        Ok(())
    }

    fn check_time(&self, until: Time) -> Result<(), Setback> {
        if self.now() < until {
            Ok(())
        } else {
            Err(Setback::OutOfTime)
        }
    }

    /// Adds the decisions that have no lesson yet. Where a run's end is not to be had, its claim counts.
    async fn add_unfolded(
        &self,
        set: &mut TrainingSet,
        ledger: &Ledger,
        since: Option<Time>,
        deadline: Time,
    ) -> Result<(), Setback> {
        let until = self.reading_ends(deadline);
        let since = since.max(ledger.progress.as_of);
        let listing = Listing {
            filter: DecisionFilter {
                since,
                ..DecisionFilter::default()
            },
            ..Listing::default()
        };
        let unfolded = self
            .store
            .decisions(listing)
            .try_filter(|record| ready(Some(record.position()) > ledger.through()));
        let mut batches = unfolded.try_chunks(BATCH).map_err(|error| error.1);
        while !set.is_full()
            && let Some(records) = batches.next().await.transpose()?
        {
            self.check_time(until)?;
            for (record, run) in records.iter().zip(self.sequels(&records).await) {
                let lesson = Lesson::of(
                    &record.decision,
                    &record.candidates.parse(),
                    run.map_or(RunEnd::Unknown, |seen| seen.aftermath.run),
                );
                lesson.into_iter().for_each(|lesson| set.add_older(lesson));
            }
        }
        Ok(())
    }

    async fn add_lessons(
        &self,
        set: &mut TrainingSet,
        ledger: &Ledger,
        since: Option<Time>,
        deadline: Time,
    ) -> Result<(), Setback> {
        let until = self.reading_ends(deadline);
        let mut lessons = self.store.lessons(ledger);
        while !set.is_full()
            && let Some(lesson) = lessons
                .try_next()
                .await?
                .filter(|lesson| Some(lesson.at) >= since)
        {
            self.check_time(until)?;
            set.add_older(lesson);
        }
        Ok(())
    }

    /// Does nothing if another writer has changed `ledger` meanwhile.
    async fn seat(
        &self,
        ledger: &mut Ledger,
        fitted: &Fitted,
        id: &ModelId,
        since: Option<Time>,
    ) -> Result<(), Setback> {
        let model = fitted.named(id.clone(), ledger.league.next_version(), since, self.now());
        ledger.progress.last_training = Some((model.created_at, ledger.progress.examples));
        if self.store.save_model(ledger, &model).await? {
            tracing::info!(
                "train: model v{} learnt from {} examples, and is the challenger",
                model.version,
                model.rows
            );
            self.metrics.count("ModelsTrained");
        }
        Ok(())
    }
}

/// Fits on a thread of its own: under `serve`, this runtime also places cards.
async fn fit(set: TrainingSet, seed: u64) -> Result<Fitted, Setback> {
    let count = set.examples();
    let fitted = tokio::task::spawn_blocking(move || set.fit(seed)).await;
    fitted
        .unwrap_or_else(|panic| Err(FitError::Optimiser(panic.to_string())))
        .map_err(|error| Setback::Unfit { error, count })
}
