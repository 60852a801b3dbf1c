//! The read of one board, under way.

use std::collections::{BTreeMap, HashMap};

use placement::{
    AgentId, AgentState, BoardId, Card, CardId, CardRef, CardSnapshot, CardState, Eligibility,
    NotReady, Observation, Stage, Time,
};
use store::StoreError;
use store::health::Dependency;
use suite::SuiteError;

use super::reader::Reader;
use crate::PassOutcome;
use crate::monitor::table_fault;
use crate::pass_state::{BoardRead, PassState};

/// Whether the read of single cards may use a cached roster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Freshness {
    Cached,
    Fresh,
}

pub(super) struct BoardReading<'a> {
    pub reader: &'a Reader<'a>,
    pub id: BoardId,
    pub read: BoardRead,
    pub freshness: Freshness,
    pub cards: BTreeMap<CardId, CardSnapshot>,
    pub agents: HashMap<AgentId, AgentState>,
    /// Eligibility that was read together with its card.
    pub eligibility: HashMap<CardId, Result<Eligibility, SuiteError>>,
    /// Whether the roster has been asked for, if it was too old.
    pub has_asked_for_roster: bool,
    /// The cards that could not be read, wholly or in part.
    pub failed_cards: BTreeMap<CardId, PassOutcome>,
    /// Why no card of the board could be.
    pub failed: Option<PassOutcome>,
}

impl<'a> BoardReading<'a> {
    pub fn new(reader: &'a Reader<'a>, read: BoardRead, freshness: Freshness) -> Self {
        Self {
            reader,
            id: read.board.board_id.clone(),
            freshness: if read.whole {
                Freshness::Fresh
            } else {
                freshness
            },
            read,
            cards: BTreeMap::new(),
            agents: HashMap::new(),
            eligibility: HashMap::new(),
            has_asked_for_roster: false,
            failed_cards: BTreeMap::new(),
            failed: None,
        }
    }

    pub fn add_card(
        &mut self,
        id: CardId,
        state: CardState,
        card: Option<Card>,
        read_at: Time,
    ) -> &mut CardSnapshot {
        self.read
            .wakes
            .extend(state.wake.map(|wake| (id.clone(), wake)));
        let not_ready = card.as_ref().and_then(|card| self.not_ready(card));
        let observation = card.map_or(Observation::Gone, |card| Observation::Seen(Box::new(card)));
        let seen = CardSnapshot {
            placing: self.read.placing,
            read_with_board: self.read.whole,
            last_outage: self.read.monitor.last_outage(read_at),
            ..CardSnapshot::new(state, observation, not_ready, read_at)
        };
        self.cards.entry(id).insert_entry(seen).into_mut()
    }

    pub fn stage_of(&self, card: &Card) -> Option<&Stage> {
        self.read
            .cache
            .stages
            .last()?
            .iter()
            .find(|stage| stage.key == card.stage)
    }

    fn not_ready(&self, card: &Card) -> Option<NotReady> {
        card.not_ready(self.stage_of(card))
    }

    /// The time before which a roster or a load is too old for this read.
    pub fn oldest_load(&self) -> Time {
        match self.freshness {
            Freshness::Cached => self.reader.oldest_cache(),
            Freshness::Fresh => self.reader.started_at,
        }
    }

    /// With an agent's state unread, nothing that was seen of the cards can be acted on.
    pub fn fail_on_table(&mut self, error: &StoreError) {
        let outcome = self
            .read
            .monitor
            .failed(Dependency::Table, table_fault(error));
        for card in std::mem::take(&mut self.cards).into_keys() {
            self.failed_cards.insert(card, outcome.clone());
        }
        self.failed = Some(outcome);
    }

    pub fn add_to(self, pass: &mut PassState) {
        for (card, outcome) in self.failed_cards {
            pass.give_up(CardRef::new(&self.id, &card), outcome);
        }
        // A card that lacks only its pool or its runs is both failed and read: its decisions may still settle.
        let cards = self
            .cards
            .into_iter()
            .map(|(card, seen)| (CardRef::new(&self.id, &card), seen));
        pass.snapshot.cards.extend(cards);
        pass.snapshot.agents.extend(self.agents);
        pass.outcomes
            .boards
            .extend(self.failed.map(|outcome| (self.id.clone(), outcome)));
        pass.boards.insert(self.id, self.read);
    }
}
