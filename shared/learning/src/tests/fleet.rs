//! A fleet in virtual time, for the router, the league and the fit to meet together.
//!
//! One card comes each tick. Agents are busy while they run, and are sometimes away. Cards have one of two labels,
//! and each agent is skilled at one. All agents' records look alike, so who suits a card is for a model to find out.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use itertools::Itertools;
use placement::{AgentId, CardFacts, CardRef, Choice, Decision, Ranker, Status, Terms};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::records::{NOON, WINNER, candidates, decision};
use crate::{
    League, LeagueChange, LearnedRules, Lesson, Mode, Router, RunEnd, Scorer, TrainingSet,
};

const AGENTS: usize = 8;
const LABELS: [&str; 2] = ["api", "ui"];
const CLAIMS: f64 = 0.95;
const AWAY: f64 = 0.25;
const RUN_TICKS: std::ops::RangeInclusive<u32> = 1..=4;
/// With a card every 30 s, `train` fires every 10 ticks, and a day has 2,880.
const FOLD_EVERY: u32 = 10;
const TRAIN_EVERY: u32 = 2880;
const ORDINARY_SUCCESS: f64 = 0.5;

/// Who orders the free agents.
#[derive(Clone, Copy, PartialEq)]
pub enum Placer {
    Formula,
    /// It knows who is skilled.
    Oracle,
    /// The product, with a 20% trial.
    Learning,
}

struct Agent {
    id: AgentId,
    skill: &'static str,
    holds: (f64, f64),
    last_run: Option<u32>,
    free_at: u32,
}

pub struct Fleet {
    /// How often a run succeeds if its agent is skilled at the card's label, and if not.
    pub success: [f64; 2],
    /// Each change in the league, and the number of decisions that had been made by then.
    pub changes: Vec<(u32, LeagueChange)>,
    pub placed_by_models: u32,
    placer: Placer,
    agents: Vec<Agent>,
    chance: ChaCha8Rng,
    lots: RefCell<ChaCha8Rng>,
    tick: u32,
    decisions: u32,
    rules: LearnedRules,
    league: League,
    scorers: BTreeMap<u32, Arc<Scorer>>,
    /// Decisions that have not been folded, each with the tick at which its run ends.
    running: VecDeque<(u32, Decision, Lesson)>,
    lessons: Vec<Lesson>,
    trained_at: Option<u32>,
}

impl Fleet {
    /// A fleet whose skilled agents' runs succeed more often by `gap`.
    pub fn new(seed: u64, gap: f64, placer: Placer) -> Self {
        let mut chance = ChaCha8Rng::seed_from_u64(seed);
        let agent = |index: usize| Agent {
            id: format!("agt_{:08x}", chance.random::<u32>())
                .as_str()
                .into(),
            skill: LABELS[index % LABELS.len()],
            holds: (0.0, 0.0),
            last_run: None,
            free_at: 0,
        };
        Self {
            success: [ORDINARY_SUCCESS + gap, ORDINARY_SUCCESS],
            changes: Vec::new(),
            placed_by_models: 0,
            placer,
            agents: (0..AGENTS).map(agent).collect(),
            lots: RefCell::new(ChaCha8Rng::from_rng(&mut chance)),
            chance,
            tick: 0,
            decisions: 0,
            rules: LearnedRules {
                mode: Mode::On,
                trial_pct: 20,
                ..LearnedRules::default()
            },
            league: League::default(),
            scorers: BTreeMap::new(),
            running: VecDeque::new(),
            lessons: Vec::new(),
            trained_at: None,
        }
    }

    /// Makes `count` more decisions, and gives the points of them that succeeded.
    pub fn run(&mut self, count: u32) -> f64 {
        let (end, mut successes) = (self.decisions + count, 0.0);
        while self.decisions < end {
            self.tick += 1;
            successes += f64::from(self.place() == Some(true));
            if self.placer == Placer::Learning && self.tick.is_multiple_of(FOLD_EVERY) {
                self.fold();
                self.train_if_due();
            }
        }
        100.0 * successes / f64::from(count)
    }

    pub fn has_champion(&self) -> bool {
        self.league.seats.champion.is_some()
    }

