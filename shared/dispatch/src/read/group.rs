//! Cards with one stage and grant, which one eligibility answer serves.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use placement::{BoardId, CardId, CardRef, Eligibility, NotReady, Stage};
use suite::SuiteError;

use super::sources::Sources;

/// A group's eligibility is asked through its next card when one fails, but only this often.
const FAILED_READS_A_GROUP: usize = 2;

pub(super) struct Group {
    pub stage: Stage,
    pub cards: Vec<CardId>,
    pub answers: BTreeMap<CardId, Result<Eligibility, SuiteError>>,
}

impl Group {
    /// An answer that holds for the whole group.
    pub fn eligibility(&self) -> Option<&Eligibility> {
        let mut answers = self.answers.values().flatten();
        answers.find(|answer| answer.reasons.is_empty() && answer.stage == self.stage.key)
    }

    /// What keeps every card of the group from being claimed.
    pub fn obstacle(&self) -> Option<NotReady> {
        let answers = self
            .answers
            .values()
            .flatten()
            .filter(|answer| answer.stage == self.stage.key);
        answers
            .filter_map(not_ready)
            .find(|why| matches!(why, NotReady::OverBudget | NotReady::NotALane))
    }

    pub fn failures(&self) -> impl Iterator<Item = &SuiteError> {
        let errors = self
            .answers
            .values()
            .filter_map(|answer| answer.as_ref().err());
        errors.filter(|error| !error.is_gone())
    }

    pub fn is_answered(&self) -> bool {
        self.eligibility().is_some() || self.obstacle().is_some()
    }

    /// Asks card by card until an answer holds for the rest, or shows that none will.
    pub async fn ask(&mut self, sources: &Sources<'_>, board: &BoardId) {
        for card in self.cards.clone() {
            if self.is_answered() || self.failures().count() >= FAILED_READS_A_GROUP {
                return;
            }
            if let Entry::Vacant(unasked) = self.answers.entry(card) {
                let card = CardRef::new(board, unasked.key());
                unasked.insert(sources.eligibility(&card).await.0);
            }
        }
    }
}

pub(super) fn not_ready(answer: &Eligibility) -> Option<NotReady> {
    Some(match answer.reasons.first()?.as_str() {
        "board_over_budget" => NotReady::OverBudget,
        "stage_not_agent_claimable" => NotReady::NotALane,
        "card_held_back" => NotReady::HeldBack,
        // This includes `card_not_ready`: a claim since the card was read, which the next read will show.
        _ => NotReady::NotClaimable,
    })
}
