//! Figures over a period, from the counters.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use itertools::Itertools;
use placement::{BoardId, Status, TierName, Time};
use store::stats::{Counters, Grain, Span};
use utoipa_axum::routes;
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
    for (board, counted) in api.store().counters(wanted, &period).await? {
        let mut of_board = Counters::default();
        for (stage, counters) in counted.lanes {
            of_board += &counters;
            lanes.push(StatsRow {
                board_id: Some(board.clone()),
                stage_key: Some(stage),
                ..row(&counters)
            });
        }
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

/// Waits, outcomes and no-shows by board, lane, agent and hour, over 31 days at most.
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
