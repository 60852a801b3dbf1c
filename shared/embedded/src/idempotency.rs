//! A transaction that is sent again with its `ClientRequestToken` gets its first answer, and is not applied twice.
//!
//! Dynoxide does this too, but looks at every token that it has on each transaction. After 10,000 of them that was a
//! tenth of a sweep's time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// DynamoDB's own promise.
const KEPT_FOR: Duration = Duration::from_mins(10);

/// The answers of the transactions that were applied lately, by token.
#[derive(Default)]
pub struct Applied {
    recent: HashMap<String, String>,
    recent_since: Option<Instant>,
    /// These go all at once, when the newest of them is old enough.
    earlier: HashMap<String, String>,
}

impl Applied {
    /// The answer that `token` got before, or else that of `apply`.
    pub fn once<E>(
        &mut self,
        token: String,
        now: Instant,
        apply: impl FnOnce() -> Result<String, E>,
    ) -> Result<String, E> {
        if self
            .recent_since
            .is_none_or(|since| now - since >= KEPT_FOR)
        {
            self.earlier = std::mem::take(&mut self.recent);
            self.recent_since = Some(now);
        }
        if let Some(answer) = self.recent.get(&token).or(self.earlier.get(&token)) {
            return Ok(answer.clone());
        }
        let answer = apply()?;
        self.recent.insert(token, answer.clone());
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_applied_token_is_remembered_for_ten_minutes_and_a_refused_one_is_not() {
        let mut applied = Applied::default();
        let start = Instant::now();
        let mut send = |minute, result: Result<&str, ()>| {
            let now = start + Duration::from_mins(minute);
            applied.once("token".into(), now, || result.map(str::to_owned))
        };
        assert_eq!(send(0, Err(())), Err(()));
        assert_eq!(send(9, Ok("first")).unwrap(), "first");
        assert_eq!(send(19, Ok("second")).unwrap(), "first");
        assert_eq!(send(29, Ok("third")).unwrap(), "third");
    }
}
