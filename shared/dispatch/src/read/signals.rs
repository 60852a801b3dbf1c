//! The signals beside eligibility: roster, load, registry, stage history and policy.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures::future::join_all;
use placement::{
    BoardId, CandidateSet, CardId, LaneHistory, PolicyAnswer, PrincipalId, RosterRow, Stage,
    StageKey, Time,
};
use store::cache::{Cached, Loads, Registry};
use store::health::{Dependency, Fault};
use suite::{Product, SuiteError};

use super::reader::{Reader, SharedRead};
use super::sources::Asked;
use crate::budget::Priority;
use crate::monitor::{Monitor, suite_fault};

/// Stage history is not used once it is older.
pub(super) const HISTORY_MAX_AGE: Duration = Duration::from_mins(5);
/// Guarantee 5: a card that waits for a roster longer than this has been let down.
const ROSTER_OWED_WITHIN: Duration = Duration::from_mins(2);

/// How fresh an answer must be, and how pressing it is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub oldest: Time,
    pub priority: Priority,
}

fn over_budget() -> Fault {
    Fault::new(
        "more boards need their rosters than AgentPod's 600 requests a minute allow",
        "Opt fewer boards in, or give the boards whose cards wait more agents.",
    )
}

impl Reader<'_> {
    /// The fault, if AgentPod has asked to be left alone.
    fn hub_rest(&self) -> Option<Fault> {
        let until = self.workspace().hub_rests_until;
        (self.now() < until).then(|| Fault {
            rest_until: Some(until),
            ..Fault::new(
                "AgentPod has asked us to wait before the next request",
                "If this lasts, see what else is calling AgentPod, and its logs.",
            )
        })
    }

    /// A `Retry-After` from AgentPod holds for all its calls, from every function.
    fn hub_fault(&self, error: &SuiteError) -> Fault {
        let fault = suite_fault(error, self.now());
        if error.service == Product::AgentPod
            && let Some(until) = fault.rest_until
        {
            self.workspace().hub_rests_until = until;
        }
        fault
    }

    pub(super) async fn refresh_roster(
        &self,
        board: &BoardId,
        monitor: &Monitor,
        roster: &mut Cached<Vec<RosterRow>>,
        need: Need,
    ) {
        let is_fresh =
            roster.since(need.oldest).is_some() && !monitor.is_failing(&Dependency::Roster);
        if is_fresh || !monitor.may_try(&Dependency::Roster, self.now()) {
            return;
        }
        let fault = match self.hub_rest() {
            Some(fault) => fault,
            None => match self.sources.roster(board, need.priority).await {
                Some((Ok(rows), at)) => {
                    roster.read = Some((rows, at));
                    monitor.worked(Dependency::Roster);
                    return monitor.worked(Dependency::HubBudget);
                }
                Some((Err(error), _)) => self.hub_fault(&error),
                None => return self.note_refusal(monitor, roster, need.priority),
            },
        };
        // A rate limit says nothing against a roster that is still good, or that nobody is waiting for.
        let can_do_without =
            roster.since(self.oldest_cache()).is_some() || need.priority == Priority::Background;
        if fault.rest_until.is_none() || !can_do_without {
            monitor.failed(Dependency::Roster, fault);
        }
    }

    /// Sweeps take turns at a tight budget, which is a failure only once a board's turn comes too late.
    fn note_refusal(&self, monitor: &Monitor, roster: &Cached<Vec<RosterRow>>, priority: Priority) {
        let oldest = match priority {
            Priority::Background => return,
            Priority::Due | Priority::Reader => self.oldest_cache(),
            Priority::Overdue | Priority::Sweep => self.started_at - ROSTER_OWED_WITHIN,
        };
        if roster.since(oldest).is_none() {
            monitor.failed(Dependency::HubBudget, over_budget());
        }
    }

    /// Reads the registry if one of `stages` has needs, and the loads if agents off the roster count.
    pub(super) async fn refresh_workspace(&self, monitor: &Monitor, stages: &[Stage], need: Need) {
        let rules = &self.sources.settings().rules;
        let note = |dependency, result: &Option<Result<(), Fault>>| match result {
            Some(Ok(())) => monitor.worked(dependency),
            Some(Err(fault)) => drop(monitor.failed(dependency, fault.clone())),
            None => {}
        };
        let registry = async {
            if rules.station_filters && stages.iter().any(|stage| !stage.needs.is_empty()) {
                let read = self
                    .registry
                    .get_or_init(|| self.read_registry(monitor, need))
                    .await;
                note(Dependency::Registry, &read.result);
            }
        };
        let loads = async {
            if rules.candidates == CandidateSet::All {
                let read = self
                    .loads
                    .get_or_init(|| self.read_loads(monitor, need))
                    .await;
                note(Dependency::Loads, &read.result);
            }
        };
        futures::join!(registry, loads);
    }

    async fn read_registry(&self, monitor: &Monitor, need: Need) -> SharedRead<Registry> {
        let cached = self.sources.cached_registry().await;
        if cached.since(need.oldest).is_some()
            || !monitor.may_try(&Dependency::Registry, self.now())
        {
            return SharedRead {
                cached,
                result: None,
            };
        }
        // Without a registry the stages' needs go unchecked, so one that has run out is read before any roster.
        let has_run_out = cached.since(self.oldest_cache()).is_none();
        let priority = if has_run_out && !self.purpose.is_for_a_person() {
            Priority::Due
        } else {
            need.priority
        };
        let fault = match self.hub_rest() {
            Some(fault) => fault,
            None => match self.sources.registry(priority).await {
                Some(asked) => return self.take_in(cached, asked),
                None => over_budget(),
            },
        };
        SharedRead {
            cached,
            result: has_run_out.then_some(Err(fault)),
        }
    }

    async fn read_loads(&self, monitor: &Monitor, need: Need) -> SharedRead<Loads> {
        let cached = self.sources.cached_loads().await;
        let is_fresh =
            cached.since(need.oldest).is_some() && !monitor.is_failing(&Dependency::Loads);
        if is_fresh || !monitor.may_try(&Dependency::Loads, self.now()) {
            return SharedRead {
                cached,
                result: None,
            };
        }
        self.take_in(cached, self.sources.loads().await)
    }

    fn take_in<T>(&self, mut cached: Cached<T>, (answer, at): Asked<T>) -> SharedRead<T> {
        let result = match answer {
            Ok(value) => {
                cached.read = Some((value, at));
                Ok(())
            }
            Err(error) => Err(self.hub_fault(&error)),
        };
        SharedRead {
            cached,
            result: Some(result),
        }
    }

    /// The registry. With none, needs go unchecked, so a young one outlasts a failed read.
    pub(super) fn stations(&self) -> Option<&Registry> {
        Some(self.registry.get()?.cached.since(self.oldest_cache())?.0)
    }

    pub(super) fn direct_loads(&self, monitor: &Monitor) -> Option<(&Loads, Time)> {
        if monitor.is_failing(&Dependency::Loads) {
            return None;
        }
        self.loads.get()?.cached.since(self.oldest_cache())
    }

    pub(super) async fn refresh_history(
        &self,
        board: &BoardId,
        monitor: &Monitor,
        history: &mut BTreeMap<StageKey, Cached<LaneHistory>>,
        stages: &[Stage],
        oldest: Time,
    ) {
        if !self.sources.has_witness() {
            return history.clear();
        }
        for stage in stages {
            history.entry(stage.key.clone()).or_default();
        }
        let rules = self.sources.settings().rules.history;
        let now = self.now();
        let since = now - Duration::from_hours(24 * u64::from(rules.days));
        let mut reads = Vec::new();
        for (key, cached) in history {
            if stages.iter().any(|stage| stage.key == *key) {
                let summed = async move {
                    let (runs, at) = self.sources.past_runs(board, key, since).await;
                    (runs.map(|runs| LaneHistory::new(&runs, rules, now)), at)
                };
                reads.push(self.refresh(
                    monitor,
                    Dependency::History(key.clone()),
                    cached,
                    oldest,
                    summed,
                ));
            }
        }
        join_all(reads).await;
    }

    /// Asks the policy about each of `subjects` at `stage`. `card` is only for Accounts' own record.
    pub(super) async fn refresh_policy(
        &self,
        (board, stage, card): (&BoardId, &Stage, Option<&CardId>),
        monitor: &Monitor,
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
                let (answer, at) = self.sources.policy(subject, board, stage, card).await;
                match &answer {
                    Ok(answer) => self.workspace().has_no_policy = answer.policy_version.is_none(),
                    // With no policy, an agent that cannot be asked about passes.
                    Err(_) if self.workspace().has_no_policy => {}
                    Err(error) => {
                        drop(monitor.failed(Dependency::Policy, suite_fault(error, self.now())))
                    }
                }
                (answer, at)
            };
            let dependency = Dependency::PolicyFor(stage.key.clone(), subject.clone());
            reads.push(self.refresh(monitor, dependency, cached, oldest, answer));
        }
        join_all(reads).await;
        if subjects
            .iter()
            .any(|subject| answers[subject].since(self.oldest_cache()).is_some())
        {
            monitor.worked(Dependency::Policy);
        }
    }
}
