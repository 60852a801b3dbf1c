//! Claims, and how runs end.

use std::time::Duration;

use placement::{AgentId, BoardId, CardRef};

use super::{Card, CardState, Ending, Member, Parking, Run, State, Witnessed, World};

/// A card that fails this often at one stage is parked for a person.
const FAILURES_TO_PARK: u32 = 2;
/// A card whose review asks for changes this often is parked too.
const RETURNS_TO_PARK: u32 = 3;

impl World {
    /// An agent asks a board for work, and gets the card that SuperPipeline picks. The run lasts until
    /// [`end_run`](Self::end_run).
    pub fn claim(&mut self, agent: &AgentId, board: &BoardId) -> Option<CardRef> {
        let run = self.start_run(self.member_at(agent), self.board_at(board))?;
        Some(self.runs[run].card.clone())
    }

    /// Ends the run that has `card`.
    pub fn end_run(&mut self, card: &CardRef, ending: Ending) {
        let index = self.card_at(card);
        assert!(
            self.close_run(index, ending),
            "no agent is working on {card}"
        );
        match ending {
            Ending::Completed => self.advance(index),
            Ending::ChangesNeeded => self.send_back(index),
            Ending::Submitted => self.park(index, Parking::Review),
            Ending::Blocked => self.park(index, Parking::Blocked),
            Ending::Unmet | Ending::Crashed | Ending::Reclaimed => self.count_failure(index),
            Ending::Released | Ending::Moved => self.offer(index),
        }
    }

    /// Adds a card that has already had these runs, one after another and the last ending now. Each takes its
    /// agent's `run_time`. No event tells of them, so this gives a board a past.
    pub fn add_past_card(
        &mut self,
        board: &BoardId,
        card: Card,
        runs: &[(&AgentId, Ending)],
    ) -> CardRef {
        let present = self.now;
        let events_before = self.events.len();
        let takes_pushes = std::mem::take(&mut self.hub_takes_pushes);
        let length = |world: &Self, agent| world.member(agent).agent.run_time;
        let total: Duration = runs.iter().map(|(agent, _)| length(self, agent)).sum();
        self.now = present - total;
        let id = self.add_card(board, card);
        for &(agent, ending) in runs {
            assert!(self.card(&id).is_waiting(), "{id} cannot be run again");
            self.begin_run(self.member_at(agent), self.card_at(&id));
            self.now = self.now + length(self, agent);
            self.end_run(&id, ending);
        }
        self.events.truncate(events_before);
        self.hub_takes_pushes = takes_pushes;
        id
    }

    fn count_failure(&mut self, index: usize) {
        self.cards[index].failures_here += 1;
        if self.cards[index].failures_here < FAILURES_TO_PARK {
            self.offer(index);
        } else {
            self.park(index, Parking::RepeatedFailure);
        }
    }

    fn send_back(&mut self, index: usize) {
        self.cards[index].times_sent_back += 1;
        let card = &self.cards[index];
        let review = self.stage_of(card);
        match review.and_then(|stage| stage.returns_to.clone()) {
            Some(stage) if card.times_sent_back < RETURNS_TO_PARK => {
                self.enter(index, stage);
                self.offer(index);
            }
            _ => self.park(index, Parking::RepeatedFailure),
        }
    }

    /// Every run, by start.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// A card's runs, oldest first.
    pub fn attempts(&self, card: &CardRef) -> impl DoubleEndedIterator<Item = &Run> {
        self.card(card).runs.iter().map(|&run| &self.runs[run])
    }

    pub(super) fn start_run(&mut self, member: usize, board: usize) -> Option<usize> {
        let index = self.pick(&self.members[member], board)?;
        let card = &self.cards[index];
        if !self.members[member].is_granted(&card.card) {
            self.park(index, Parking::NotAuthorised);
            return None;
        }
        Some(self.begin_run(member, index))
    }

    fn begin_run(&mut self, member: usize, index: usize) -> usize {
        let card = &self.cards[index];
        let board = card.board;
        let agent = &self.members[member].agent;
        let model = agent.model.clone();
        let run = self.runs.len();
        self.runs.push(Run {
            id: format!("run_{}", run + 1).as_str().into(),
            card: card.id.clone(),
            stage: card.stage.clone(),
            agent: self.members[member].id.clone(),
            model: model.clone(),
            cost_usd: agent.cost_usd,
            under_hold: self.hold_on(card).map(|hold| hold.decision_id.clone()),
            ready_at: card.state_since,
            started_at: self.now,
            end: None,
        });
        self.cards[index].runs.push(run);
        self.set_state(index, State::Working);
        self.set_hold(index, None);
        let member = &mut self.members[member];
        member.working_on.push(board);
        member.last_dispatched_at = Some(self.now);
        member.last_model = model.or(member.last_model.take());
        run
    }

    /// The card held for the agent, or else the first in claim order that is open to all.
    fn pick(&self, member: &Member, board_index: usize) -> Option<usize> {
        let board = &self.boards[board_index];
        if board.waiting.is_empty()
            || board.deleted
            || board.over_budget
            || member.is_full_on(board_index)
        {
            return None;
        }
        let is_within_reach = |card: &CardState| {
            self.hold_on(card).map_or_else(
                || self.open_window(card).is_none(),
                |hold| hold.agent == member.id,
            ) && self.stage_of(card).is_some_and(|stage| member.fits(stage))
                && self.blockers(card).next().is_none()
        };
        let cards = board
            .waiting
            .iter()
            .map(|&index| (index, &self.cards[index]));
        let first = cards
            .filter(|(_, card)| is_within_reach(card))
            .min_by(|(_, a), (_, b)| {
                self.hold_on(a)
                    .is_none()
                    .cmp(&self.hold_on(b).is_none())
                    .then_with(|| a.claim_order(b))
            });
        first.map(|(index, _)| index)
    }

    /// Ends a card's working run and leaves the card as it is. False if it has none.
    pub(super) fn close_run(&mut self, index: usize, ending: Ending) -> bool {
        let card = &self.cards[index];
        let Some(&run) = card
            .runs
            .last()
            .filter(|&&run| self.runs[run].end.is_none())
        else {
            return false;
        };
        let member = self.member_at(&self.runs[run].agent);
        let (member, run) = (&mut self.members[member], &mut self.runs[run]);
        run.end = Some((self.now, ending));
        member.last_finished_at = Some(self.now);
        if let Some(slot) = member
            .working_on
            .iter()
            .position(|&board| board == card.board)
        {
            member.working_on.swap_remove(slot);
        }
        if let Some(succeeded) = ending.succeeded() {
            self.witnessed.push(Witnessed {
                board: card.id.board_id.clone(),
                stage: run.stage.clone(),
                agent: run.agent.clone(),
                succeeded,
                started_at: run.started_at,
                ended_at: self.now,
                score: None,
            });
        }
        true
    }
}
