//! The examples that a model is trained on, packed small, and the table of numbers that they make.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use itertools::Itertools;
use placement::{AgentId, BoardId, StageKey, Time};

use crate::features::{CARD_INPUTS, OWN_INPUTS, card_values, log_odds};
use crate::tags::tags_of;
use crate::{Lesson, TrackRecords};

/// The inputs that every model of this release weighs, before its tags.
pub(crate) const FIXED_WIDTH: usize = OWN_INPUTS.len() + CARD_INPUTS.len();
/// A model weighs the commonest tags: at most this many, each seen at least so often.
const MAX_TAGS: usize = 64;
const LEAST_TAG_EXAMPLES: usize = 20;
/// The table of numbers is kept within this size, by leaving out the oldest examples.
const MAX_CELLS: usize = FIXED_WIDTH * TrainingSet::CAPACITY;

type Seat = (AgentId, BoardId, StageKey);

/// An example in about 120 bytes, so that a million fit a small function.
#[derive(Debug)]
struct Packed {
    at: Time,
    card: u64,
    seat: Arc<Seat>,
    own: [f64; OWN_INPUTS.len()],
    chance: Option<f32>,
    priority: f32,
    tries: u32,
    tags: Box<[u32]>,
    success: bool,
}

/// The examples to train on, gathered from the newest back.
#[derive(Debug, Default)]
pub struct TrainingSet {
    newest_first: Vec<Packed>,
    seats: HashSet<Arc<Seat>>,
    tag_numbers: HashMap<String, u32>,
    pub(crate) dataset_rows: usize,
}

/// An example that is ready to be fitted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample<'a> {
    packed: &'a Packed,
    /// The log odds of the chance that the records gave it.
    record: f64,
}

/// The examples of one training, oldest first, and the tags that it weighs.
#[derive(Debug)]
pub(crate) struct Table<'a> {
    pub samples: Vec<Sample<'a>>,
    pub tags: Vec<(&'a str, u32)>,
}

impl TrainingSet {
    /// A set holds at most this many examples: the newest.
    pub const CAPACITY: usize = 1_000_000;

    /// How many examples it has.
    pub fn examples(&self) -> usize {
        self.newest_first.len()
    }

    /// Whether it takes no more.
    pub fn is_full(&self) -> bool {
        self.examples() == Self::CAPACITY
    }

    /// Adds a lesson that is no newer than any before it, unless the set is full.
    pub fn add_older(&mut self, lesson: Lesson) {
        if self.is_full() {
            return;
        }
        self.dataset_rows += lesson.rows;
        let Some(example) = lesson.example else {
            return;
        };
        let worker = example.model.as_deref().unwrap_or(example.agent.as_str());
        let tags = tags_of(&example.facts, worker).into_iter();
        let tags = tags.map(|tag| self.number_of(tag)).collect();
        let card = BuildHasherDefault::<DefaultHasher>::default()
            .hash_one((&example.board, &example.card));
        let seat = Arc::new((example.agent, example.board, example.stage));
        let seat = self.seats.get(&seat).cloned().unwrap_or(seat);
        self.seats.insert(seat.clone());
        self.newest_first.push(Packed {
            at: lesson.at,
            card,
            seat,
            own: example.features,
            chance: example.chance.map(|chance| chance as f32),
            priority: example.facts.priority as f32,
            tries: example.facts.tries,
            tags,
            success: example.success,
        });
    }

    /// A decision from before we kept records, or an imported one, has no chance. The examples before it stand in.
    pub(crate) fn table(&self) -> Table<'_> {
        let tags = self.commonest_tags();
        let most = MAX_CELLS / (FIXED_WIDTH + tags.len());
        let mut earlier = TrackRecords::default();
        let mut samples = Vec::new();
        for packed in self.newest_first.iter().take(most).rev() {
            let (agent, board, stage) = &*packed.seat;
            let record = match packed.chance {
                Some(chance) => log_odds(chance.into()),
                None => earlier.of(agent, board, stage)[1],
            };
            earlier.add(agent, board, stage, packed.success);
            samples.push(Sample { packed, record });
        }
        Table { samples, tags }
    }

    fn number_of(&mut self, tag: String) -> u32 {
        let next = self.tag_numbers.len() as u32;
        *self.tag_numbers.entry(tag).or_insert(next)
    }

    fn commonest_tags(&self) -> Vec<(&str, u32)> {
        let counts = self.newest_first.iter().flat_map(|it| &it.tags).counts();
        (self.tag_numbers.iter())
            .filter(|(_, number)| counts[number] >= LEAST_TAG_EXAMPLES)
            .sorted_by_key(|(name, number)| (Reverse(counts[number]), *name))
            .map(|(name, number)| (name.as_str(), *number))
            .take(MAX_TAGS)
            .collect()
    }
}

impl Sample<'_> {
    pub fn at(&self) -> Time {
        self.packed.at
    }

    /// The same for all examples of one card.
    pub fn card(&self) -> u64 {
        self.packed.card
    }

    pub fn success(&self) -> bool {
        self.packed.success
    }

    /// Its row of the table: its own inputs, the card's, and then `tags`.
    pub fn values(&self, tags: &[(&str, u32)]) -> impl Iterator<Item = f64> {
        let packed = self.packed;
        let of_card = card_values(self.record, packed.priority.into(), packed.tries);
        let has = |(_, tag): &(&str, u32)| f64::from(packed.tags.contains(tag));
        let own = packed.own.into_iter();
        own.chain(of_card).chain(tags.iter().map(has))
    }
}
