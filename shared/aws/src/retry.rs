//! The retries that the SDK leaves to us: lost races, conflicts, and what a batch leaves undone.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, RetryableWithContext};
use effects::Chance;
use futures::FutureExt;

/// For DynamoDB's conflicts and throttling: seven tries, within 1.3 s.
pub(crate) const THROTTLED: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_times(6);

/// For an item that many transactions need at once: 25 tries, over 18 s on average.
pub(crate) const CONTENDED: ExponentialBuilder = THROTTLED
    .with_max_delay(Duration::from_secs(2))
    .with_max_times(24);

/// Each round of a race has a winner, so twenty writers can change one item at once.
pub(crate) const RACED: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(2))
    .with_max_delay(Duration::from_millis(50))
    .with_max_times(19);

/// What one try came to, if it did not fail.
#[derive(Debug, PartialEq, Eq)]
pub enum Tried<T, Left = ()> {
    Done(T),
    /// It is worth another try, which starts from what this one left.
    Again(Left),
}

impl<T, Left> Tried<T, Left> {
    pub(crate) fn done(self) -> Option<T> {
        match self {
            Self::Done(result) => Some(result),
            Self::Again(_) => None,
        }
    }
}

/// A random part of each of the `longest` pauses, so that two writers that collided part.
///
/// It draws from `chance`, and not from backon's own generator, so that a seeded run repeats.
pub(crate) fn jittered(
    longest: ExponentialBuilder,
    chance: &Chance,
) -> impl Iterator<Item = Duration> {
    longest.build().map(|pause| pause.mul_f64(chance.draw()))
}

/// Calls `attempt` until it is done, it fails, or the `pauses` run out, and returns what the last call did.
pub(crate) async fn retry<T, Left, E, F>(
    pauses: impl BackoffBuilder,
    first: Left,
    attempt: impl Fn(Left) -> F,
) -> Result<Tried<T, Left>, E>
where
    Left: Default,
    F: Future<Output = Result<Tried<T, Left>, E>>,
{
    // backon repeats on an error and hands its context on, so that is how it is told of `Again`.
    let once = |left| {
        attempt(left).map(|tried| match tried {
            Ok(Tried::Again(left)) => (left, Err(())),
            ended => (Left::default(), Ok(ended)),
        })
    };
    let (left, ended) = once.retry(pauses).context(first).await;
    ended.unwrap_or(Ok(Tried::Again(left)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_try_starts_from_the_last_until_one_ends_or_the_pauses_run_out() {
        let count_to = async |goal: u32, broken: u32| {
            let attempt = |tries: u32| async move {
                match tries + 1 {
                    tries if tries == broken => Err(tries),
                    tries if tries == goal => Ok(Tried::Done(tries)),
                    tries => Ok(Tried::Again(tries)),
                }
            };
            retry(jittered(THROTTLED, &Chance::seeded(1)), 0, attempt).await
        };
        assert_eq!(count_to(7, 0).await, Ok(Tried::Done(7)));
        assert_eq!(count_to(8, 0).await, Ok(Tried::Again(7)));
        assert_eq!(count_to(7, 3).await, Err(3));
    }
}
