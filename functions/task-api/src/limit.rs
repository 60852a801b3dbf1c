//! The limit on requests that carry no token. It is kept in memory, since such a request may write nothing.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use effects::Time;

const WINDOW: Duration = Duration::from_secs(10);
const MAX_OF_ONE_SOURCE: u32 = 200;
const MAX_OF_ALL: u32 = 1000;

#[derive(Debug, Default)]
struct Window {
    ends_at: Time,
    total: u32,
    by_source: HashMap<String, u32>,
}

/// Counts one process's requests without a token.
#[derive(Debug, Default)]
pub struct RateLimit(Mutex<Window>);

impl RateLimit {
    /// Counts a request from `source`, or says how long that must wait.
    pub(crate) fn admit(&self, source: &str, now: Time) -> Result<(), Duration> {
        let mut window = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // The second case is a clock that was set back.
        if now >= window.ends_at || now + WINDOW < window.ends_at {
            *window = Window {
                ends_at: now + WINDOW,
                ..Window::default()
            };
        }
        let of_source = window.by_source.get(source).copied().unwrap_or(0);
        if of_source >= MAX_OF_ONE_SOURCE || window.total >= MAX_OF_ALL {
            return Err(window.ends_at.since(now));
        }
        window.by_source.insert(source.to_owned(), of_source + 1);
        window.total += 1;
        Ok(())
    }
}
