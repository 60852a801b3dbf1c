//! What a dispatcher would read from the suite, taken straight from the world.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use placement::{
    AgentEligibility, AgentId, BoardId, CardRef, DirectLoad, Eligibility, HistoryRules,
    LaneHistory, Objections, PastRun, RosterRow, StageKey, Time,
};

use crate::{Hold, World};

/// A dispatcher reads this many of a stage's newest runs.
const RUNS_READ: usize = 1000;

/// A stage of a board.
pub(super) type Lane = (BoardId, StageKey);

pub(super) fn hold(hold: &Hold) -> placement::Hold {
    placement::Hold {
        agent_id: hold.agent.clone(),
        reserved_until: hold.until,
        decision_id: Some(hold.decision_id.clone()),
        reserved_by: None,
    }
}

pub(super) fn card(world: &World, id: &CardRef) -> placement::Card {
    let (card, last_run) = (world.card(id), world.attempts(id).next_back());
    placement::Card {
        id: id.card_id.clone(),
        title: String::new(),
        stage: card.stage.clone(),
        state: <&str>::from(card.state).into(),
        priority: card.card.priority,
        due_at: card.card.due_at,
        labels: Vec::new(),
        project: None,
        needs_human: card.parked_for.map(|why| <&str>::from(why).into()),
        created_at: Some(card.created_at),
        stage_since: Some(card.stage_since),
        state_since: Some(card.state_since),
        archived: false,
        attempt_count: card.attempt_count() as u32,
        last_agent: last_run.map(|run| run.agent.clone()),
        current_run: last_run
            .filter(|run| run.end.is_none())
            .map(|run| run.id.clone()),
        grant: None,
        held_back: false,
        in_window: false,
        hold: world.hold_on(card).map(hold),
    }
}

pub(super) fn stage(world: &World, id: &CardRef) -> placement::Stage {
    let card = world.card(id);
    let owner = if world.is_for_agents(card) {
        placement::Owner::Capability
    } else {
        placement::Owner::Human
    };
    placement::Stage {
        key: card.stage.clone(),
        owner,
        requires: None,
        needs: placement::Needs::default(),
    }
}

pub(super) fn attempts(world: &World, id: &CardRef) -> Vec<placement::Run> {
    let runs = world.attempts(id).map(|run| placement::Run {
        run_id: run.id.clone(),
        stage_key: run.stage.clone(),
        agent_id: run.agent.clone(),
        started_at: Some(run.started_at),
        outcome: run.end.map(|(_, ending)| ending.outcome().into()),
        ended_at: run.end.map(|(at, _)| at),
        cost_usd: Some(run.reported_cost()),
        model: run.model.clone(),
    });
    runs.collect()
}

/// Lists only the agents that pull from the board: other agents would be recorded, and never chosen.
pub(super) fn eligibility(world: &World, id: &CardRef) -> Eligibility {
    let card = world.card(id);
    let stage = world.stage_of(card);
    let agents = world.pullers(&id.board_id).map(|member| AgentEligibility {
        agent_id: member.id.clone(),
        principal_id: Some(member.principal.clone()),
        objections: Objections {
            capability: !stage.is_some_and(|stage| member.fits(stage)),
            concurrency: member.is_full_on(card.board),
            ..Objections::default()
        },
    });
    Eligibility {
        stage: card.stage.clone(),
        reasons: Vec::new(),
        reserved: false,
        agents: agents.collect(),
    }
}

pub(super) fn roster(world: &World, board: &BoardId) -> Vec<RosterRow> {
    let rows = world.roster(board).map(|(member, enabled)| RosterRow {
        principal_id: member.principal.clone(),
        station_id: None,
        enabled,
        ready: member.agent.ready,
        busy: member.in_flight() > 0,
        last_dispatched_at: member.last_dispatched_at,
    });
    rows.collect()
}

/// The load of the agents that pull from a board.
pub(super) fn load(world: &World, board: &BoardId) -> HashMap<AgentId, DirectLoad> {
    let loads = world.pullers(board).map(|member| DirectLoad {
        agent_id: member.id.clone(),
        in_flight: Some(member.in_flight() as u32),
        capacity: member.agent.concurrency,
        last_heartbeat_at: member.last_heartbeat(world.now()),
    });
    loads.map(|load| (load.agent_id.clone(), load)).collect()
}

/// Each lane's newest runs, and their sums.
#[derive(Default)]
pub(super) struct Witness {
    runs_seen: usize,
    runs: HashMap<Lane, VecDeque<PastRun>>,
    sums: HashMap<Lane, (Time, LaneHistory)>,
}

impl Witness {
    /// The lane's history as it was no more than `max_age` ago.
    pub fn history(
        &mut self,
        world: &World,
        lane: Lane,
        rules: HistoryRules,
        max_age: Duration,
    ) -> &LaneHistory {
        let now = world.now();
        for run in &world.witnessed[std::mem::replace(&mut self.runs_seen, world.witnessed.len())..]
        {
            let runs = self
                .runs
                .entry((run.board.clone(), run.stage.clone()))
                .or_default();
            let executor = world.member(&run.agent).principal.clone();
            runs.push_front(PastRun {
                executor,
                succeeded: run.succeeded,
                at: run.ended_at,
                mark: run.score,
            });
            runs.truncate(RUNS_READ);
        }
        if self
            .sums
            .get(&lane)
            .is_none_or(|(summed_at, _)| now.since(*summed_at) > max_age)
        {
            let runs = self.runs.entry(lane.clone()).or_default().make_contiguous();
            self.sums
                .insert(lane.clone(), (now, LaneHistory::new(runs, rules, now)));
        }
        &self.sums[&lane].1
    }
}
