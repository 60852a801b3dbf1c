//! The one list of problems: whatever stops or harms placing, and that a person may have to mend.
//!
//! It is made afresh from what passes have stored, so a problem ends by itself when its cause does.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use placement::rules::CLOCK_ALLOWANCE;
use placement::{Board, BoardId, Stop, Time};
use store::cache::BoardMemory;
use store::health::{Closure, Dependency, Failure};
use store::reversals::ReversedCredits;
use store::{LastSweep, StoreError};
use wire::problems::{Problem, ProblemKind};

use crate::Dispatcher;
use crate::monitor::LONGEST_REST;
use crate::records::benched_problems;

/// An idle board's last sweep is stored only every five minutes.
const BOARD_UNSWEPT_AFTER: Duration = Duration::from_mins(6);

/// How the dispatcher is doing, from the table alone.
#[derive(Clone, Debug)]
pub struct Overview {
    pub now: Time,
    /// Every board that is or was opted in.
    pub boards: BTreeMap<BoardId, (Board, BoardMemory)>,
    /// The pause of the whole workspace, which may have run out.
    pub pause: Option<Stop>,
    pub last_sweep: Option<LastSweep>,
    /// The oldest first.
    pub problems: Vec<Problem>,
}

impl Dispatcher {
    pub async fn overview(&self) -> Result<Overview, StoreError> {
        let store = &self.store;
        let opening = async {
            let ids = store
                .boards()
                .await?
                .into_iter()
                .map(|board| board.board_id)
                .collect_vec();
            store.opening(&ids, &[]).await
        };
        let (opening, last_sweep, last_event, refused, drains, reversed) = futures::try_join!(
            opening,
            store.last_sweep(),
            store.last_event(),
            store.refused_delivery(),
            store.drains(),
            store.reversed_credits()
        )?;
        let now = self.now();
        let is_placing = |board: &Board| board.is_placing(opening.pause.as_ref(), now);
        let placing = opening
            .boards
            .values()
            .filter(|(board, _)| is_placing(board))
            .collect_vec();

        let two_sweeps = 2 * self.settings.pass.sweep_every;
        let stopped = sweeps_stopped(last_sweep.as_ref(), &placing, two_sweeps, now);
        let mut problems = Vec::new();
        for (board, memory) in opening.boards.values() {
            // A board that is not placing can still have a window that will not close.
            let matters =
                |failure: &&Failure| is_placing(board) || failure.dependency == Dependency::Window;
            problems.extend(
                memory
                    .health
                    .failures
                    .iter()
                    .filter(matters)
                    .filter_map(|failure| of_failure(board, failure)),
            );
        }
        for (board, memory) in &placing {
            problems.extend(no_candidates(board, memory));
            let candidates = self.settings.pass.rules.candidates;
            problems.extend(benched_problems(
                board,
                &memory.cache,
                candidates,
                &drains,
                now,
            ));
            if stopped.is_none() {
                problems.extend(unswept(
                    board,
                    memory,
                    opening.pause.as_ref(),
                    two_sweeps,
                    now,
                ));
            }
        }
        problems.extend(stopped);
        problems.extend(self.missing_events(&placing, last_event, refused, now));
        problems.extend(hub_resting(opening.workspace.hub_rests_until, now));
        problems.extend(credits_reversed(reversed, now));
        problems.sort_by_key(|problem| problem.since);
        let problems = problems
            .into_iter()
            .unique_by(|it| {
                (
                    it.kind,
                    it.board_id.clone(),
                    it.agent_id.clone(),
                    it.cause.clone(),
                )
            })
            .collect();
        Ok(Overview {
            now,
            boards: opening.boards,
            pause: opening.pause,
            last_sweep,
            problems,
        })
    }
}

