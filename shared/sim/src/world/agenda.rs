//! What each agent's loop is doing, and when it next acts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use placement::Time;

use super::{Ending, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doing {
    Idling,
    BackingOff,
    Working { run: usize, result: RunResult },
}

/// One agent's loop on one board.
#[derive(Debug)]
pub(crate) struct Seat {
    pub(super) member: usize,
    pub(super) board: usize,
    pub(super) row: Row,
    pub(super) doing: Doing,
    /// When it next acts. An entry of the agenda at any other time has been overtaken.
    pub(super) due: Time,
}

/// What happens by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    Cycle { seat: usize },
    Push { board: usize },
}

pub(super) type Agenda = BinaryHeap<Reverse<(Time, Due)>>;

/// How a run ends, and whether it leaves its card with a wrong result that nobody has noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RunResult {
    pub ending: Ending,
    pub leaves_flaw: bool,
}
