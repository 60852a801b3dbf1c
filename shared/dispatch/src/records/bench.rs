//! Tells people of the agents that are benched, for as long as that needs their attention.

use std::time::Duration;

use placement::{AgentId, Board, CandidateSet, CardRef, Stop, Time};
use store::cache::{Benched, BoardCache};
use wire::problems::{Problem, ProblemKind};

use crate::Dispatcher;
use crate::pass_state::BoardRead;

/// An agent that has not run for this long harms nobody, and its next trial will tell whether it still fails.
const NO_NEWS_AFTER: Duration = Duration::from_hours(7 * 24);

/// Copies who is benched from the records to the board's cache, from which the list of problems is made.
pub(super) async fn note_benched(dispatcher: &Dispatcher, read: &mut BoardRead) {
    let Some(counts) = &read.counts else { return };
    let now = dispatcher.now();
    let known = std::mem::take(&mut read.cache.benched);
    let mut has_news = false;
    for (stage, agent, record) in counts.stored.records.benched() {
        let Some(since) = record.benched_since else {
            continue;
        };
        if now.since(record.last_run_at().unwrap_or_default()) > NO_NEWS_AFTER {
            continue;
        }
        let earlier = known.iter().find(|it| it.agent == *agent);
        has_news |= earlier.is_none_or(|earlier| !earlier.is_identified);
        read.cache.benched.push(Benched {
            agent: agent.clone(),
            principal: earlier.and_then(|earlier| earlier.principal.clone()),
            is_identified: earlier.is_some_and(|earlier| earlier.is_identified),
            stage: stage.clone(),
            since,
            failures: record.failures_in_a_row().len(),
        });
    }
    if has_news {
        identify(dispatcher, read).await;
    }
}

/// A roster names agents by their principals, which only eligibility gives. Any card's will do.
async fn identify(dispatcher: &Dispatcher, read: &mut BoardRead) {
    let Some(card) = &read.sample_card else {
        return;
    };
    let card = CardRef::new(&read.board.board_id, card);
    let Ok(eligibility) = Box::pin(dispatcher.suite.eligibility(&card)).await else {
        return;
    };
    for benched in &mut read.cache.benched {
        let listed = eligibility
            .agents
            .iter()
            .find(|it| it.agent_id == benched.agent);
        benched.principal = listed.and_then(|listed| listed.principal_id.clone());
        benched.is_identified = true;
    }
}

/// Whether the agent can still get or pull the board's cards, as far as the cache knows.
fn is_on_board(benched: &Benched, cache: &BoardCache, candidates: CandidateSet) -> bool {
    let Some(roster) = cache.roster.last().filter(|_| benched.is_identified) else {
        return true;
    };
    let mut rows = (roster.iter())
        .filter(|row| Some(&row.principal_id) == benched.principal.as_ref())
        .peekable();
    if rows.peek().is_some() {
        rows.any(|row| row.enabled)
    } else {
        candidates == CandidateSet::All && cache.members.contains(&benched.agent)
    }
}

/// Whether the board's roster must be watched, to see a benched agent leave it.
pub(crate) fn has_benched_agent(cache: &BoardCache, candidates: CandidateSet) -> bool {
    cache
        .benched
        .iter()
        .any(|it| is_on_board(it, cache, candidates))
}

pub(crate) fn benched_problems(
    board: &Board,
    cache: &BoardCache,
    candidates: CandidateSet,
    drains: &[(AgentId, Stop)],
    now: Time,
) -> Vec<Problem> {
    let is_drained = |agent| {
        drains
            .iter()
            .any(|(id, drain)| id == agent && drain.holds_at(now))
    };
    let problem = |benched: &Benched| {
        let Benched {
            agent,
            stage,
            failures,
            ..
        } = benched;
        let cause = format!(
            "{agent} has failed its last {failures} runs at {stage} while other agents succeed, \
             so it is benched: it gets no holds there but for a trial now and then"
        );
        let cure = format!(
            "Read why its runs fail, and mend it: one good run ends the bench. It can still pull waiting cards \
             and fail them. To stop that, disable the row of {agent} on the board's roster in AgentPod."
        );
        Problem {
            board_id: Some(board.board_id.clone()),
            agent_id: Some(agent.clone()),
            ..Problem::new(ProblemKind::AgentBenched, benched.since, cause, cure)
        }
    };
    (cache.benched.iter())
        .filter(|it| is_on_board(it, cache, candidates) && !is_drained(&it.agent))
        .map(problem)
        .collect()
}