fn of_failure(board: &Board, failure: &Failure) -> Option<Problem> {
    let kind = match failure.dependency {
        Dependency::Board | Dependency::CardRows => ProblemKind::BoardUnreadable,
        Dependency::Cards | Dependency::Attempts => ProblemKind::CardsUnreadable,
        Dependency::Eligibility => ProblemKind::EligibilityUnreadable,
        Dependency::Roster => ProblemKind::RosterUnreadable,
        Dependency::HubBudget => ProblemKind::OverBudget,
        Dependency::Registry => ProblemKind::RegistryUnreadable,
        Dependency::Loads => ProblemKind::LoadUnreadable,
        Dependency::History(_) => ProblemKind::HistoryUnreadable,
        Dependency::PolicyFor(..) => ProblemKind::PolicyUnreadable,
        // The agents that it failed for are listed.
        Dependency::Policy => return None,
        Dependency::Records | Dependency::Runs => ProblemKind::RecordsFailing,
        Dependency::Holds => ProblemKind::HoldsFailing,
        Dependency::Window => ProblemKind::WindowNotSet,
        Dependency::Table => ProblemKind::TableFailing,
        Dependency::Queue => ProblemKind::QueueFailing,
        Dependency::SoleDispatcher => ProblemKind::SecondDispatcher,
    };
    let is_of_workspace = matches!(
        kind,
        ProblemKind::OverBudget | ProblemKind::RegistryUnreadable | ProblemKind::LoadUnreadable
    );
    let cause = &failure.fault.cause;
    let cause = match failure.dependency {
        Dependency::Records => format!(
            "the board's records cannot be read or kept, so cards may be placed without regard to results: {cause}"
        ),
        Dependency::Runs => format!(
            "new runs are not counted, and a retry may go to the agent that failed: {cause}"
        ),
        _ => cause.clone(),
    };
    Some(Problem {
        board_id: (!is_of_workspace).then(|| board.board_id.clone()),
        ..Problem::new(kind, failure.since, cause, &failure.fault.cure)
    })
}

/// A sweep records its end in the table, so this also shows a table that takes no writes.
fn sweeps_stopped(
    last: Option<&LastSweep>,
    placing: &[&(Board, BoardMemory)],
    two_sweeps: Duration,
    now: Time,
) -> Option<Problem> {
    let first_opt_in = placing.iter().map(|(board, _)| board.created_at).min()?;
    let since = last.map_or(first_opt_in, LastSweep::ended_at);
    (now.since(since) > two_sweeps + CLOCK_ALLOWANCE).then(|| {
        Problem::new(
            ProblemKind::SweepsStopped,
            since,
            "sweeps are not finishing, or cannot write to the table",
            "Run `superdispatch doctor`, which tries a write. If that passes, see that the sweep's schedule is enabled, and read its log.",
        )
    })
}

/// A large sweep runs in parts, and one of them may fail while the sweep goes on.
fn unswept(
    board: &Board,
    memory: &BoardMemory,
    all_paused: Option<&Stop>,
    two_sweeps: Duration,
    now: Time,
) -> Option<Problem> {
    let swept_at = memory.cache.swept_at.or(memory.cache.stages.read_at());
    // No sweep reads a board while it is paused.
    let pauses_ended = board
        .paused
        .iter()
        .chain(all_paused)
        .filter_map(|pause| pause.until);
    let since = pauses_ended
        .chain(swept_at)
        .fold(board.updated_at, Time::max);
    let is_explained = !memory.health.failures.is_empty();
    (now.since(since) > BOARD_UNSWEPT_AFTER + two_sweeps && !is_explained).then(|| Problem {
        board_id: Some(board.board_id.clone()),
        ..Problem::new(
            ProblemKind::SweepsStopped,
            since,
            "sweeps do not reach this board",
            "Read the sweep's log: its part of the sweep is failing, or running out of time.",
        )
    })
}

fn no_candidates(board: &Board, memory: &BoardMemory) -> Option<Problem> {
    let (Closure::FewCandidates, since) = memory.window.closed? else {
        return None;
    };
    let has_nobody = memory.cache.roster.last()?.iter().all(|row| !row.enabled)
        && memory.cache.members.is_empty();
    has_nobody.then(|| Problem {
        board_id: Some(board.board_id.clone()),
        ..Problem::new(
            ProblemKind::NoCandidates,
            since,
            "the board's roster has no enabled agent",
            "Add agents to the board's roster in AgentPod, or opt the board out.",
        )
    })
}

fn hub_resting(until: Time, now: Time) -> Option<Problem> {
    (now < until && until <= now + LONGEST_REST + CLOCK_ALLOWANCE).then(|| {
        Problem::new(
            ProblemKind::RateLimited,
            until - LONGEST_REST,
            "AgentPod has asked us to wait, so no roster is read for up to a minute",
            "If this lasts, see what else is calling AgentPod, and its logs.",
        )
    })
}

fn credits_reversed(note: Option<ReversedCredits>, now: Time) -> Option<Problem> {
    let note = note.filter(|note| now < note.until)?;
    Some(Problem::new(
        ProblemKind::CreditReversed,
        note.since,
        format!(
            "the chain dropped transfers that had been credited for paid tasks: {} in the last day",
            note.count
        ),
        "`superdispatch ledger` shows each reversal. Tell the pipeline's owner, and consider raising SUPERDISPATCH_TASKS_CONFIRMATIONS.",
    ))
}
