//! A board's cards and their attempts, to count records from.

use std::collections::HashMap;

use placement::rules::seconds;
use placement::*;

use crate::scene::{START, Scene};

/// The cards of one board, whose runs end a minute apart.
pub struct Past {
    pub cards: Vec<Card>,
    pub attempts: HashMap<CardId, Vec<Run>>,
    pub now: Time,
    /// How many cards it has ever had.
    pub made: u128,
}

/// A run at `build`. An agent's model is its name without its digits.
pub fn run(agent: &str, outcome: &str, cost_usd: f64) -> Run {
    Run {
        run_id: "run".into(),
        stage_key: "build".into(),
        agent_id: agent.into(),
        started_at: None,
        ended_at: None,
        outcome: Some(outcome.to_owned()),
        cost_usd: Some(cost_usd),
        model: Some(agent.trim_end_matches(char::is_numeric).to_owned()),
    }
}

pub fn at(stage: &str, run: Run) -> Run {
    Run {
        stage_key: stage.into(),
        ..run
    }
}

pub fn outcome(good: bool) -> &'static str {
    if good { "completed" } else { "crashed" }
}

impl Past {
    /// It begins two days before a scene does.
    pub fn new() -> Self {
        Self {
            cards: Vec::new(),
            attempts: HashMap::new(),
            now: START - seconds(2 * 86_400),
            made: 0,
        }
    }

    /// Adds a card that has had `runs` and is now in `state`, and gives its position.
    pub fn card(&mut self, state: &str, runs: impl IntoIterator<Item = Run>) -> usize {
        let mut card = Scene::with(&[]).card().clone();
        card.id = (1000 + self.made).into();
        self.made += 1;
        self.cards.push(card);
        self.go_on(self.cards.len() - 1, state, runs);
        self.cards.len() - 1
    }

    /// The card at `position` has more runs, and is then in `state`.
    pub fn go_on(&mut self, position: usize, state: &str, runs: impl IntoIterator<Item = Run>) {
        let card = &mut self.cards[position];
        for mut run in runs {
            run.started_at = Some(self.now);
            self.now = self.now + seconds(60);
            run.ended_at = Some(self.now);
            card.attempt_count += 1;
            self.attempts.entry(card.id.clone()).or_default().push(run);
        }
        card.state = state.to_owned();
        card.stage_since = Some(self.now);
        card.state_since = Some(self.now);
    }

    /// One first try.
    pub fn try_once(&mut self, agent: &str, good: bool, cost_usd: f64) {
        let state = if good { "completed" } else { "submitted" };
        self.card(state, [run(agent, outcome(good), cost_usd)]);
    }

    /// `rounds` first tries by each agent in turn. Each is given with its share of good runs, and their cost.
    pub fn work(&mut self, rounds: u32, agents: &[(&str, f64, f64)]) -> &mut Self {
        for round in (0..rounds).map(f64::from) {
            for &(agent, rate, cost_usd) in agents {
                let good = ((round + 1.0) * rate).floor() > (round * rate).floor();
                self.try_once(agent, good, cost_usd);
            }
        }
        self
    }

    pub fn count_into(&self, records: &mut BoardRecords) {
        records.count(Counting {
            cards: &self.cards,
            attempts: &self.attempts,
            opted_in_at: START,
            rules: &Rules::default(),
            now: self.now,
        });
    }

    pub fn records(&self) -> BoardRecords {
        let mut records = BoardRecords::default();
        self.count_into(&mut records);
        records
    }
}