    /// The agents that can take a card, in the order in which they take turns.
    fn eligible(&mut self, label: &str) -> Vec<(AgentId, Terms)> {
        let terms = |agent: &Agent| Terms {
            stage_record: None,
            success_rate: (agent.holds.0 + 1.0) / (agent.holds.1 + 2.0),
            since_last_dispatch_s: agent
                .last_run
                .map_or(Terms::NEVER_DISPATCHED, |at| 30 * u64::from(self.tick - at)),
        };
        let free = self
            .agents
            .iter()
            .filter(|agent| !self.chance.random_bool(AWAY) && agent.free_at <= self.tick);
        let rank = |agent: &Agent| {
            let known_skill = agent.skill == label && self.placer == Placer::Oracle;
            (known_skill, terms(agent).since_last_dispatch_s)
        };
        free.sorted_by_key(|agent| rank(agent))
            .rev()
            .map(|agent| (agent.id.clone(), terms(agent)))
            .collect()
    }

    fn place(&mut self) -> Option<bool> {
        let label = LABELS[self.chance.random_range(0..LABELS.len())];
        let card_facts = CardFacts {
            labels: vec![label.to_owned()],
            ..CardFacts::default()
        };
        let eligible = self.eligible(label);
        let (by_formula, pool) = (&eligible.first()?.0, candidates(&eligible, &[]));
        let entrants = self.league.lineup(&self.rules).entrants.into_iter();
        let entrants = entrants
            .map(|entrant| (entrant, self.scorers[&entrant.version].clone()))
            .collect();
        let card = CardRef::new(&1.into(), &1.into());
        let stage = "code".into();
        let mut choice = Choice::new(&card, &stage, WINNER, &pool, NOON);
        choice.facts = card_facts.clone();
        let ranking = Router::new(entrants, || self.lots.borrow_mut().random()).rank(&choice);
        let chosen = ranking
            .as_ref()
            .and_then(|ranking| ranking.order.as_ref()?.first())
            .unwrap_or(by_formula);

        let agent = self.agents.iter_mut().find(|agent| agent.id == *chosen)?;
        let claimed = self.chance.random_bool(CLAIMS);
        let succeeded = self
            .chance
            .random_bool(self.success[usize::from(agent.skill != label)])
            && claimed;
        agent.holds = (agent.holds.0 + f64::from(claimed), agent.holds.1 + 1.0);
        agent.last_run = claimed.then_some(self.tick).or(agent.last_run);
        agent.free_at = self.tick + self.chance.random_range(RUN_TICKS);

        self.decisions += 1;
        self.placed_by_models += u32::from(ranking.as_ref().is_some_and(|it| it.order.is_some()));
        let status = if claimed {
            Status::Claimed
        } else {
            Status::Expired
        };
        let settled = Decision {
            card_facts,
            ..decision(self.decisions, chosen, status, claimed.then_some(chosen))
        };
        let lesson = Lesson::of(
            &settled,
            &pool,
            if succeeded {
                RunEnd::Succeeded
            } else {
                RunEnd::Failed
            },
        )?;
        self.running.push_back((
            agent.free_at,
            Decision {
                learned: ranking.map(|it| it.learned),
                ..settled
            },
            lesson,
        ));
        Some(succeeded)
    }

    fn fold(&mut self) {
        while let Some((_, decision, lesson)) =
            self.running.pop_front_if(|(ends, ..)| *ends <= self.tick)
        {
            self.league
                .observe(&decision, lesson.run.into(), &self.rules);
            self.lessons.push(lesson);
        }
        self.changes.extend(
            self.league
                .review(&self.rules)
                .into_iter()
                .map(|change| (self.decisions, change)),
        );
    }

    fn train_if_due(&mut self) {
        let is_time = self
            .trained_at
            .is_none_or(|at| self.tick >= at + TRAIN_EVERY);
        if is_time
            && self.lessons.len() >= self.rules.min_rows as usize
            && self.league.wants_a_challenger(&self.rules)
        {
            let mut set = TrainingSet::default();
            self.lessons
                .iter()
                .rev()
                .for_each(|lesson| set.add_older(lesson.clone()));
            let (fitted, version) = (set.fit(1).unwrap(), self.league.next_version());
            self.league
                .admit(&fitted.named(u128::from(version).into(), version, None, NOON));
            self.scorers.insert(
                version,
                Arc::new(Scorer::new(fitted.body, Default::default()).unwrap()),
            );
            self.trained_at = Some(self.tick);
        }
    }
}
