//! The suite's state and rules, with no clock and no sockets.
//!
//! The methods that stage a world panic on an id that it did not make. Those that serve requests never do.

mod agenda;
mod card_state;
mod cards;
mod history;
mod holds;
mod outages;
mod pulling;
mod runs;
mod staging;
mod work;

use std::collections::{BTreeSet, HashMap};

use agenda::{Agenda, Seat};
pub use card_state::{CardState, Event, Parking, State};
pub use history::{Ending, Hold, HoldSpan, Outage, Rest, Run};
pub use holds::Refusal;
use placement::{AgentId, BoardId, CardRef, PrincipalId, StationId, Time};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
pub use staging::*;

/// A board and what is on it.
#[derive(Debug)]
pub struct Board {
    /// Its id.
    pub id: BoardId,
    /// Its name.
    pub name: String,
    /// Its stages, in order.
    pub stages: Vec<Stage>,
    /// Its placement window.
    pub window_seconds: u32,
    /// Whether it has spent its budget.
    pub over_budget: bool,
    /// Whether SuperPipeline answers that there is no such board.
    pub deleted: bool,
    pub(crate) cards: Vec<usize>,
    /// The cards that wait for an agent, so that a claim does not look through the finished ones.
    pub(crate) waiting: BTreeSet<usize>,
    pub(crate) seats: Vec<usize>,
    /// Whether a `work.available` waits for the board's alarm.
    has_push_pending: bool,
}

/// An agent, and what the suite knows of it.
#[derive(Debug)]
pub struct Member {
    /// Its id in SuperPipeline.
    pub id: AgentId,
    /// Its id in Accounts.
    pub principal: PrincipalId,
    /// Its station.
    pub station_id: StationId,
    /// What it is like.
    pub agent: Agent,
    /// The start of its latest run.
    pub last_dispatched_at: Option<Time>,
    /// The end of its latest run.
    pub last_finished_at: Option<Time>,
    /// The model of its latest run that named one.
    pub last_model: Option<String>,
    /// The board of each of its working runs.
    pub(crate) working_on: Vec<usize>,
}

/// One workspace of the suite.
#[derive(Debug)]
pub struct World {
    /// The version of Accounts' policy. With none, every agent is allowed.
    pub policy_version: Option<u64>,
    /// Whether the hub takes `work.available`, which ends the wait of a board's idle agents.
    pub hub_takes_pushes: bool,
    /// What SuperWitness has: every run that succeeded or failed, and whatever is added here.
    pub witnessed: Vec<Witnessed>,
    now: Time,
    dice: Xoshiro256PlusPlus,
    pub(crate) boards: Vec<Board>,
    pub(crate) members: Vec<Member>,
    member_index: HashMap<AgentId, usize>,
    pub(crate) cards: Vec<CardState>,
    pub(crate) seats: Vec<Seat>,
    pub(crate) runs: Vec<Run>,
    spans: Vec<HoldSpan>,
    outages: Vec<Outage>,
    rests: Vec<Rest>,
    agenda: Agenda,
    events: Vec<Event>,
    events_emitted: u64,
}

/// Boards and cards are numbered from 1, and an id is its number in hex.
fn index_in(id: &str) -> Option<usize> {
    usize::from_str_radix(id.split_once('_')?.1, 16)
        .ok()?
        .checked_sub(1)
}

impl World {
    /// An empty workspace at `now`, whose luck follows from `seed`.
    pub fn new(now: Time, seed: u64) -> Self {
        Self {
            policy_version: None,
            hub_takes_pushes: false,
            witnessed: Vec::new(),
            now,
            dice: Xoshiro256PlusPlus::seed_from_u64(seed),
            boards: Vec::new(),
            members: Vec::new(),
            member_index: HashMap::new(),
            cards: Vec::new(),
            seats: Vec::new(),
            runs: Vec::new(),
            spans: Vec::new(),
            outages: Vec::new(),
            rests: Vec::new(),
            agenda: Agenda::default(),
            events: Vec::new(),
            events_emitted: 0,
        }
    }

