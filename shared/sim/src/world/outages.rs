//! Times when SuperPipeline is down for everyone, and the rests that agents take because of it.

use super::{Outage, Rest, World};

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
