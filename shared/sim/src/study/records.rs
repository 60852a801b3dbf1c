//! The dispatcher's records of how runs went, counted at each sweep.

use std::collections::HashMap;

use itertools::Itertools;
use placement::{BoardId, BoardRecords, CardRef, Counting, ModelPriors, Pool, Rules, Time, Usd};

use super::reads;
use crate::{Board, State, World};

/// A count is shown this many cards that it has seen the end of, from which it takes the usual priority. The
/// dispatcher shows it more, to no other effect.
const ENDED_CARDS_SHOWN: usize = 100;

#[derive(Default)]
struct Counted {
    records: BoardRecords,
    /// So many of the board's oldest cards had ended when it was last counted.
    ended_cards: usize,
}

pub(super) struct Records {
    worth: Option<Usd>,
    opted_in_at: Time,
    boards: HashMap<BoardId, Counted>,
    priors: ModelPriors,
}

impl Records {
    /// `worth` is that of every board, if it is set by hand.
    pub fn new(worth: Option<Usd>, opted_in_at: Time) -> Self {
        Self {
            worth,
            opted_in_at,
            boards: HashMap::new(),
            priors: ModelPriors::default(),
        }
    }

    /// Counts the runs that have ended since the last time. The first time, that is the boards' past.
    pub fn count(&mut self, world: &World, rules: &Rules) {
        for board in world.boards() {
            self.count_board(world, board, rules);
        }
        let in_order = world
            .boards()
            .iter()
            .map(|board| &self.boards[&board.id].records);
        self.priors = ModelPriors::of(in_order);
    }

    pub fn apply_to(&self, pool: &mut Pool, board: &BoardId, rules: &Rules, now: Time) {
        if let Some(Counted { records, .. }) = self.boards.get(board) {
            pool.apply_records(records, &self.priors, self.worth, rules, now);
        }
    }

    fn count_board(&mut self, world: &World, board: &Board, rules: &Rules) {
        let counted = self.boards.entry(board.id.clone()).or_default();
        let from = |first: usize| {
            board.cards[first..]
                .iter()
                .map(|&index| &world.cards[index])
        };
        let cards = from(counted.ended_cards.saturating_sub(ENDED_CARDS_SHOWN))
            .filter(|card| card.attempt_count() > 0)
            .map(|card| reads::card(world, &card.id))
            .collect_vec();
        let attempts = counted.records.uncounted(&cards).into_iter().map(|card| {
            let runs = reads::attempts(world, &CardRef::new(&board.id, &card.id));
            (card.id.clone(), runs)
        });
        counted.records.count(Counting {
            cards: &cards,
            attempts: &attempts.collect(),
            opted_in_at: self.opted_in_at,
            rules,
            now: world.now(),
        });
        counted.ended_cards += from(counted.ended_cards)
            .take_while(|card| !matches!(card.state, State::Submitted | State::Working))
            .count();
    }
}