    /// The time that the world has reached.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Adds a board, with its window off.
    pub fn add_board(&mut self, name: &str, stages: impl IntoIterator<Item = Stage>) -> BoardId {
        let id = BoardId::from(self.boards.len() as u128 + 1);
        self.boards.push(Board {
            id: id.clone(),
            name: name.into(),
            stages: stages.into_iter().collect(),
            window_seconds: 0,
            over_budget: false,
            deleted: false,
            cards: Vec::new(),
            waiting: BTreeSet::new(),
            seats: Vec::new(),
            has_push_pending: false,
        });
        id
    }

    /// Adds a board with the lane `build`, for the capability `code`, and then `done`.
    pub fn add_simple_board(&mut self, name: &str) -> BoardId {
        self.add_board(name, simple_stages())
    }

    /// Adds an agent to the workspace, and to the rosters of its boards.
    pub fn add_agent(&mut self, agent: Agent) -> AgentId {
        let index = self.members.len();
        let id = AgentId::from(format!("agt_{}", agent.name).as_str());
        assert!(
            self.member_index.insert(id.clone(), index).is_none(),
            "two agents are called {id}"
        );
        let boards = agent.boards.clone();
        self.members.push(Member {
            id: id.clone(),
            principal: format!("prn_{:020x}", index + 1).as_str().into(),
            station_id: format!("station_{}", agent.name).as_str().into(),
            agent,
            last_dispatched_at: None,
            last_finished_at: None,
            last_model: None,
            working_on: Vec::new(),
        });
        for board in &boards {
            self.set_row(board, &id, Row::Enabled);
        }
        id
    }

    /// Every board, oldest first.
    pub fn boards(&self) -> &[Board] {
        &self.boards
    }

    /// A board.
    pub fn board(&self, id: &BoardId) -> &Board {
        &self.boards[self.board_at(id)]
    }

    /// A board, to change or delete.
    pub fn board_mut(&mut self, id: &BoardId) -> &mut Board {
        let index = self.board_at(id);
        &mut self.boards[index]
    }

    /// Every agent, oldest first.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// An agent, with its principal and its latest run.
    pub fn member(&self, id: &AgentId) -> &Member {
        &self.members[self.member_at(id)]
    }

    /// An agent's description, to change.
    pub fn agent_mut(&mut self, id: &AgentId) -> &mut Agent {
        let index = self.member_at(id);
        &mut self.members[index].agent
    }

    pub(crate) fn find_board(&self, id: &BoardId) -> Option<usize> {
        index_in(id.as_str()).filter(|&index| index < self.boards.len())
    }

    pub(crate) fn find_card(&self, card: &CardRef) -> Option<usize> {
        index_in(card.card_id.as_str())
            .filter(|&index| self.cards.get(index).is_some_and(|found| found.id == *card))
    }

    fn board_at(&self, id: &BoardId) -> usize {
        self.find_board(id)
            .unwrap_or_else(|| panic!("{id} is not in this world"))
    }

    fn card_at(&self, card: &CardRef) -> usize {
        self.find_card(card)
            .unwrap_or_else(|| panic!("{card} is not in this world"))
    }

    fn member_at(&self, id: &AgentId) -> usize {
        *self
            .member_index
            .get(id)
            .unwrap_or_else(|| panic!("{id} is not in this world"))
    }
}

impl Member {
    /// Its working runs, on all boards.
    pub fn in_flight(&self) -> usize {
        self.working_on.len()
    }

    pub(crate) fn last_heartbeat(&self, now: Time) -> Option<Time> {
        if self.in_flight() > 0 {
            Some(now)
        } else {
            self.last_finished_at
        }
    }

    pub(crate) fn fits(&self, stage: &Stage) -> bool {
        let has = |capability| self.agent.capabilities.contains(capability);
        match &stage.takers {
            Takers::Capable { all, any } => {
                all.iter().all(has) && (any.is_empty() || any.iter().any(has))
            }
            Takers::Only(agent) => *agent == self.id,
            Takers::People => false,
        }
    }

    pub(crate) fn is_full_on(&self, board: usize) -> bool {
        self.working_on.iter().filter(|&&on| on == board).count() >= self.agent.concurrency as usize
    }

    pub(crate) fn is_granted(&self, card: &Card) -> bool {
        card.grant
            .as_ref()
            .is_none_or(|grant| grant.contains(&self.id))
    }
}
