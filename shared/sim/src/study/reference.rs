//! A model of how SuperDispatch 0.0.1 places: greedily, 20 cards a board, and with no timers.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use placement::{AgentId, BoardId, CandidateSet, CardRef, RosterRow, Rules, Tally, Terms, Time};

use super::Scenario;
use super::placer::Placer;
use super::reads::{self, Witness};
use crate::{CardState, World};

const CARDS_PER_BOARD: usize = 20;
/// A card that nobody was eligible for is decided again after this long.
const RETRY_AFTER: Duration = Duration::from_mins(5);
/// An agent with this many lapses within this long gets no hold.
const SHUT_OUT: (usize, Duration) = (2, Duration::from_mins(30));

/// What the latest decision about a card leaves it doing.
enum Standing {
    Due,
    Held { agent: AgentId, until: Time },
    Resting { until: Time },
    LeftToPull,
}

struct Ladder {
    attempts: usize,
    passed_over: Vec<AgentId>,
    standing: Standing,
}

#[derive(Default)]
struct Record {
    held_until: Option<Time>,
    lapses: Vec<Time>,
    tallies: BTreeMap<BoardId, Tally>,
}

pub(super) struct Reference {
    rules: Rules,
    witness: Option<Witness>,
    /// Read by each sweep, and used until the next.
    rosters: HashMap<BoardId, Vec<RosterRow>>,
    ladders: HashMap<BoardId, BTreeMap<CardRef, Ladder>>,
    records: HashMap<AgentId, Record>,
}

impl Placer for Reference {
    fn sweep(&mut self, world: &mut World) -> Vec<(Time, CardRef)> {
        let mut queue = Vec::new();
        for board in world.boards() {
            self.settle(world, &board.id);
            self.rosters
                .insert(board.id.clone(), self.loads(world, &board.id));
            let due = world
                .waiting(&board.id)
                .filter(|card| self.is_due(card, world.now()))
                .take(CARDS_PER_BOARD);
            queue.extend(
                due.enumerate()
                    .map(|(round, card)| (round, card.created_at, card.id.clone())),
            );
        }
        queue.sort();
        queue
            .iter()
            .for_each(|(_, _, card)| self.decide(world, card));
        Vec::new()
    }

    fn pass_over(&mut self, world: &mut World, card: &CardRef) -> Vec<(Time, CardRef)> {
        self.settle(world, &card.board_id);
        if self.is_due(world.card(card), world.now()) {
            self.decide(world, card);
        }
        Vec::new()
    }
}

