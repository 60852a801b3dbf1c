//! Wall time, real or virtual.

use std::time::{SystemTime, UNIX_EPOCH};

use primitives::Time;
use tokio::time::Instant;

/// Where the time comes from.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// The system's wall clock, which keeps running while Lambda freezes a function.
    System,
    /// Tokio's clock, which a paused runtime advances whenever every task waits.
    Virtual {
        /// What the clock showed at `started`.
        origin: Time,
        /// When it was made.
        started: Instant,
    },
}

impl Clock {
    /// A virtual clock that shows `origin` now.
    pub fn starting_at(origin: Time) -> Self {
        Self::Virtual {
            origin,
            started: Instant::now(),
        }
    }

    pub fn now(&self) -> Time {
        match *self {
            Self::System => {
                Time::default()
                    + SystemTime::now()
                        .duration_since(UNIX_EPOCH)
                        .unwrap_or_default()
            }
            Self::Virtual { origin, started } => origin + started.elapsed(),
        }
    }
}
