//! Figures over a period, from the counters.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use itertools::Itertools;
use placement::{BoardId, Status, TierName, Time, Totals};
use store::stats::{Counters, Grain, Span};
use utoipa_axum::routes;
use wire::results::{Results, WorkDone};
use wire::stats::{Figures, OutcomeCounts, OutcomesByTier, Percentiles, Stats, StatsRow};

use crate::input::Params;
use crate::{Answer, Api, ApiError, Routes};

const USUAL_PERIOD: Duration = Duration::from_hours(24);
const MAX_DAYS: u64 = 31;
const MAX_AGENTS: usize = 2000;

pub(crate) fn routes() -> Routes {
    Routes::default().routes(routes!(get_stats))
}

fn percentiles(counters: &Counters, span: Span) -> Option<Percentiles> {
    let histogram = counters.histogram(span);
    let at = |percent| Some(histogram.percentile(percent)?.as_millis() as u64);
    Some(Percentiles {
        count: histogram.samples(),
        p50_ms: at(50)?,
        p90_ms: at(90)?,
        p99_ms: at(99)?,
    })
}

fn figures(counters: &Counters) -> Figures {
    let [winner, runner_up, any_match] = [TierName::Winner, TierName::RunnerUp, TierName::AnyMatch]
        .map(|tier| OutcomeCounts {
            claimed: counters.outcomes(tier, Status::Claimed),
            claimed_by_other: counters.outcomes(tier, Status::ClaimedByOther),
            expired: counters.outcomes(tier, Status::Expired),
            superseded: counters.outcomes(tier, Status::Superseded),
            not_reserved: counters.outcomes(tier, Status::NotReserved),
        });
    let granted = |n: OutcomeCounts| n.claimed + n.claimed_by_other + n.expired + n.superseded;
    Figures {
        holds: granted(winner) + granted(runner_up),
        claimed: winner.claimed + runner_up.claimed,
        no_shows: winner.expired + runner_up.expired,
        pulled_first: counters.pulled(),
        lost_to_lapses_ms: counters.lost().as_millis() as u64,
        ready_to_hold: percentiles(counters, Span::ReadyToHold),
        ready_to_claim: percentiles(counters, Span::ReadyToClaim),
        outcomes: OutcomesByTier {
            winner,
            runner_up,
            any_match,
        },
    }
}

fn row(counters: &Counters) -> StatsRow {
    StatsRow {
        board_id: None,
        stage_key: None,
        agent_id: None,
        hour: None,
        figures: figures(counters),
    }
}

/// What some boards' agents got done in the period, and before those boards were opted in.
#[derive(Clone, Copy, Default)]
struct Work {
    period: Totals,
    pulled: u64,
    before: Totals,
}

impl Work {
    fn of_board(period: Totals, holds: &Figures, before: Totals) -> Self {
        let OutcomesByTier {
            winner,
            runner_up,
            any_match,
        } = holds.outcomes;
        let seen = holds.pulled_first
            + winner.claimed_by_other
            + runner_up.claimed_by_other
            + any_match.claimed
            + any_match.claimed_by_other;
        // A card that is pulled before any pass has seen it shows only as a run, and only once that has ended.
        let unaccounted = period.runs.saturating_sub(holds.claimed);
        Self {
            period,
            pulled: seen.max(unaccounted),
            before,
        }
    }

    fn add(&mut self, other: Self) {
        self.period += other.period;
        self.pulled += other.pulled;
        self.before += other.before;
    }

    fn results(self, board_id: Option<BoardId>) -> Results {
        Results {
            board_id,
            period: WorkDone::new(self.period, self.pulled),
            before_opt_in: WorkDone::new(self.before, self.before.runs),
            before_from: self.before.from,
        }
    }
}

/// What happened during `period`, on one board or on all that were ever opted in.
pub(crate) async fn over(
    api: &Api,
    board: Option<BoardId>,
    period: Range<Time>,
) -> Result<Stats, ApiError> {
    let wanted = match board {
        Some(board) => vec![board],
        None => api
            .store()
            .boards()
            .await?
            .into_iter()
            .map(|board| board.board_id)
            .collect(),
    };
    let (mut total, mut boards, mut lanes) = (Counters::default(), Vec::new(), Vec::new());
    let (mut hours, mut agents) = (
        BTreeMap::<_, Counters>::new(),
        BTreeMap::<_, Counters>::new(),
    );
    let mut all_work = Work::default();
    let mut board_results = Vec::new();
    let (counters, stored) = futures::try_join!(
        api.store().counters(wanted.clone(), &period),
        api.store().results(&wanted),
    )?;
    for (board, counted) in counters {
        let mut of_board = Counters::default();
        for (stage, counters) in counted.lanes {
            of_board += &counters;
            lanes.push(StatsRow {
                board_id: Some(board.clone()),
                stage_key: Some(stage),
                ..row(&counters)
            });
        }
        let before = stored.boards[&board].records.before;
        let work = Work::of_board(counted.work.totals(), &figures(&of_board), before);
        if work.period.runs + work.pulled + work.before.runs > 0 {
            board_results.push(work.results(Some(board.clone())));
        }
        all_work.add(work);
        if of_board != Counters::default() {
            total += &of_board;
            boards.push(StatsRow {
                board_id: Some(board),
                ..row(&of_board)
            });
        }
        counted
            .hours
            .into_iter()
            .for_each(|(hour, counters)| *hours.entry(hour).or_default() += &counters);
        counted
            .agents
            .into_iter()
            .for_each(|(agent, counters)| *agents.entry(agent).or_default() += &counters);
    }
    let (by_hour, by_day) = (Grain::LANE.widen(&period), Grain::AGENT.widen(&period));
    Ok(Stats {
        since: by_hour.start,
        until: by_hour.end,
        results: all_work.results(None),
        board_results,
        total: figures(&total),
        boards,
        lanes,
        hours: hours
            .iter()
            .map(|(hour, counters)| StatsRow {
                hour: Some(*hour),
                ..row(counters)
            })
            .collect(),
        agent_count: agents.len(),
        agents: (agents.into_iter().map(|(agent, counters)| StatsRow {
            agent_id: Some(agent),
            ..row(&counters)
        }))
        .sorted_by_key(|agent| Reverse(agent.figures.holds))
        .take(MAX_AGENTS)
        .collect(),
        agents_since: by_day.start,
        agents_until: by_day.end,
    })
}

/// Cards finished and their cost by board; waits, outcomes and no-shows by board, lane, agent and hour, over 31 days at most.
#[utoipa::path(get, path = "/v1/stats", tag = "stats",
    params(
        ("board" = inline(Option<BoardId>), Query),
        ("since" = inline(Option<Time>), Query, description = "24 hours before `until` unless given"),
        ("until" = inline(Option<Time>), Query, description = "Now unless given"),
    ),
    responses((status = OK, description = "The figures", body = Stats)))]
async fn get_stats(State(api): State<Api>, params: Params) -> Answer<Stats> {
    let (board, since, until) = (
        params.board()?,
        params.time("since")?,
        params.time("until")?,
    );
    let until = until.unwrap_or(api.now());
    let since = since.unwrap_or(until - USUAL_PERIOD);
    if since >= until || since < Time::default() {
        return Err(ApiError::bad_request("since is not between 1970 and until"));
    }
    // Whole hours, so that "31 days ago" is still within the limit when it arrives.
    if until.since(since).as_secs() / 3600 > MAX_DAYS * 24 {
        return Err(ApiError::bad_request(format!(
            "the period is longer than {MAX_DAYS} days: ask for it in parts"
        )));
    }
    over(&api, board, since..until).await.map(Json)
}
