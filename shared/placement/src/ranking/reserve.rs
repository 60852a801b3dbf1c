//! Keeps the last good agent free for a retry.
//!
//! A first try that fails leaves its card another. A retry that finds only poor agents free leaves it parked. So
//! giving a first try to the last free agent that mends failures well has a price, which its own value omits.

use std::collections::HashSet;

use itertools::Itertools;

use super::forecast::{After, Forecast};

/// The free agent whose retry is worth most, and what it costs to make that agent busy.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reserve {
    pub member: usize,
    pub price_usd: f64,
}

impl Reserve {
    /// `free` and `able` are members, and the able that are not free are taken to be at work.
    ///
    /// The price is what a retry would lose by getting the next best free agent, times the chance that a run fails
    /// before this agent, or a busy one as good, comes free. It is nothing while two such agents are free.
    pub fn among(free: &[usize], able: &[usize], forecast: &Forecast) -> Option<Self> {
        let usual_failure = After {
            rate: forecast.lane_rate,
            same_model: false,
        };
        let as_a_retry = |member: usize| {
            forecast
                .retry(&forecast.prospects[member], usual_failure)
                .value_usd
        };
        let ((member, best), (_, next_best)) = (free.iter())
            .map(|&member| (member, as_a_retry(member)))
            .sorted_by(|(_, one), (_, other)| other.total_cmp(one))
            .next_tuple()?;

        let free: HashSet<_> = free.iter().collect();
        let busy = able.iter().filter(|member| !free.contains(member));
        let failures: f64 = busy
            .clone()
            .map(|&it| 1.0 - forecast.prospects[it].success.value)
            .sum();
        let as_good = busy
            .filter(|&&it| as_a_retry(it) >= best.midpoint(next_best))
            .count();
        let failure_comes_first = failures / (failures + as_good as f64 + 1.0);
        Some(Self {
            member,
            price_usd: failure_comes_first * (best - next_best),
        })
    }
}
