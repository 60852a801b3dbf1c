//! Fairness between passes: cards that are already waiting get their turn beside an event's cards.
//!
//! Without this, a busy board's events would take every agent that comes free.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use placement::{Action, BoardId, CardRef, Plan, PrincipalId};
use store::notes::WaitQueue;

use crate::pass::Pass;

/// The sweep sees the rest of a line, and notes the next few.
const CARDS_A_LINE: usize = 5;
const LINES_A_BOARD: usize = 20;
const RIVALS_A_BOARD: usize = 32;

impl Pass<'_> {
    /// Waiting cards that the pass has not read, and that an agent which `plan` gives away could take.
    pub fn overlooked_cards(&self, plan: &Plan) -> Vec<CardRef> {
        let given = plan.steps.iter().filter_map(|step| match &step.action {
            Action::Hold { agent_id, .. } => Some(agent_id),
            _ => None,
        });
        let (given, view): (HashSet<_>, _) = (given.collect(), self.view());
        let own = self
            .boards
            .iter()
            .filter(|(_, board)| !board.whole)
            .map(|(id, board)| (id, &board.notes));
        let rivals = self
            .rivals
            .iter()
            .filter(|(id, _)| !self.boards.contains_key(*id));
        let mut cards = Vec::new();
        for (board, notes) in own.chain(rivals) {
            for line in &notes.lines {
                let wanted = line
                    .agents
                    .iter()
                    .filter(|agent| given.contains(agent))
                    .count();
                let unread = line
                    .cards
                    .iter()
                    .map(|card| CardRef::new(board, card))
                    .filter(|card| !view.cards.contains_key(card));
                // One more, in case the first has been claimed since.
                cards.extend(unread.take(if wanted > 0 { wanted + 1 } else { 0 }));
            }
        }
        cards.into_iter().sorted().collect()
    }

    /// Brings the boards' lines up to date with the cards that this pass has read.
    pub fn note_lines(&mut self, plan: &Plan) {
        let read: HashSet<_> = self.view().cards.keys().cloned().collect();
        let waiting = plan
            .steps
            .iter()
            .filter(|step| matches!(step.action, Action::Wait(_)))
            .collect_vec();
        let still_waiting: HashSet<_> = waiting.iter().map(|step| &step.card).collect();
        for (id, board) in &mut self.boards {
            let is_all_read = board.whole && board.trouble.is_none();
            for line in &mut board.notes.lines {
                line.cards.retain(|card| {
                    let card = CardRef::new(id, card);
                    !is_all_read && (still_waiting.contains(&card) || !read.contains(&card))
                });
            }
            board.notes.lines.retain(|line| !line.cards.is_empty());
        }
        for step in waiting {
            let Some(lines) = self
                .boards
                .get_mut(&step.card.board_id)
                .map(|board| &mut board.notes.lines)
            else {
                continue;
            };
            let card = &step.card.card_id;
            match lines.iter().position(|line| line.agents == step.hopefuls()) {
                _ if lines.iter().any(|line| line.cards.contains(card)) => {}
                Some(line) if lines[line].cards.len() < CARDS_A_LINE => {
                    lines[line].cards.push(card.clone())
                }
                None if lines.len() < LINES_A_BOARD => lines.push(WaitQueue {
                    agents: step.hopefuls().to_vec(),
                    cards: vec![card.clone()],
                }),
                _ => {}
            }
        }
    }

    /// Notes which boards of a sweep share agents. If there are too many, those with waiting cards come first.
    pub fn note_rivals(&mut self) {
        let mut boards_of = HashMap::<&PrincipalId, Vec<(bool, &BoardId)>>::new();
        for (id, board) in self.boards.iter().filter(|(_, board)| board.placing) {
            for row in board.notes.roster.last().into_iter().flatten() {
                boards_of
                    .entry(&row.principal_id)
                    .or_default()
                    .push((board.notes.lines.is_empty(), id));
            }
        }
        let mut rivals = Vec::new();
        for (id, board) in &self.boards {
            let sharing = board
                .notes
                .roster
                .last()
                .into_iter()
                .flatten()
                .filter_map(|row| boards_of.get(&row.principal_id));
            let others = sharing
                .flatten()
                .filter(|(_, other)| *other != id)
                .unique()
                .sorted()
                .take(RIVALS_A_BOARD);
            rivals.push(others.map(|(_, other)| (*other).clone()).sorted().collect());
        }
        for (board, rivals) in self.boards.values_mut().zip(rivals) {
            board.notes.rivals = rivals;
        }
    }
}
