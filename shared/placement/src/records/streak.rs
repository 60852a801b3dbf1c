//! How unlikely an agent's run of failures is.

use super::agent::{AgentRecord, RecentRun};
use super::mean::Mean;

/// An agent's own record starts as this many runs at its peers' rate.
const PRIOR_RUNS: f64 = 6.0;
/// No agent is taken to be better than this, so that the best can still fail twice.
const BEST_RATE: f64 = 0.95;
/// A retry is taken to succeed this often, for each success of a first try, until the agent's own retries tell.
const RETRY_RATIO: f64 = 0.25;

/// The chance that `agent`, working as it did before, fails all of `failures`. `peers` is the others' success rate.
pub(super) fn likelihood(agent: &AgentRecord, failures: &[RecentRun], peers: f64) -> f64 {
    let retries = failures.iter().filter(|run| run.retry).count();
    let first_tries = failures.len() - retries;
    all_fail(agent.record.first_tries, first_tries, peers)
        * all_fail(agent.record.retries, retries, RETRY_RATIO * peers)
}

/// The beta-binomial chance of `count` failures in a row, given `record` as it stood before them.
///
/// The rate is only estimated, so each failure makes the next more likely. Multiplying one fixed rate instead
/// would bench healthy agents whose short record happened to flatter them.
fn all_fail(record: Mean, count: usize, prior: f64) -> f64 {
    let before = Mean {
        weight: (record.weight - count as f64).max(record.sum),
        ..record
    };
    let runs = before.weight + PRIOR_RUNS;
    let failed = runs * (1.0 - before.starting_from(prior, PRIOR_RUNS).min(BEST_RATE));
    (0..count)
        .map(|earlier| (failed + earlier as f64) / (runs + earlier as f64))
        .product()
}
