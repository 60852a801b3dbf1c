//! What all the reads of one pass share: their sources, and what has been learnt of the whole workspace.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use placement::rules::CLOCK_ALLOWANCE;
use placement::{Listed, Time};
use store::cache::{Cached, Loads, Registry, WorkspaceCache};
use store::health::{Dependency, Fault};
use tokio::sync::OnceCell;

use super::sources::{Asked, Sources};
use crate::monitor::{LONGEST_REST, Monitor};
use crate::{Dispatcher, Purpose};

/// A cache of the whole workspace, which a pass reads once at most.
#[derive(Debug)]
pub(crate) struct SharedRead<T> {
    pub cached: Cached<T>,
    /// How the read went, if the cache was too old and one was made.
    pub result: Option<Result<(), Fault>>,
}

impl<T> SharedRead<T> {
    /// The cache, if this pass has refreshed it.
    pub fn refreshed(&self) -> Option<&Cached<T>> {
        matches!(self.result, Some(Ok(()))).then_some(&self.cached)
    }
}

pub(crate) struct Reader<'a> {
    pub(super) sources: Sources<'a>,
    pub purpose: Purpose,
    pub started_at: Time,
    pub registry: OnceCell<SharedRead<Registry>>,
    pub loads: OnceCell<SharedRead<Loads>>,
    /// What the table had of the workspace when the pass began.
    pub stored_workspace: OnceLock<WorkspaceCache>,
    workspace: Mutex<WorkspaceCache>,
    /// The different lists of the workspace's agents that the pass's pools have.
    agent_lists: Mutex<HashSet<Arc<[Listed]>>>,
}

impl<'a> Reader<'a> {
    pub fn new(dispatcher: &'a Dispatcher, purpose: Purpose) -> Self {
        Self {
            sources: Sources::new(dispatcher),
            purpose,
            started_at: dispatcher.now(),
            registry: OnceCell::new(),
            loads: OnceCell::new(),
            stored_workspace: OnceLock::new(),
            workspace: Mutex::default(),
            agent_lists: Mutex::default(),
        }
    }

    pub(super) fn now(&self) -> Time {
        self.sources.now()
    }

    pub fn workspace(&self) -> MutexGuard<'_, WorkspaceCache> {
        self.workspace
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts from what the table has, unless an earlier round already has.
    pub(super) fn learn_workspace(&self, stored: WorkspaceCache) {
        if self.stored_workspace.set(stored).is_ok() {
            let mut workspace = self.workspace();
            *workspace = stored;
            // Release 0.1.0 stored a `Retry-After` of any length.
            if stored.hub_rests_until > self.now() + LONGEST_REST + CLOCK_ALLOWANCE {
                workspace.hub_rests_until = Time::default();
            }
        }
    }

    pub(super) fn agent_lists(&self) -> MutexGuard<'_, HashSet<Arc<[Listed]>>> {
        self.agent_lists
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Stages, rosters, the registry, loads and policy answers are read again once older than two sweeps.
    pub(super) fn oldest_cache(&self) -> Time {
        self.started_at - 2 * self.sources.settings().sweep_every
    }

    /// Makes `request`, unless `cached` has an answer from `oldest` or later, or `dependency` is being left alone.
    pub(super) async fn refresh<T>(
        &self,
        monitor: &Monitor,
        dependency: Dependency,
        cached: &mut Cached<T>,
        oldest: Time,
        request: impl Future<Output = Asked<T>>,
    ) {
        if cached.since(oldest).is_some() || !monitor.may_try(&dependency, self.now()) {
            return;
        }
        let (answer, at) = request.await;
        cached.read = monitor
            .note(dependency, answer, self.now())
            .map(|value| (value, at));
    }
}
