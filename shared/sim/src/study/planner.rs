//! The real planner, with maps for its table and the world for its suite.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use placement::{
    AgentId, AgentState, Answer, BoardId, CardRef, CardSnapshot, CardState, Change, Formula,
    Observation, Outgoing, Pool, RosterRow, Rules, Signals, Snapshot, Time, Usd, Version,
    WaitQueues,
};

use super::Scenario;
use super::placer::Placer;
use super::reads::{self, Lane, Witness};
use super::records::Records;
use crate::World;

/// How long the dispatcher caches a stage's history.
const HISTORY_MAX_AGE: Duration = Duration::from_mins(5);

pub(super) struct Planner {
    rules: Rules,
    witness: Option<Witness>,
    records: Records,
    /// Each board's roster and when it was read. An agent that has finished since then still looks busy.
    rosters: HashMap<BoardId, (Vec<RosterRow>, Time)>,
    cards: BTreeMap<CardRef, CardState>,
    agents: HashMap<AgentId, AgentState>,
    queues: BTreeMap<BoardId, WaitQueues>,
    decisions_made: u128,
}

impl Placer for Planner {
    fn sweep(&mut self, world: &mut World) -> Vec<(Time, CardRef)> {
        self.records.count(world, &self.rules);
        for board in world.boards() {
            self.refresh_roster(world, &board.id);
        }
        let boards = world.boards().iter();
        let waiting = boards.flat_map(|board| world.waiting(&board.id));
        let cards = waiting
            .map(|card| &card.id)
            .chain(self.cards.keys())
            .cloned()
            .collect();
        self.queues.clear();
        self.pass(world, cards)
    }

    fn pass_over(&mut self, world: &mut World, card: &CardRef) -> Vec<(Time, CardRef)> {
        self.pass(world, BTreeSet::from([card.clone()]))
    }
}

impl Planner {
    pub fn new(scenario: &Scenario, worth: Option<Usd>, opted_in_at: Time) -> Self {
        Self {
            rules: scenario.settings.rules(),
            witness: scenario.history.then(Witness::default),
            records: Records::new(worth, opted_in_at),
            rosters: HashMap::new(),
            cards: BTreeMap::new(),
            agents: HashMap::new(),
            queues: BTreeMap::new(),
            decisions_made: 0,
        }
    }

    /// The dispatcher's loop, with no race to lose: read, decide, apply, until nothing more is to be read.
    fn pass(&mut self, world: &mut World, mut to_read: BTreeSet<CardRef>) -> Vec<(Time, CardRef)> {
        let now = world.now();
        let mut snapshot = Snapshot::new(self.rules.clone());
        snapshot.queues = std::mem::take(&mut self.queues);
        let mut timers = Vec::new();
        let plan = loop {
            self.read(world, to_read, &mut snapshot);
            let changes = snapshot.decide(&Formula, now);
            for card in &changes.settling {
                commit(
                    snapshot.settle(card, now),
                    &mut snapshot,
                    world,
                    &mut timers,
                );
            }
            for card in &changes.giving_way {
                commit(
                    snapshot.give_way(card, now),
                    &mut snapshot,
                    world,
                    &mut timers,
                );
            }
            for step in changes.steps() {
                self.decisions_made += 1;
                let change = changes
                    .plan
                    .enact(&snapshot, step, self.decisions_made.into(), now);
                commit(change, &mut snapshot, world, &mut timers);
            }
            snapshot.note_further_read(&changes);
            to_read = changes.to_read;
            to_read.extend(changes.giving_way);
            if to_read.is_empty() {
                break changes.plan;
            }
        };

        self.queues = std::mem::take(&mut snapshot.queues);
        let boards: BTreeSet<_> = snapshot.cards.keys().map(|card| &card.board_id).collect();
        for board in boards {
            let queues = self.queues.entry(board.clone()).or_default();
            snapshot.update_queues(board, queues, &plan, false);
        }
        self.agents.extend(snapshot.agents);
        let states = snapshot
            .cards
            .into_iter()
            .map(|(card, seen)| (card, seen.state));
        self.cards
            .extend(states.filter(|(_, state)| !state.is_empty()));
        timers
    }

