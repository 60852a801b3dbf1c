//! A card's way across its board, and what people do to it.

use std::time::Duration;

use placement::{BoardId, CardId, CardRef, StageKey, Time};

use super::{Card, CardState, Ending, Event, Parking, Stage, State, Takers, World};

impl World {
    /// Adds a card, which is ready at once.
    pub fn add_card(&mut self, board: &BoardId, card: Card) -> CardRef {
        let (index, board_index) = (self.cards.len(), self.board_at(board));
        let id = CardRef::new(board, &CardId::from(index as u128 + 1));
        let board = &mut self.boards[board_index];
        board.cards.push(index);
        self.cards.push(CardState {
            id: id.clone(),
            stage: card
                .starts_at
                .clone()
                .unwrap_or_else(|| board.stages[0].key.clone()),
            card,
            state: State::Submitted,
            created_at: self.now,
            stage_since: self.now,
            state_since: self.now,
            archived_at: None,
            deleted: false,
            board: board_index,
            runs: Vec::new(),
            parked_for: None,
            is_flawed: false,
            failures_here: 0,
            times_sent_back: 0,
            window_until: None,
            hold: None,
            open_span: None,
        });
        self.offer(index);
        id
    }

    /// Every card, oldest first.
    pub fn cards(&self) -> &[CardState] {
        &self.cards
    }

    /// A card.
    pub fn card(&self, card: &CardRef) -> &CardState {
        &self.cards[self.card_at(card)]
    }

    /// The cards that wait for an agent on a board, oldest first.
    pub fn waiting(&self, board: &BoardId) -> impl ExactSizeIterator<Item = &CardState> {
        self.board(board)
            .waiting
            .iter()
            .map(|&index| &self.cards[index])
    }

    /// A person moves a card. Its run ends; its hold stays, and is live whenever the card is at its stage.
    pub fn move_card(&mut self, card: &CardRef, stage: &str) {
        let index = self.card_at(card);
        self.close_run(index, Ending::Moved);
        self.enter(index, stage.into());
        self.submit(index);
    }

    /// A person puts a parked card back in its queue, with two more tries.
    pub fn resume(&mut self, card: &CardRef) {
        let index = self.card_at(card);
        self.cards[index].failures_here = 0;
        self.offer(index);
    }

    /// A person approves the work that was submitted for a card, which goes on.
    pub fn approve(&mut self, card: &CardRef) {
        self.advance(self.card_at(card));
    }

    /// A person rejects the work that was submitted for a card, which ends there.
    pub fn reject(&mut self, card: &CardRef) {
        self.set_state(self.card_at(card), State::Rejected);
    }

    /// A person archives a card.
    pub fn archive(&mut self, card: &CardRef) {
        let index = self.card_at(card);
        self.cards[index].archived_at = Some(self.now);
        self.boards[self.cards[index].board].waiting.remove(&index);
    }

    /// A person deletes a card, and its run and hold with it.
    pub fn delete_card(&mut self, card: &CardRef) {
        let index = self.card_at(card);
        self.close_run(index, Ending::Released);
        self.archive(card);
        self.set_hold(index, None);
        self.cards[index].deleted = true;
    }

    /// The events since the last call, oldest first.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// An event called `name` about `card` as it stands, for a test to deliver itself.
    pub fn event(&mut self, name: &'static str, card: &CardRef) -> Event {
        self.events_emitted += 1;
        let card = self.card(card);
        Event {
            name,
            sequence: self.events_emitted,
            card: card.id.clone(),
            stage: card.stage.clone(),
            at: self.now,
            window_until: self.open_window(card),
        }
    }

    pub(crate) fn stage_of(&self, card: &CardState) -> Option<&Stage> {
        self.boards[card.board]
            .stages
            .iter()
            .find(|stage| stage.key == card.stage)
    }

    pub(crate) fn is_for_agents(&self, card: &CardState) -> bool {
        self.stage_of(card)
            .is_some_and(|stage| stage.takers != Takers::People)
    }

    pub(crate) fn blockers(&self, card: &CardState) -> impl Iterator<Item = &CardState> {
        let blockers = card
            .card
            .blocked_by
            .iter()
            .map(|blocker| self.card(blocker));
        blockers.filter(|blocker| blocker.state != State::Completed)
    }

    pub(crate) fn open_window(&self, card: &CardState) -> Option<Time> {
        card.window_until
            .filter(|&until| self.now < until && self.boards[card.board].window_seconds > 0)
    }

    pub(super) fn set_state(&mut self, index: usize, state: State) {
        let card = &mut self.cards[index];
        card.state = state;
        card.state_since = self.now;
        card.window_until = None;
        card.parked_for = None;
        let card = &self.cards[index];
        let (board, is_queued) = (card.board, card.is_waiting() && self.is_for_agents(card));
        let waiting = &mut self.boards[board].waiting;
        match is_queued {
            true => waiting.insert(index),
            false => waiting.remove(&index),
        };
    }

    pub(super) fn park(&mut self, index: usize, why: Parking) {
        self.set_state(index, State::InputRequired);
        self.cards[index].parked_for = Some(why);
    }

    /// Queues a card, and tells the agents.
    pub(super) fn offer(&mut self, index: usize) {
        self.submit(index);
        self.announce_work(index);
    }

    /// Puts a card in its stage's queue, which opens its window.
    fn submit(&mut self, index: usize) {
        self.set_state(index, State::Submitted);
        let card = &self.cards[index];
        let window = self.boards[card.board].window_seconds;
        let is_ready =
            card.is_waiting() && self.is_for_agents(card) && self.blockers(card).next().is_none();
        if window > 0 && is_ready {
            let id = card.id.clone();
            self.cards[index].window_until = Some(self.now + Duration::from_secs(window.into()));
            let event = self.event("card.ready", &id);
            self.events.push(event);
        }
    }

    /// Sends a card on from a stage whose work is done.
    pub(super) fn advance(&mut self, index: usize) {
        let (next, is_done) = self.next_stage(&self.cards[index]);
        if let Some(key) = next {
            self.enter(index, key);
        }
        if is_done {
            self.complete(index);
        } else {
            self.offer(index);
        }
    }

    /// The stage after a card's own, and whether the card is complete on getting there.
    fn next_stage(&self, card: &CardState) -> (Option<StageKey>, bool) {
        if !card.card.route.is_empty() {
            let mut ahead = card.card.route.iter().skip_while(|key| **key != card.stage);
            let next = ahead.nth(1).cloned();
            let is_done = next.is_none();
            return (next, is_done);
        }
        let stages = self.boards[card.board].stages.iter();
        let mut ahead = stages.skip_while(|stage| stage.key != card.stage).skip(1);
        let next = ahead.next();
        let is_done =
            ahead.next().is_none() && next.is_none_or(|stage| stage.takers == Takers::People);
        (next.map(|stage| stage.key.clone()), is_done)
    }

    fn complete(&mut self, index: usize) {
        self.set_state(index, State::Completed);
        let done = &self.cards[index];
        let waiting = self.boards[done.board].waiting.iter().copied();
        let blocked: Vec<_> = waiting
            .filter(|&other| self.cards[other].card.blocked_by.contains(&done.id))
            .collect();
        for other in blocked {
            self.offer(other);
        }
    }

    pub(super) fn enter(&mut self, index: usize, stage: StageKey) {
        let card = &mut self.cards[index];
        (card.stage, card.stage_since, card.failures_here) = (stage, self.now, 0);
        self.trace_hold(index);
    }
}
