//! A large board with nothing to place is read less often than each sweep. Its events still come at once.

use std::time::Duration;

use placement::Time;
use placement::rules::CLOCK_ALLOWANCE;

use super::reader::Reader;
use crate::Purpose;
use crate::pass_state::BoardRead;

/// About a thousand cards.
pub(super) const LARGE_FROM_BYTES: u64 = 4 << 20;
/// A card whose event is lost must be found and placed within the 120 s of guarantee 5.
const LONGEST_UNREAD: Duration = Duration::from_secs(90);

impl Reader<'_> {
    /// Whether this pass may leave a board that has no card's state to a later sweep.
    pub(super) fn may_skip(&self, read: &BoardRead) -> bool {
        let next_sweep = self.started_at + self.sources.settings().sweep_every;
        let can_wait = (read.cache.swept_at)
            .is_some_and(|at| next_sweep <= at + LONGEST_UNREAD + CLOCK_ALLOWANCE);
        self.purpose == Purpose::Sweep { afresh: false }
            && read.cache.is_large
            && can_wait
            && !read.is_warm(self.started_at)
            && read.stored.health.failures.is_empty()
    }

    /// Stages that were read before this are too old for single cards.
    ///
    /// Those of a large board must last from one read of it to the next, or an event would wait for its snapshot.
    pub(super) fn oldest_stages(&self, read: &BoardRead) -> Time {
        if !read.cache.is_large {
            return self.oldest_cache();
        }
        let oldest = self.started_at - LONGEST_UNREAD - self.sources.settings().sweep_every;
        oldest.min(self.oldest_cache())
    }
}
