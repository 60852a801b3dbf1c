//! The signals beside eligibility: roster, load, registry, stage history and policy.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures::future::join_all;
use placement::{
    BoardId, CandidateSet, CardId, LaneHistory, PolicyAnswer, PrincipalId, RosterRow, Stage,
    StageKey, Time,
};
use store::StoreError;
use store::notes::{Cached, Loads, Registry};
use suite::SuiteError;

use crate::fetch::{Fetcher, Once};

/// Stage history is not used once it is older.
pub(crate) const HISTORY_MAX_AGE: Duration = Duration::from_mins(5);

impl Fetcher<'_> {
    pub async fn refresh_roster(
        &self,
        board: &BoardId,
        roster: &mut Cached<Vec<RosterRow>>,
        oldest: Time,
    ) {
        if !self.hub_is_resting() {
            self.refresh(roster, oldest, board, self.dispatcher.suite.roster(board))
                .await;
        }
    }

    /// Reads the registry if one of `stages` has needs, and the loads if agents off the roster count.
    /// Each is read once a pass at most.
    pub async fn refresh_workspace(&self, stages: &[Stage], oldest: Time) {
        let (store, suite, rules) = (
            &self.dispatcher.store,
            &self.dispatcher.suite,
            &self.dispatcher.settings.pass.rules,
        );
        let registry = async {
            if rules.station_filters && stages.iter().any(|stage| !stage.needs.is_empty()) {
                let oldest = if self.hub_is_resting() {
                    Time::default()
                } else {
                    oldest
                };
                let stations = async {
                    Ok(suite
                        .stations()
                        .await?
                        .into_iter()
                        .map(|row| (row.station_id.clone(), row))
                        .collect())
                };
                self.once(
                    &self.registry,
                    store.registry(),
                    oldest,
                    "the registry",
                    stations,
                )
                .await;
            }
        };
        let loads = async {
            if rules.candidates == CandidateSet::All {
                let loads = async {
                    Ok(suite
                        .load()
                        .await?
                        .into_iter()
                        .map(|row| (row.agent_id.clone(), row))
                        .collect())
                };
                self.once(
                    &self.loads,
                    store.loads(),
                    oldest,
                    "the agents' load",
                    loads,
                )
                .await;
            }
        };
        futures::join!(registry, loads);
    }

    async fn once<T>(
        &self,
        cell: &Once<T>,
        stored: impl Future<Output = Result<Cached<T>, StoreError>>,
        oldest: Time,
        subject: &str,
        request: impl Future<Output = Result<T, SuiteError>>,
    ) {
        let read = async {
            let mut cached = Box::pin(stored).await.unwrap_or_default();
            let before = (cached.read_at(), cached.failure.clone());
            self.refresh(&mut cached, oldest, subject, request).await;
            let changed = before != (cached.read_at(), cached.failure.clone());
            (cached, changed)
        };
        cell.get_or_init(|| read).await;
    }

    /// The registry. With none, needs go unchecked, so a young one outlasts a failed read.
    pub fn stations(&self) -> Option<&Registry> {
        let (cached, _) = self.registry.get()?;
        cached
            .last()
            .filter(|_| cached.read_at() >= Some(self.oldest_cache()))
    }

    pub fn direct_loads(&self) -> Option<(&Loads, Time)> {
        self.loads.get()?.0.since(self.oldest_cache())
    }

    pub async fn refresh_history(
        &self,
        board: &BoardId,
        history: &mut BTreeMap<StageKey, Cached<LaneHistory>>,
        stages: &[Stage],
        oldest: Time,
    ) {
        let (suite, rules) = (
            &self.dispatcher.suite,
            self.dispatcher.settings.pass.rules.history,
        );
        if !suite.has_witness() {
            return history.clear();
        }
        for stage in stages {
            history.entry(stage.key.clone()).or_default();
        }
        let (now, mut reads) = (self.now(), Vec::new());
        for (key, cached) in history
            .iter_mut()
            .filter(|(key, _)| stages.iter().any(|stage| stage.key == **key))
        {
            let since = now - Duration::from_hours(24 * u64::from(rules.days));
            let runs = async move {
                Ok(LaneHistory::new(
                    &suite.runs(board, key, since).await?,
                    rules,
                    now,
                ))
            };
            reads.push(self.refresh(cached, oldest, format!("{board} {key}"), runs));
        }
        join_all(reads).await;
    }

    /// Asks the policy about each of `subjects` at `stage`. `card` is only for Accounts' own record.
    pub async fn refresh_policy(
        &self,
        (board, stage, card): (&BoardId, &Stage, Option<&CardId>),
        answers: &mut BTreeMap<PrincipalId, Cached<PolicyAnswer>>,
        subjects: HashSet<PrincipalId>,
        oldest: Time,
    ) {
        for subject in &subjects {
            answers.entry(subject.clone()).or_default();
        }
        let mut reads = Vec::new();
        for (subject, cached) in answers
            .iter_mut()
            .filter(|(subject, _)| subjects.contains(*subject))
        {
            let answer = async move {
                let answer = self
                    .dispatcher
                    .suite
                    .policy(subject, board, stage, card)
                    .await?;
                self.workspace_cache().has_no_policy = answer.policy_version.is_none();
                Ok(answer)
            };
            reads.push(self.refresh(
                cached,
                oldest,
                format!("{board} {} {subject}", stage.key),
                answer,
            ));
        }
        join_all(reads).await;
    }
}
