//! Tallies how each dependency of a board fares in one pass, and turns that into the board's health.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use placement::{BoardId, Time, seconds};
use store::StoreError;
use store::health::{BoardHealth, Dependency, Failure, Fault};
use suite::{Product, SuiteError};

use crate::{PassOutcome, Purpose};

/// However long a failure has lasted, and whatever a `Retry-After` says, we rest no longer than this. It leaves time
/// for a late message, so that the next try comes within a minute.
pub(crate) const LONGEST_REST: Duration = seconds(55);

pub(crate) fn suite_fault(error: &SuiteError, now: Time) -> Fault {
    let is_down = matches!(error.status, 0 | 429 | 500..);
    Fault {
        is_outage: error.service == Product::SuperPipeline && is_down,
        rest_until: error.retry_after().map(|rest| now + rest.min(LONGEST_REST)),
        ..Fault::new(error, error.cure())
    }
}

pub(crate) fn table_fault(error: &StoreError) -> Fault {
    Fault::new(
        error,
        "Run `superdispatch doctor`, and look for throttling of the table.",
    )
}

#[derive(Debug, Default)]
struct Tally {
    has_worked: bool,
    fault: Option<Fault>,
}

#[derive(Debug)]
pub(crate) struct Monitor {
    /// The board's health when the pass began.
    before: BoardHealth,
    purpose: Purpose,
    tallies: Mutex<BTreeMap<Dependency, Tally>>,
}

/// Messages leave a failing dependency alone for 1, 2, 4… seconds.
fn retry_at(failure: &Failure) -> Time {
    let wait = seconds(2_u32.saturating_pow(failure.count.saturating_sub(1)));
    failure.last_at + wait.min(LONGEST_REST)
}

/// The calls that an agent's poll fails along with. Others can fail for reasons of their own.
fn shows_outage(failure: &Failure) -> bool {
    failure.fault.is_outage
        && matches!(
            failure.dependency,
            Dependency::Board | Dependency::Cards | Dependency::Holds
        )
}

impl Monitor {
    pub fn new(before: BoardHealth, purpose: Purpose) -> Self {
        Self {
            before,
            purpose,
            tallies: Mutex::default(),
        }
    }

    fn tallies(&self) -> MutexGuard<'_, BTreeMap<Dependency, Tally>> {
        self.tallies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn worked(&self, dependency: Dependency) {
        self.tallies().entry(dependency).or_default().has_worked = true;
    }

    /// Notes the fault, and gives the outcome of whatever needed the dependency.
    pub fn failed(&self, dependency: Dependency, fault: Fault) -> PassOutcome {
        self.tallies().entry(dependency.clone()).or_default().fault = Some(fault);
        self.outcome(dependency)
    }

    /// Notes how a call went, and gives its answer.
    pub fn note<T>(
        &self,
        dependency: Dependency,
        answer: Result<T, SuiteError>,
        now: Time,
    ) -> Option<T> {
        match &answer {
            Ok(_) => self.worked(dependency),
            Err(error) => drop(self.failed(dependency, suite_fault(error, now))),
        }
        answer.ok()
    }

    /// The outcome of something that could not be done for want of `dependency`.
    pub fn outcome(&self, dependency: Dependency) -> PassOutcome {
        let earlier = self.before.failure(&dependency);
        let met_now = self
            .tallies()
            .get(&dependency)
            .and_then(|tally| tally.fault.clone());
        let fault = met_now.or_else(|| Some(earlier?.fault.clone()));
        PassOutcome::Failed {
            rest_until: fault.as_ref().and_then(|fault| fault.rest_until),
            cause: fault.map_or_else(
                || "it was not read in this pass".to_owned(),
                |fault| fault.cause,
            ),
            is_new: earlier.is_none(),
            dependency,
        }
    }

    pub fn was_tried(&self, dependency: &Dependency) -> bool {
        self.tallies().contains_key(dependency)
    }

    pub fn was_failing(&self, dependency: &Dependency) -> bool {
        self.before.failure(dependency).is_some()
    }

    /// Whether its last uses all failed, in this pass or else before it.
    pub fn is_failing(&self, dependency: &Dependency) -> bool {
        match self.tallies().get(dependency) {
            Some(tally) => !tally.has_worked,
            None => self
                .before
                .failure(dependency)
                .is_some_and(|failure| !failure.is_partial),
        }
    }

    /// A pass does not repeat what has just failed. A sweep does not back off, since it is the probe that ends a failure.
    pub fn may_try(&self, dependency: &Dependency, now: Time) -> bool {
        if !self.is_failing(dependency) {
            return true;
        }
        let Some(failure) = self.before.failure(dependency) else {
            return false;
        };
        let may_retry = match failure.fault.rest_until {
            Some(until) => until <= now,
            None => self.purpose.is_sweep() || retry_at(failure) <= now,
        };
        may_retry && !self.was_tried(dependency)
    }

    /// An outage that no pass has yet seen end may have lasted until `now`.
    pub fn last_outage(&self, now: Time) -> Option<Time> {
        if self.before.failures.iter().any(shows_outage) {
            Some(now)
        } else {
            self.before.last_outage
        }
    }

    /// The board's health after this pass. A failure that no pass has met since `forget_before` is over.
    pub fn health(&self, forget_before: Time, now: Time) -> BoardHealth {
        let tallies = self.tallies();
        let is_recent = |failure: &Failure| {
            failure
                .fault
                .rest_until
                .unwrap_or_default()
                .max(failure.last_at)
                >= forget_before
        };
        let (mut failures, ended): (Vec<_>, Vec<_>) =
            self.before.failures.iter().cloned().partition(|failure| {
                !tallies.contains_key(&failure.dependency) && is_recent(failure)
            });
        let untried = failures.len();
        for (dependency, tally) in tallies.iter() {
            let Some(fault) = tally.fault.clone() else {
                continue;
            };
            let earlier = self.before.failure(dependency);
            failures.push(Failure {
                dependency: dependency.clone(),
                fault,
                is_partial: tally.has_worked,
                since: earlier.map_or(now, |earlier| earlier.since),
                last_at: now,
                count: earlier.map_or(1, |earlier| earlier.count.saturating_add(1)),
            });
        }
        let met_outage = ended.iter().chain(&failures[untried..]).any(shows_outage);
        let last_outage = if met_outage {
            Some(now)
        } else {
            self.before.last_outage
        };
        BoardHealth {
            failures,
            last_outage,
        }
    }

    /// Logs each failure when it starts, when its cause changes, and when it ends.
    pub fn log_changes(&self, board: &BoardId, health: &BoardHealth) {
        let is_in = |health: &BoardHealth, cause: &str| {
            health.failures.iter().any(|it| it.fault.cause == cause)
        };
        let causes = |health: &BoardHealth| {
            let causes = health
                .failures
                .iter()
                .map(|failure| failure.fault.cause.clone());
            causes.collect::<std::collections::BTreeSet<_>>()
        };
        for cause in causes(health)
            .iter()
            .filter(|cause| !is_in(&self.before, cause))
        {
            tracing::warn!(%board, "loop: {board} is failing: {cause}");
        }
        if health.failures.is_empty() && !self.before.failures.is_empty() {
            tracing::info!(%board, "loop: {board} has recovered");
        }
    }
}
