//! Claims, and how runs end.

use placement::{AgentId, BoardId, CardRef, RunId, StageKey, Time};
use strum::IntoStaticStr;

use super::{CardState, Member, State, Witnessed, World};

/// A card that fails this often at one stage is parked for a person.
const FAILURES_TO_PARK: u32 = 2;

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Ending {
    /// The card goes on.
    Completed,
    /// The card is queued again, or parked if it has failed here before.
    Crashed,
    /// The card is queued again, with no penalty.
    Released,
}

/// One agent's attempt at one card.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Its id.
    pub id: RunId,
    /// The card.
    pub card: CardRef,
    /// The card's stage.
    pub stage: StageKey,
    /// Who claimed it.
    pub agent: AgentId,
    /// The decision id of the hold that it was claimed under. With none, it was plainly pulled.
    pub under_hold: Option<String>,
    /// When the card became ready.
    pub ready_at: Time,
    /// When it was claimed.
    pub started_at: Time,
    /// When and how it ended.
    pub end: Option<(Time, Ending)>,
}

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
        let failures = &mut self.cards[index].failures_here;
        *failures += u32::from(ending == Ending::Crashed);
        match ending {
            Ending::Completed => self.advance(index),
            Ending::Crashed if *failures >= FAILURES_TO_PARK => {
                self.set_state(index, State::InputRequired)
            }
            Ending::Crashed | Ending::Released => {
                self.submit(index);
                self.announce_work(index);
            }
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
            self.set_state(index, State::InputRequired);
            return None;
        }
        let run = self.runs.len();
        self.runs.push(Run {
            id: format!("run_{}", run + 1).as_str().into(),
            card: card.id.clone(),
            stage: card.stage.clone(),
            agent: self.members[member].id.clone(),
            under_hold: self.hold_on(card).map(|hold| hold.decision_id.clone()),
            ready_at: card.state_since,
            started_at: self.now,
            end: None,
        });
        self.cards[index].runs.push(run);
        self.set_state(index, State::Working);
        self.set_hold(index, None);
        self.members[member].working_on.push(board);
        self.members[member].last_dispatched_at = Some(self.now);
        Some(run)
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
        if ending != Ending::Released {
            self.witnessed.push(Witnessed {
                board: card.id.board_id.clone(),
                stage: run.stage.clone(),
                agent: run.agent.clone(),
                succeeded: ending == Ending::Completed,
                started_at: run.started_at,
                ended_at: self.now,
                score: None,
            });
        }
        true
    }
}
