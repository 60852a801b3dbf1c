//! Times when SuperPipeline is down for everyone, and the rests that agents take because of it.

use placement::{AgentId, BoardId, Time};

use super::World;

/// A stretch of time in which SuperPipeline answered nobody.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outage {
    /// When it went down.
    pub from: Time,
    /// When it came back, if it has.
    pub to: Option<Time>,
}

/// A stretch of time in which an agent did not poll a board, because its last call failed or its station was
/// not ready. The roster does not show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rest {
    /// Who rested.
    pub agent: AgentId,
    /// The board that it did not poll.
    pub board: BoardId,
    /// When the rest began.
    pub from: Time,
    /// When the agent tried again, or will.
    pub to: Time,
}

impl World {
    /// Takes SuperPipeline down, or brings it back. While it is down it answers a dispatcher 503, and an agent
    /// that polls, or reports the end of a run, fails and tries again after 30 s. Holds lapse as usual.
    pub fn set_down(&mut self, down: bool) {
        let now = self.now;
        match self.outages.last_mut() {
            Some(Outage { to: to @ None, .. }) if !down => *to = Some(now),
            Some(Outage { to: None, .. }) => {}
            _ if down => self.outages.push(Outage {
                from: now,
                to: None,
            }),
            _ => {}
        }
    }

    /// Whether SuperPipeline is down now.
    pub fn is_down(&self) -> bool {
        self.outages.last().is_some_and(|last| last.to.is_none())
    }

    /// Every outage, oldest first.
    pub fn outages(&self) -> &[Outage] {
        &self.outages
    }

    /// Every rest of every agent, by start.
    pub fn rests(&self) -> &[Rest] {
        &self.rests
    }
}
