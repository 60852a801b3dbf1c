//! How a pass reads the suite: with a bound on requests in flight, through caches, and with back-off.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use placement::rules::seconds;
use placement::{Listed, Time};
use store::notes::{Cached, Failure, Loads, Registry};
use suite::{Product, SuiteError};
use tokio::sync::{OnceCell, Semaphore};

use crate::Dispatcher;
use crate::pass::Mode;

/// One pass has at most this many reads of the suite in flight.
const READS_IN_FLIGHT: usize = 64;
const LONGEST_BACK_OFF: Duration = Duration::from_mins(1);

/// Runs `work`, at most `at_once` at a time, and gives the results as they came.
pub(crate) fn bounded<'a, T: Send + 'a>(
    work: Vec<impl Future<Output = T> + Send + 'a>,
    at_once: usize,
) -> BoxFuture<'a, Vec<T>> {
    Box::pin(stream::iter(work).buffer_unordered(at_once).collect())
}

/// What any board's read may learn about the whole workspace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct WorkspaceCache {
    pub has_no_policy: bool,
    pub hub_rests_until: Time,
}

/// A cache of the whole workspace, and whether this pass has changed it.
pub(crate) type Once<T> = OnceCell<(Cached<T>, bool)>;

/// Reads the suite for one pass.
pub(crate) struct Fetcher<'a> {
    pub dispatcher: &'a Dispatcher,
    pub mode: Mode,
    pub started_at: Time,
    pub registry: Once<Registry>,
    pub loads: Once<Loads>,
    /// As the table had it, once that is known.
    pub stored: Option<WorkspaceCache>,
    workspace_cache: Mutex<WorkspaceCache>,
    workspaces: Mutex<Vec<Arc<[Listed]>>>,
    slots: Semaphore,
}

impl<'a> Fetcher<'a> {
    pub fn new(dispatcher: &'a Dispatcher, mode: Mode) -> Self {
        Self {
            dispatcher,
            mode,
            started_at: dispatcher.effects.clock.now(),
            registry: Once::new(),
            loads: Once::new(),
            stored: None,
            workspace_cache: Mutex::default(),
            workspaces: Mutex::default(),
            slots: Semaphore::new(READS_IN_FLIGHT),
        }
    }

    pub fn now(&self) -> Time {
        self.dispatcher.effects.clock.now()
    }

    pub fn workspace_cache(&self) -> MutexGuard<'_, WorkspaceCache> {
        self.workspace_cache
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The different lists of the workspace that its pools have.
    pub fn workspaces(&self) -> MutexGuard<'_, Vec<Arc<[Listed]>>> {
        self.workspaces
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Stages, rosters, the registry, loads and policy answers are not used once older than two sweeps.
    pub fn oldest_cache(&self) -> Time {
        self.started_at - 2 * self.dispatcher.settings.pass.sweep_every
    }

    /// Makes `request`, and gives the time just before it was sent.
    pub async fn ask<T>(
        &self,
        request: impl Future<Output = Result<T, SuiteError>>,
    ) -> (Result<T, SuiteError>, Time) {
        let _slot = self.slots.acquire().await;
        let sent_at = self.now();
        let answer = Box::pin(request).await;
        if answer.as_ref().is_err_and(|error| !error.is_gone()) {
            self.dispatcher.metrics.count("UpstreamErrors");
        }
        (answer, sent_at)
    }

    /// Whether a read that has been failing is still to be left alone.
    pub fn is_backing_off<T>(&self, cached: &Cached<T>) -> bool {
        cached
            .failure
            .as_ref()
            .is_some_and(|failure| self.now() < failure.retry_at)
    }

    /// Makes `request` unless `cached` has an answer from `oldest` or later, or is backing off.
    pub async fn refresh<T>(
        &self,
        cached: &mut Cached<T>,
        oldest: Time,
        subject: impl Display,
        request: impl Future<Output = Result<T, SuiteError>>,
    ) {
        if cached.since(oldest).is_some() || self.is_backing_off(cached) {
            return;
        }
        match self.ask(request).await {
            (Ok(value), at) => {
                *cached = Cached {
                    read: Some((value, at)),
                    failure: None,
                }
            }
            (Err(error), _) => self.note_failure(cached, subject, &error),
        }
    }

    /// A failure is logged when it starts or its cause changes, and is retried after 1, 2, 4… seconds.
    pub fn note_failure<T>(
        &self,
        cached: &mut Cached<T>,
        subject: impl Display,
        error: &SuiteError,
    ) {
        let (now, cause, earlier) = (self.now(), error.to_string(), cached.failure.as_ref());
        if earlier.is_none_or(|earlier| earlier.cause != cause) {
            tracing::warn!(%subject, "loop: {subject} unread: {cause}");
        }
        if let Some(rest) = error
            .retry_after()
            .filter(|_| error.service == Product::AgentPod)
        {
            // A rate limit says nothing against what is cached.
            self.workspace_cache().hub_rests_until = now + rest;
            return;
        }
        let (since, count) = earlier.map_or((now, 0), |earlier| (earlier.since, earlier.count));
        let wait = seconds(2_u32.saturating_pow(count))
            .min(LONGEST_BACK_OFF)
            .max(error.retry_after().unwrap_or_default());
        cached.failure = Some(Failure {
            cause,
            since,
            count: count.saturating_add(1),
            retry_at: now + wait,
        });
    }

    /// Whether AgentPod has asked to be left alone.
    pub fn hub_is_resting(&self) -> bool {
        self.now() < self.workspace_cache().hub_rests_until
    }
}
