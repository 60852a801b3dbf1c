//! A board's placement window. It delays every card of the board, so it is open only while we can use it.

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use placement::rules::{CLOCK_ALLOWANCE, DOUBT};
use placement::{Board, CandidateSet, Time};
use store::StoreError;
use store::cache::Loads;
use store::health::{BoardHealth, Closure, Dependency, Failure, Window};
use wire::queue::Work;

use crate::pass_state::BoardRead;
use crate::{Dispatcher, Purpose};

/// A board's admin can change its window, so it is set again this often.
const SET_AGAIN_AFTER: Duration = Duration::from_hours(1);
const GOOD_PROBES_TO_OPEN: u32 = 2;
const BOARDS_IN_FLIGHT: usize = 32;

impl BoardRead {
    /// Whether no card of the board can be held while `failure` lasts.
    fn is_stopped_by(&self, failure: &Failure) -> bool {
        let is_essential = match failure.dependency {
            Dependency::Cards
            | Dependency::Eligibility
            | Dependency::Roster
            | Dependency::Policy
            | Dependency::Holds
            | Dependency::Table => true,
            // Events are still placed, by the last known stages.
            Dependency::Board => self.cache.stages.last().is_none(),
            _ => false,
        };
        is_essential && !failure.is_partial
    }

    /// How many agents the board could choose among, busy ones too. `None` if that is not known.
    fn candidates(&self, set: CandidateSet, loads: Option<&Loads>) -> Option<usize> {
        let rows = self.cache.roster.last()?;
        let rostered = |enabled: bool| {
            let rows = rows.iter().filter(|row| row.enabled || !enabled);
            rows.map(|row| &row.principal_id)
                .collect::<HashSet<_>>()
                .len()
        };
        Some(match set {
            CandidateSet::Roster => rostered(true),
            // Every agent of the workspace is one, but for those whose rows are all switched off.
            CandidateSet::All => loads?
                .len()
                .saturating_sub(rostered(false) - rostered(true)),
        })
    }
}

/// What one pass over a whole board has found out about stepping aside.
struct Findings {
    /// Why the window should be closed now, if it should.
    obstacle: Option<Closure>,
    /// Whether a sweep has read what placing needs, and nothing failed. `None` if that was not tried.
    probe_is_good: Option<bool>,
}

fn step_aside(window: &mut Window, findings: &Findings, now: Time) {
    match (window.closed, findings.obstacle) {
        (Some((closure, _)), Some(obstacle)) if closure == obstacle => window.good_probes = 0,
        (_, Some(obstacle)) => {
            window.closed = Some((obstacle, now));
            window.good_probes = 0;
        }
        (Some(_), None) => match findings.probe_is_good {
            Some(true) => window.good_probes += 1,
            Some(false) => window.good_probes = 0,
            None => {}
        },
        (None, None) => {}
    }
    if window.good_probes >= GOOD_PROBES_TO_OPEN {
        window.closed = None;
        window.good_probes = 0;
    }
}

impl Dispatcher {
    /// The window that `board` has while nothing is in the way.
    pub fn usual_window(&self, board: &Board) -> u32 {
        board
            .window_seconds
            .unwrap_or(self.settings.pass.window_seconds)
    }

    fn findings(
        &self,
        read: &BoardRead,
        health: &BoardHealth,
        loads: Option<&Loads>,
        purpose: Purpose,
    ) -> Findings {
        let settings = &self.settings.pass;
        let stops: Vec<_> = health
            .failures
            .iter()
            .filter(|failure| read.is_stopped_by(failure))
            .collect();
        let two_sweeps = (2 * settings.sweep_every).saturating_sub(CLOCK_ALLOWANCE);
        let candidates = read.candidates(settings.rules.candidates, loads);
        let obstacle = if stops.iter().any(|failure| failure.length() >= two_sweeps) {
            Some(Closure::Failing)
        } else {
            candidates
                .is_some_and(|count| count < 2)
                .then_some(Closure::FewCandidates)
        };
        let was_probed = purpose.is_sweep() && read.monitor.was_tried(&Dependency::Roster);
        let was_few = matches!(read.stored.window.closed, Some((Closure::FewCandidates, _)));
        let is_good = stops.is_empty() && (candidates.is_some() || !was_few);
        Findings {
            obstacle,
            probe_is_good: (was_probed || !stops.is_empty()).then_some(is_good),
        }
    }