impl Reference {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            rules: scenario.settings.rules(),
            witness: scenario.history.then(Witness::default),
            rosters: HashMap::new(),
            ladders: HashMap::new(),
            records: HashMap::new(),
        }
    }

    /// A row for each agent that pulls from `board`, which is enabled if the agent is a candidate.
    fn loads(&self, world: &World, board: &BoardId) -> Vec<RosterRow> {
        let rows = world.pullers(board).map(|member| RosterRow {
            principal_id: member.principal.clone(),
            station_id: None,
            enabled: member.agent.concurrency == 1 || self.rules.candidates == CandidateSet::All,
            ready: true,
            busy: member.in_flight() >= member.agent.concurrency as usize,
            last_dispatched_at: member.last_dispatched_at,
        });
        rows.collect()
    }

    /// A lapse counts against its agent only if nobody has pulled the card since.
    fn settle(&mut self, world: &World, board: &BoardId) {
        self.ladders
            .entry(board.clone())
            .or_default()
            .retain(|card, ladder| {
                let was_claimed = world.card(card).attempt_count() > ladder.attempts;
                if let Standing::Held { agent, until } = &ladder.standing
                    && (was_claimed || *until <= world.now())
                {
                    let record = self.records.entry(agent.clone()).or_default();
                    record.held_until.take_if(|held_until| held_until == until);
                    let tally = record.tallies.entry(board.clone()).or_default();
                    if was_claimed {
                        tally.claimed += u32::from(
                            world
                                .attempts(card)
                                .next_back()
                                .is_some_and(|it| it.agent == *agent),
                        );
                    } else {
                        tally.expired += 1;
                        record.lapses.push(world.now());
                        ladder.passed_over.push(agent.clone());
                    }
                    ladder.standing = Standing::Due;
                }
                !was_claimed
            });
    }

    fn is_due(&self, card: &CardState, now: Time) -> bool {
        card.is_waiting()
            && self.ladders[&card.id.board_id]
                .get(&card.id)
                .is_none_or(|ladder| match ladder.standing {
                    Standing::Due => true,
                    Standing::Resting { until } => until <= now,
                    Standing::Held { .. } | Standing::LeftToPull => false,
                })
    }

    fn decide(&mut self, world: &mut World, card: &CardRef) {
        let known = self
            .ladders
            .entry(card.board_id.clone())
            .or_default()
            .remove(card);
        let attempts = world.card(card).attempt_count();
        let mut ladder = known.unwrap_or(Ladder {
            attempts,
            passed_over: Vec::new(),
            standing: Standing::Due,
        });
        ladder.standing = self.next_standing(world, card, &ladder.passed_over);
        self.ladders
            .entry(card.board_id.clone())
            .or_default()
            .insert(card.clone(), ladder);
    }

    fn next_standing(
        &mut self,
        world: &mut World,
        card: &CardRef,
        passed_over: &[AgentId],
    ) -> Standing {
        let (step, resting) = (
            passed_over.len() as u32 + 1,
            Standing::Resting {
                until: world.now() + RETRY_AFTER,
            },
        );
        if self.rosters[&card.board_id].len() == 1 {
            return resting;
        }
        if step > self.rules.top_k {
            return Standing::LeftToPull;
        }
        let seconds = if step == 1 {
            self.rules.winner_seconds
        } else {
            self.rules.runner_up_seconds
        };
        match self.choose(world, card, passed_over) {
            Choice::Best(agent) => {
                world
                    .hold(card, &agent, seconds, "reference")
                    .map_or(resting, |hold| {
                        self.records.entry(agent.clone()).or_default().held_until =
                            Some(hold.until);
                        Standing::Held {
                            agent,
                            until: hold.until,
                        }
                    })
            }
            Choice::AllBusy => Standing::Due,
            Choice::Nobody if step > 1 => Standing::LeftToPull,
            Choice::Nobody => resting,
        }
    }

    fn choose(&mut self, world: &World, card: &CardRef, passed_over: &[AgentId]) -> Choice {
        let (now, board, no_record) = (world.now(), &card.board_id, Record::default());
        let eligibility = reads::eligibility(world, card);
        let record = |agent: &AgentId| self.records.get(agent).unwrap_or(&no_record);
        let is_shut_out = |agent| {
            record(agent)
                .lapses
                .iter()
                .rev()
                .nth(SHUT_OUT.0 - 1)
                .is_some_and(|lapse| now.since(*lapse) < SHUT_OUT.1)
        };
        let (free, busy): (Vec<_>, Vec<_>) = (eligibility.agents.iter().zip(&self.rosters[board]))
            .filter(|(it, _)| !it.objections.capability && !passed_over.contains(&it.agent_id))
            .filter(|(it, row)| row.enabled && !is_shut_out(&it.agent_id))
            .partition(|(it, row)| {
                !row.busy
                    && !it.objections.concurrency
                    && record(&it.agent_id).held_until <= Some(now)
            });
        if free.is_empty() {
            return if busy.is_empty() {
                Choice::Nobody
            } else {
                Choice::AllBusy
            };
        }
        let (lane, rules) = (
            (board.clone(), eligibility.stage.clone()),
            self.rules.history,
        );
        let history = self
            .witness
            .as_mut()
            .map(|witness| witness.history(world, lane, rules, Duration::ZERO));
        let scored = free.into_iter().map(|(it, row)| {
            let stage_record =
                history.map(|lane| lane.of(Some(&row.principal_id), rules, now).stage_record);
            let success_rate = record(&it.agent_id)
                .tallies
                .get(board)
                .copied()
                .unwrap_or_default()
                .success_rate();
            let rested = row
                .last_dispatched_at
                .map_or(Terms::NEVER_DISPATCHED, |at| now.since(at).as_secs());
            ((stage_record, success_rate, rested), &it.agent_id)
        });
        // The roster is in order of id, so keeping the first of equals gives a tie to the lower id.
        let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
        best.map_or(Choice::Nobody, |(_, agent)| Choice::Best(agent.clone()))
    }
}

enum Choice {
    Best(AgentId),
    AllBusy,
    Nobody,
}
