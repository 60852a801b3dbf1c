//! What one pass has read and done so far.

use std::collections::{BTreeMap, HashMap};

use placement::{Board, BoardId, Card, CardEvent, CardId, CardRef, Rules, Snapshot, Time};
use store::cache::{BoardCache, BoardMemory};
use store::records::{StoredPriors, StoredRecords};

use crate::monitor::Monitor;
use crate::{Outcomes, PassOutcome, Purpose};

/// What has been counted of a board's runs, and of each model's on any board.
#[derive(Debug)]
pub(crate) struct Counts {
    pub stored: StoredRecords,
    pub priors: StoredPriors,
}

/// What a pass knows of one board, besides its cards.
#[derive(Debug)]
pub(crate) struct BoardRead {
    pub board: Board,
    /// Whether it is opted in and not paused.
    pub placing: bool,
    /// Whether the pass covers all its cards, or only some.
    pub whole: bool,
    /// What the table had when the pass began.
    pub stored: BoardMemory,
    pub cache: BoardCache,
    pub monitor: Monitor,
    /// The timers that its cards had when they were read.
    pub wakes: HashMap<CardId, Time>,
    /// Any one of its cards, with which a failing read can be tried again.
    pub sample_card: Option<CardId>,
    /// How many cards were inside their window, and new to us, when the whole board was read.
    pub unannounced: usize,
    /// Whether it has due cards, and no roster could give any of them an agent.
    pub is_full: bool,
    /// Absent if the records could not be read.
    pub counts: Option<Counts>,
    /// Its newest cards that have had a run, if the whole board was read and some are uncounted.
    pub past: Vec<Card>,
}

impl BoardRead {
    pub fn new(board: Board, memory: BoardMemory, purpose: Purpose) -> Self {
        Self {
            board,
            placing: false,
            whole: false,
            cache: memory.cache.clone(),
            monitor: Monitor::new(memory.health.clone(), purpose),
            stored: memory,
            wakes: HashMap::new(),
            sample_card: None,
            unannounced: 0,
            is_full: false,
            counts: None,
            past: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct PassState {
    pub snapshot: Snapshot,
    pub boards: BTreeMap<BoardId, BoardRead>,
    pub outcomes: Outcomes,
    /// What has been committed, for the counters.
    pub events: Vec<CardEvent>,
}

impl PassState {
    pub fn new(rules: Rules) -> Self {
        Self {
            snapshot: Snapshot::new(rules),
            boards: BTreeMap::new(),
            outcomes: Outcomes::default(),
            events: Vec::new(),
        }
    }

    /// Ends the pass's work on `card`. What was read of it no longer counts.
    pub fn give_up(&mut self, card: CardRef, outcome: PassOutcome) {
        self.snapshot.cards.remove(&card);
        self.outcomes.cards.insert(card, outcome);
    }
}