    /// Closes or opens the window of a board that was read whole, as its `health` calls for.
    pub(crate) async fn keep_window(
        &self,
        read: &BoardRead,
        health: &BoardHealth,
        loads: Option<&Loads>,
        purpose: Purpose,
    ) -> Window {
        let id = &read.board.board_id;
        let now = self.now();
        let mut window = read.stored.window;
        if read.placing {
            step_aside(
                &mut window,
                &self.findings(read, health, loads, purpose),
                now,
            );
        } else {
            window = Window {
                set: window.set,
                ..Window::default()
            };
        }
        let is_open = read.placing && window.closed.is_none();
        let wanted = if is_open {
            self.usual_window(&read.board)
        } else {
            0
        };

        // While we were down or failing, `release-boards` or a person may have changed the window.
        let had_stops = read
            .stored
            .health
            .failures
            .iter()
            .any(|failure| read.is_stopped_by(failure) || failure.fault.is_outage);
        let has_recovered = had_stops
            && health
                .failures
                .iter()
                .all(|failure| !read.is_stopped_by(failure) && !failure.fault.is_outage);
        let is_afresh =
            read.placing && (has_recovered || purpose == Purpose::Sweep { afresh: true });
        let trusted_from = if read.placing {
            read.board.updated_at.max(now - SET_AGAIN_AFTER)
        } else {
            // A pass that began before the opt-out may still have been opening the window.
            read.board.updated_at + DOUBT
        };
        if !is_afresh
            && window
                .set
                .is_some_and(|(seconds, at)| seconds == wanted && at >= trusted_from)
        {
            return window;
        }
        let was_set_to = window.set.take().map(|(seconds, _)| seconds);
        if !read.monitor.may_try(&Dependency::Window, now) {
            return window;
        }
        let set = match self.suite.set_window(id, wanted).await {
            Err(error) if error.is_gone() && !read.placing => Ok(()),
            set => set,
        };
        if read
            .monitor
            .note(Dependency::Window, set, self.now())
            .is_some()
        {
            window.set = Some((wanted, now));
            if was_set_to.is_some_and(|seconds| seconds != wanted) {
                tracing::info!(board = %id, "loop: {id} has a window of {wanted} s");
            }
        }
        window
    }

    /// Makes an operator's change to `board` felt: sets its window now, and queues a pass over it.
    pub async fn sync_board(&self, board: &Board) -> Result<(), StoreError> {
        let board_id = board.board_id.clone();
        let asked_at = self.now();
        let placing = board.is_placing(self.store.pause().await?.as_ref(), asked_at);
        let seconds = if placing { self.usual_window(board) } else { 0 };
        if let Err(error) = self.suite.set_window(&board_id, seconds).await {
            tracing::warn!(board = %board_id, "loop: {board_id} window not set, so the next pass sets it: {error}");
        }
        self.queue
            .send(Work::Board { board_id, asked_at }.into(), Duration::ZERO)
            .await
    }

    /// Closes the window of every board that is opted in, so that no card waits for a dispatcher that has stopped.
    pub async fn close_windows(&self) -> Result<(), StoreError> {
        let mut closing = Vec::new();
        for board in self
            .store
            .boards()
            .await?
            .into_iter()
            .filter(|board| board.enabled)
        {
            closing.push(async move {
                let id = &board.board_id;
                if let Err(error) = self.suite.set_window(id, 0).await {
                    tracing::warn!(board = %id, "loop: {id} keeps its window, so run `superdispatch release-boards`: {error}");
                }
                // Any other dispatcher on this table then opens it again at its next sweep.
                self.store.forget_window(id).await
            });
        }
        let saved: Vec<_> = stream::iter(closing)
            .buffer_unordered(BOARDS_IN_FLIGHT)
            .collect()
            .await;
        saved.into_iter().collect()
    }
}
