//! The real planner, with maps for its table and the world for its suite.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use placement::{
    AgentId, AgentState, Answer, CardRef, CardSnapshot, CardState, Change, Formula, Observation,
    Outgoing, Pool, Rules, Signals, Snapshot, Time, Usd, Version,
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
    cards: BTreeMap<CardRef, CardState>,
    agents: HashMap<AgentId, AgentState>,
    decisions_made: u128,
}

impl Placer for Planner {
    fn sweep(&mut self, world: &mut World) -> Vec<(Time, CardRef)> {
        self.records.count(world, &self.rules);
        let waiting = world
            .boards()
            .iter()
            .flat_map(|board| world.waiting(&board.id));
        let cards = waiting
            .map(|card| &card.id)
            .chain(self.cards.keys())
            .cloned()
            .collect();
        self.pass(world, cards)
    }

    /// As in the dispatcher, the cards that already wait compete for any agent that has come free.
    fn pass_over(&mut self, world: &mut World, card: &CardRef) -> Vec<(Time, CardRef)> {
        let is_free =
            |member: &crate::Member| member.in_flight() < member.agent.concurrency as usize;
        let mut cards = vec![card.clone()];
        if world.card(card).is_waiting() && world.pullers(&card.board_id).any(is_free) {
            let rivals = self
                .cards
                .iter()
                .filter(|(_, state)| state.waiting_since().is_some());
            cards.extend(
                rivals
                    .map(|(rival, _)| rival)
                    .filter(|rival| rival.board_id == card.board_id)
                    .cloned(),
            );
        }
        self.pass(world, cards)
    }
}

impl Planner {
    pub fn new(scenario: &Scenario, worth: Option<Usd>, opted_in_at: Time) -> Self {
        Self {
            rules: scenario.settings.rules(),
            witness: scenario.history.then(Witness::default),
            records: Records::new(worth, opted_in_at),
            cards: BTreeMap::new(),
            agents: HashMap::new(),
            decisions_made: 0,
        }
    }

    fn pass(&mut self, world: &mut World, cards: Vec<CardRef>) -> Vec<(Time, CardRef)> {
        let (mut view, mut timers, now) = (self.read(world, cards), Vec::new(), world.now());
        for card in view.cards.keys().cloned().collect::<Vec<_>>() {
            let change = view.settle(&card, now);
            commit(change, &mut view, world, &mut timers);
        }
        let plan = view.plan(&Formula, now);
        for step in &plan.steps {
            self.decisions_made += 1;
            let change = plan.enact(&view, step, self.decisions_made.into(), now);
            commit(change, &mut view, world, &mut timers);
        }
        self.agents.extend(view.agents);
        let states = view
            .cards
            .into_iter()
            .map(|(card, seen)| (card, seen.state));
        self.cards
            .extend(states.filter(|(_, state)| !state.is_empty()));
        timers
    }

    /// Moves the states that the pass needs into its view.
    fn read(&mut self, world: &World, cards: Vec<CardRef>) -> Snapshot {
        let mut view = Snapshot {
            rules: self.rules.clone(),
            ..Snapshot::default()
        };
        let (mut pools, mut agents) = (HashMap::<Lane, Arc<Pool>>::new(), Vec::new());
        for id in cards {
            if view.cards.contains_key(&id) {
                continue;
            }
            let (card, stage) = (reads::card(world, &id), reads::stage(world, &id));
            let state = self.cards.remove(&id).unwrap_or_default();
            agents.extend(
                state
                    .open
                    .iter()
                    .map(|open| &open.agent)
                    .chain(&card.last_agent)
                    .cloned(),
            );
            let mut seen = CardSnapshot {
                state,
                not_ready: card.not_ready(Some(&stage)),
                observation: Observation::Seen(Box::new(card)),
                read_at: world.now(),
                placing: true,
                pool: None,
                runs: None,
            };
            seen.runs = Some(reads::attempts(world, &id));
            if seen.needs_pool(world.now()) {
                let pool = pools.entry((id.board_id.clone(), stage.key.clone()));
                seen.pool = Some(
                    pool.or_insert_with(|| Arc::new(self.pool(world, &id, &stage)))
                        .clone(),
                );
            }
            view.cards.insert(id, seen);
        }
        for agent in agents
            .iter()
            .chain(pools.values().flat_map(|pool| pool.member_ids()))
        {
            view.agents
                .entry(agent.clone())
                .or_insert_with(|| self.agents.remove(agent).unwrap_or_default());
        }
        view
    }

    fn pool(&mut self, world: &World, card: &CardRef, stage: &placement::Stage) -> Pool {
        let (lane, rules) = ((card.board_id.clone(), stage.key.clone()), &self.rules);
        let history = self
            .witness
            .as_mut()
            .map(|it| it.history(world, lane, rules.history, HISTORY_MAX_AGE));
        let roster = reads::roster(world, &card.board_id);
        let load = reads::load(world, &card.board_id);
        let signals = Signals {
            roster: (&roster, world.now()),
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
    view: &mut Snapshot,
    world: &mut World,
    timers: &mut Vec<(Time, CardRef)>,
) {
    let Some(change) = change else { return };
    // With one pass at a time, no version is ever compared.
    view.apply(&change, Version::Written(0));
    timers.extend(change.timer.map(|at| (at, change.card.clone())));
    if let Some(outgoing) = &change.outgoing {
        let answer = send(world, &change.card, outgoing);
        let answered = view.answered(&change.card, outgoing, &answer, world.now());
        commit(answered, view, world, timers);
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
