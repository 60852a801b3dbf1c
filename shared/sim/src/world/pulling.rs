//! The passing of time: AgentPod's loops, one for each agent on each board, which claim and work.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::Itertools;
use placement::{AgentId, BoardId, Time};
use rand::RngExt;

use super::agenda::{Doing, Due, Seat};
use super::{Member, Rest, Row, World};

/// How long a loop waits after a call that failed, or on finding its station not ready.
const BACK_OFF: Duration = Duration::from_secs(30);
/// SuperPipeline sends `work.available` on an alarm, this long after the first cause since it last did.
const PUSH_ALARM: Duration = Duration::from_secs(5);
/// How long the loops then take to claim. They race, so each gets its own share of this.
const PUSH_LATENCY: Duration = Duration::from_millis(500);

impl World {
    /// Puts an agent on a board's roster, switches its row, or takes it off.
    pub fn set_row(&mut self, board: &BoardId, agent: &AgentId, row: Row) {
        let (board, member) = (self.board_at(board), self.member_at(agent));
        if let Some(&seat) = self.boards[board]
            .seats
            .iter()
            .find(|&&seat| self.seats[seat].member == member)
        {
            self.seats[seat].row = row;
            return;
        }
        self.add_seat(board, member, row);
    }

    /// Gives an agent one more loop on a board, with no roster row. It runs a card in each, if its
    /// concurrency allows.
    pub fn add_direct_loop(&mut self, board: &BoardId, agent: &AgentId) {
        self.add_seat(self.board_at(board), self.member_at(agent), Row::Direct);
    }

    fn add_seat(&mut self, board: usize, member: usize, row: Row) {
        let seat = self.seats.len();
        self.boards[board].seats.push(seat);
        self.seats.push(Seat {
            member,
            board,
            row,
            doing: Doing::Idling,
            due: self.now,
        });
        let phase = self.members[member]
            .agent
            .poll_every
            .mul_f64(self.dice.random());
        self.schedule(seat, Doing::Idling, phase);
    }

    /// A board's roster: each agent with a row, and whether that is enabled.
    pub fn roster(&self, board: &BoardId) -> impl Iterator<Item = (&Member, bool)> {
        let seats = self
            .find_board(board)
            .into_iter()
            .flat_map(|board| &self.boards[board].seats);
        let rows = seats.map(|&seat| &self.seats[seat]);
        rows.filter(|seat| matches!(seat.row, Row::Enabled | Row::Disabled))
            .map(|seat| (&self.members[seat.member], seat.row == Row::Enabled))
    }

    /// Every agent that has a loop on a board, with a roster row or without.
    pub(crate) fn pullers(&self, board: &BoardId) -> impl Iterator<Item = &Member> {
        let seats = self.board(board).seats.iter();
        let members = seats.map(|&seat| self.seats[seat].member).dedup();
        members.map(|member| &self.members[member])
    }

    /// The earliest time at which an agent may act by itself.
    pub fn next_due(&self) -> Option<Time> {
        self.agenda.peek().map(|&Reverse((due, _))| due)
    }

    /// Lets the agents claim and finish up to `time`. Time never runs backwards.
    pub fn advance_to(&mut self, time: Time) {
        while self.step_towards(time) {}
    }

    /// Lets the next agent that is due by `time` act. If none is, goes to `time` and returns false.
    pub fn step_towards(&mut self, time: Time) -> bool {
        let Some(&Reverse((at, due))) = self.agenda.peek().filter(|next| next.0.0 <= time) else {
            self.now = self.now.max(time);
            return false;
        };
        self.agenda.pop();
        self.now = at;
        match due {
            Due::Cycle { seat } if self.seats[seat].due == at => self.cycle(seat),
            Due::Cycle { .. } => {}
            Due::Push { board } => self.push(board),
        }
        true
    }

    /// Sets the alarm on which SuperPipeline sends `work.available`, unless it is set.
    pub(super) fn announce_work(&mut self, card: usize) {
        let board = self.cards[card].board;
        if self.hub_takes_pushes && !self.boards[board].has_push_pending {
            self.boards[board].has_push_pending = true;
            let alarm = (self.now + PUSH_ALARM, Due::Push { board });
            self.agenda.push(Reverse(alarm));
        }
    }

    /// Ends the wait of every idle loop on a board, and of none that rests.
    fn push(&mut self, board: usize) {
        self.boards[board].has_push_pending = false;
        if self.is_down() {
            return;
        }
        for seat in self.boards[board].seats.clone() {
            let latency = PUSH_LATENCY.mul_f64(self.dice.random());
            if self.seats[seat].doing == Doing::Idling && self.now + latency < self.seats[seat].due
            {
                self.schedule(seat, Doing::Idling, latency);
            }
        }
    }

    fn cycle(&mut self, seat: usize) {
        let Seat {
            member,
            board,
            row,
            doing,
            ..
        } = self.seats[seat];
        if let Doing::Working { run, result } = doing
            && self.runs[run].end.is_none()
        {
            if self.is_down() {
                return self.rest(seat, doing);
            }
            let card = self.runs[run].card.clone();
            let index = self.card_at(&card);
            self.cards[index].is_flawed = result.leaves_flaw;
            self.end_run(&card, result.ending);
        }
        let agent = &self.members[member].agent;
        let poll_every = agent.poll_every;
        let polls = agent.pulls
            && agent.halts_at.is_none_or(|halt| self.now < halt)
            && matches!(row, Row::Enabled | Row::Direct);
        if !agent.ready || (polls && self.is_down()) {
            self.rest(seat, Doing::BackingOff);
        } else if polls && let Some(run) = self.start_run(member, board) {
            let effort = self.effort(member, self.card_at(&self.runs[run].card));
            let result = effort.result;
            self.runs[run].cost_usd = effort.cost_usd;
            self.schedule(seat, Doing::Working { run, result }, effort.length);
        } else {
            self.schedule(seat, Doing::Idling, poll_every);
        }
    }

    fn rest(&mut self, seat: usize, doing: Doing) {
        self.schedule(seat, doing, BACK_OFF);
        let seat = &self.seats[seat];
        self.rests.push(Rest {
            agent: self.members[seat.member].id.clone(),
            board: self.boards[seat.board].id.clone(),
            from: self.now,
            to: seat.due,
        });
    }

    fn schedule(&mut self, index: usize, doing: Doing, wait: Duration) {
        let seat = &mut self.seats[index];
        // Never at this same instant, or a loop with no wait would stop the clock.
        (seat.doing, seat.due) = (doing, self.now + wait.max(Duration::from_millis(1)));
        self.agenda
            .push(Reverse((seat.due, Due::Cycle { seat: index })));
    }
}