    /// Moves the states that the pass needs into its snapshot.
    fn read(&mut self, world: &World, cards: BTreeSet<CardRef>, snapshot: &mut Snapshot) {
        let mut pools = HashMap::<Lane, Arc<Pool>>::new();
        let mut agents = Vec::new();
        for id in cards {
            let card = reads::card(world, &id);
            let stage = reads::stage(world, &id);
            let read_earlier = snapshot.cards.remove(&id).map(|seen| seen.state);
            // As in the dispatcher, only a second read or a look at a hold goes past the roster's cache.
            if read_earlier.is_some() || card.hold.is_some() {
                self.refresh_roster(world, &id.board_id);
            }
            let state = read_earlier
                .or_else(|| self.cards.remove(&id))
                .unwrap_or_default();
            agents.extend(
                state
                    .open()
                    .map(|open| &open.agent)
                    .chain(&card.last_agent)
                    .cloned(),
            );
            let not_ready = card.not_ready(Some(&stage));
            let mut seen = CardSnapshot::new(
                state,
                Observation::Seen(Box::new(card)),
                not_ready,
                world.now(),
            );
            seen.runs = Some(reads::attempts(world, &id));
            if seen.needs_pool(world.now()) {
                let pool = pools.entry((id.board_id.clone(), stage.key.clone()));
                seen.pool = Some(
                    pool.or_insert_with(|| Arc::new(self.pool(world, &id, &stage)))
                        .clone(),
                );
            }
            snapshot.cards.insert(id, seen);
        }
        for agent in agents
            .iter()
            .chain(pools.values().flat_map(|pool| pool.member_ids()))
        {
            let stored = || self.agents.remove(agent).unwrap_or_default();
            snapshot.agents.entry(agent.clone()).or_insert_with(stored);
        }
    }

    fn refresh_roster(&mut self, world: &World, board: &BoardId) {
        let now = world.now();
        if self
            .rosters
            .get(board)
            .is_none_or(|(_, read_at)| *read_at < now)
        {
            self.rosters
                .insert(board.clone(), (reads::roster(world, board), now));
        }
    }

    fn pool(&mut self, world: &World, card: &CardRef, stage: &placement::Stage) -> Pool {
        let (lane, rules) = ((card.board_id.clone(), stage.key.clone()), &self.rules);
        let history = self
            .witness
            .as_mut()
            .map(|it| it.history(world, lane, rules.history, HISTORY_MAX_AGE));
        let (roster, roster_read_at) = &self.rosters[&card.board_id];
        let load = reads::load(world, &card.board_id);
        let signals = Signals {
            roster: (roster, *roster_read_at),
            load: Some((&load, world.now())),
            stations: None,
            history,
        };
        let mut pool = Pool::new(
            stage,
            &reads::eligibility(world, card),
            signals,
            rules,
            world.now(),
        );
        self.records
            .apply_to(&mut pool, &card.board_id, rules, world.now());
        pool
    }
}

/// Stores a change, sends what it asks for, and stores the answer.
fn commit(
    change: Option<Change>,
    snapshot: &mut Snapshot,
    world: &mut World,
    timers: &mut Vec<(Time, CardRef)>,
) {
    let Some(change) = change else { return };
    // With one pass at a time, no version is ever compared.
    snapshot.apply(&change, Version::Written(0));
    timers.extend(change.timer.map(|at| (at, change.card.clone())));
    if let Some(outgoing) = &change.outgoing {
        let answer = send(world, &change.card, outgoing);
        let answered = snapshot.answered(&change.card, outgoing, &answer, world.now());
        commit(answered, snapshot, world, timers);
    }
}

fn send(world: &mut World, card: &CardRef, outgoing: &Outgoing) -> Answer {
    let Some(asked) = &outgoing.hold else {
        world.clear_hold(card);
        return Answer::Cleared;
    };
    match world.hold(
        card,
        &asked.agent_id,
        asked.ttl_seconds,
        asked.decision_id.as_str(),
    ) {
        Ok(hold) => Answer::Granted(reads::hold(&hold)),
        Err(refusal) => Answer::Refused(refusal.code().into()),
    }
}
