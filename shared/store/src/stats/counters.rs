//! Named counts that add up, so that DynamoDB can keep them with `ADD` and any number of them can be merged.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use placement::{Status, TierName, Totals};

/// A histogram's bucket is 19% wider than the last, so its middle is within 9% of any sample in it.
const BUCKETS_A_DOUBLING: f64 = 4.0;
const LOST_MILLIS: &str = "lost";
const PULLED: &str = "pulled";
const FINISHED: &str = "finished";
const PARKED: &str = "parked";
const RUNS: &str = "runs";
const UNPRICED_RUNS: &str = "unpriced";
const SPEND_MICRODOLLARS: &str = "spend";

/// A wait whose distribution is kept.
#[derive(Clone, Copy, Debug)]
pub enum Span {
    /// From a card being ready to its first hold.
    ReadyToHold,
    /// From a card being ready to its claim.
    ReadyToClaim,
}

impl Span {
    /// What the names of its buckets start with. It is short, since an update is billed by the item's size.
    fn prefix(self) -> &'static str {
        match self {
            Self::ReadyToHold => "h#",
            Self::ReadyToClaim => "c#",
        }
    }
}

fn outcome_name(tier: TierName, status: Status) -> String {
    format!("{tier}#{status}")
}

/// What happened on some lanes, or to some agents, in some hours.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters(pub(super) BTreeMap<String, u64>);

impl Counters {
    fn add(&mut self, name: impl Into<String>, amount: u64) {
        *self.0.entry(name.into()).or_default() += amount;
    }

    fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or_default()
    }

    pub(super) fn add_outcome(&mut self, tier: TierName, status: Status) {
        self.add(outcome_name(tier, status), 1);
    }

    pub(super) fn add_lost(&mut self, time: Duration) {
        self.add(LOST_MILLIS, time.as_millis() as u64);
    }

    pub(super) fn add_pulled(&mut self) {
        self.add(PULLED, 1);
    }

    pub(super) fn add_sample(&mut self, span: Span, sample: Duration) {
        let bucket = ((sample.as_millis().max(1) as f64).log2() * BUCKETS_A_DOUBLING).round();
        self.add(format!("{}{bucket:03}", span.prefix()), 1);
    }

    pub(super) fn add_totals(&mut self, totals: &Totals) {
        self.add(FINISHED, totals.finished);
        self.add(PARKED, totals.parked);
        self.add(RUNS, totals.runs);
        self.add(UNPRICED_RUNS, totals.unpriced_runs);
        self.add(SPEND_MICRODOLLARS, (totals.spend_usd * 1e6).round() as u64);
    }

    /// What agents got done, and what that cost.
    pub fn totals(&self) -> Totals {
        Totals {
            finished: self.get(FINISHED),
            parked: self.get(PARKED),
            runs: self.get(RUNS),
            spend_usd: self.get(SPEND_MICRODOLLARS) as f64 / 1e6,
            unpriced_runs: self.get(UNPRICED_RUNS),
            from: None,
        }
    }

    /// How many decisions at `tier` ended as `status`.
    pub fn outcomes(&self, tier: TierName, status: Status) -> u64 {
        self.get(&outcome_name(tier, status))
    }

    /// How long holds that came to nothing kept other agents away.
    pub fn lost(&self) -> Duration {
        Duration::from_millis(self.get(LOST_MILLIS))
    }

    /// How many cards pull took with no decision open.
    pub fn pulled(&self) -> u64 {
        self.get(PULLED)
    }

    pub fn histogram(&self, span: Span) -> Histogram {
        let buckets = self.0.iter().filter_map(|(name, count)| {
            Some((name.strip_prefix(span.prefix())?.parse().ok()?, *count))
        });
        Histogram(buckets.collect())
    }
}

/// The samples of one span: each bucket's number and count, shortest first.
#[derive(Debug)]
pub struct Histogram(Vec<(u8, u64)>);

impl Histogram {
    pub fn samples(&self) -> u64 {
        self.0.iter().map(|(_, count)| count).sum()
    }

    /// What `percent` of the samples do not exceed, if there are any.
    pub fn percentile(&self, percent: u64) -> Option<Duration> {
        let rank = (self.samples() * percent).div_ceil(100);
        let mut seen = 0;
        let (bucket, _) = self.0.iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        })?;
        let middle = (f64::from(*bucket) / BUCKETS_A_DOUBLING).exp2().round();
        Some(Duration::from_millis(middle as u64))
    }
}

impl AddAssign<&Self> for Counters {
    fn add_assign(&mut self, other: &Self) {
        for (name, amount) in &other.0 {
            // A day of 200 boards adds half a million counts, nearly all to names that are there.
            match self.0.get_mut(name) {
                Some(count) => *count += amount,
                None => self.add(name.as_str(), *amount),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_merged_counters_are_within_a_tenth_of_the_true_ones() {
        let samples: Vec<_> = (1..=1000_u64)
            .map(|n| Duration::from_millis(20 + n * n))
            .collect();
        let mut merged = Counters::default();
        for part in samples.chunks(37) {
            let mut counters = Counters::default();
            part.iter()
                .for_each(|sample| counters.add_sample(Span::ReadyToClaim, *sample));
            merged += &counters;
        }
        for percent in 1..=100 {
            let estimate = merged
                .histogram(Span::ReadyToClaim)
                .percentile(percent)
                .unwrap();
            let ratio = estimate.div_duration_f64(samples[percent as usize * 10 - 1]);
            assert!(
                (0.9..=1.1).contains(&ratio),
                "p{percent} is {ratio} of the truth"
            );
        }
        assert_eq!(merged.histogram(Span::ReadyToHold).percentile(50), None);
    }
}
