//! Statistics that stay valid however often they are looked at.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The chance that one end of an interval is ever wrong, over all the looks at one model.
const ERROR_RATE: f64 = 0.01;
/// The stakes that are tried at once. Large ones decide a clear case soon, and small ones a close case at all.
const STAKES: [f64; 7] = [
    0.25,
    0.125,
    0.0625,
    0.031_25,
    0.015_625,
    0.007_812_5,
    0.003_906_25,
];
const WATCH_STAKES: [f64; 3] = [0.08, 0.04, 0.02];
/// The odds against "the lift is still at the margin" at which a gate closes.
const ALARM_ODDS: f64 = 1000.0;

/// One decision's unbiased estimate of a lift, which lies from −1 to 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) value: f64,
    /// The most that its size could have been, known before the decision.
    pub(crate) reach: f64,
}

/// The greatest stake that risks at most half of what it has on a sample of this reach.
fn greatest_stake(reach: f64) -> f64 {
    0.5 / (reach + 1.0)
}

/// A lift in points of what a finished card is worth, and the bounds that it is within.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = LiftInterval)]
pub struct Interval {
    /// The estimate.
    pub estimate_pct: f64,
    /// The bound below. There is at most a 1% chance that it is ever too high.
    pub low_pct: f64,
    /// The bound above, likewise.
    pub high_pct: f64,
    /// How many decisions it rests on.
    pub decisions: u64,
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            estimate_pct,
            low_pct,
            high_pct,
            decisions,
        } = self;
        write!(
            f,
            "{estimate_pct:.1} points ({low_pct:.1} to {high_pct:.1}, over {decisions} decisions)"
        )
    }
}

/// A confidence sequence for the mean of samples, in four numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lift {
    count: u64,
    sum: f64,
    squares: f64,
    reach: f64,
}

impl Lift {
    pub(crate) fn add(&mut self, sample: Sample) {
        self.count += 1;
        self.sum += sample.value;
        self.squares += sample.value.powi(2);
        self.reach = self.reach.max(sample.reach);
    }

    /// An empirical Bernstein bound.
    ///
    /// With y = sample − true mean ≥ −c and ψ = (−ln(1 − λc) − λc) / c², exp(λy − ψy²) ≤ 1 + λy. So
    /// exp(λΣy − ψΣy²) is a supermartingale, and by Ville's inequality it reaches 1/α with probability at most α,
    /// ever. Each stake λ gets an equal part of the error rate, and its radius is the lesser root of a quadratic.
    pub(crate) fn interval(&self) -> Option<Interval> {
        let count = (self.count > 0).then_some(self.count as f64)?;
        let mean = self.sum / count;
        let spread = (self.squares - count * mean.powi(2)).max(0.0);
        let (c, threshold) = (self.reach + 1.0, (STAKES.len() as f64 / ERROR_RATE).ln());
        let radius_at = |stake: f64| {
            let psi = (-(-stake * c).ln_1p() - stake * c) / c.powi(2);
            let discriminant = stake.powi(2) - 4.0 * psi * (psi * spread + threshold) / count;
            (discriminant >= 0.0).then(|| (stake - discriminant.sqrt()) / (2.0 * psi))
        };
        let safe_stakes = STAKES
            .into_iter()
            .filter(|stake| *stake <= greatest_stake(self.reach));
        let radius = safe_stakes
            .filter_map(radius_at)
            .fold(f64::INFINITY, f64::min);
        let points = |lift: f64| 100.0 * lift.clamp(-1.0, 1.0);
        Some(Interval {
            estimate_pct: points(mean),
            low_pct: points(mean - radius),
            high_pct: points(mean + radius),
            decisions: self.count,
        })
    }
}

/// Notices a lift falling below a margin, however long it was above: a CUSUM of bets against it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Watch([f64; WATCH_STAKES.len()]);

impl Watch {
    pub(crate) fn add(&mut self, sample: Sample, margin: f64) {
        for (log_odds, stake) in self.0.iter_mut().zip(WATCH_STAKES) {
            let winnings = stake.min(greatest_stake(sample.reach)) * (margin - sample.value);
            *log_odds = (*log_odds + winnings.ln_1p()).max(0.0);
        }
    }

    pub(crate) fn is_alarmed(&self) -> bool {
        self.0.iter().any(|log_odds| *log_odds >= ALARM_ODDS.ln())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// A trial that gives the model `share` of the cards, against a formula that succeeds 60% of the time.
    fn trial(seed: u64, share: f64, lift: f64) -> impl Iterator<Item = Sample> {
        let mut chance = ChaCha8Rng::seed_from_u64(seed);
        std::iter::repeat_with(move || {
            let (weight, rate) = if chance.random_bool(share) {
                (1.0 / share, 0.6 + lift)
            } else {
                (-1.0 / (1.0 - share), 0.6)
            };
            let value = weight * (f64::from(chance.random_bool(rate)) - 0.5);
            Sample {
                value,
                reach: 0.5 / share.min(1.0 - share),
            }
        })
    }

    #[test]
    fn the_bounds_hold_the_true_lift_at_every_look() {
        let is_ever_wrong = |seed: &u64| {
            let mut lift = Lift::default();
            trial(*seed, 0.2, 0.1).take(2000).any(|sample| {
                lift.add(sample);
                lift.interval()
                    .is_some_and(|bounds| !(bounds.low_pct..=bounds.high_pct).contains(&10.0))
            })
        };
        assert!((0..200).filter(is_ever_wrong).count() <= 4);
    }

    #[test]
    fn the_bounds_narrow_even_for_the_smallest_share() {
        let mut lift = Lift::default();
        trial(1, 0.01, 0.2)
            .take(40_000)
            .for_each(|sample| lift.add(sample));
        assert!(lift.interval().unwrap().low_pct > 0.0);
    }

    #[test]
    fn a_long_good_past_neither_trips_the_watch_nor_hides_a_lift_that_is_gone() {
        let mut watch = Watch::default();
        let mut trips = |sample| {
            watch.add(sample, 0.05);
            watch.is_alarmed()
        };
        assert!(!trial(1, 0.9, 0.15).take(100_000).any(&mut trips));
        assert!(trial(2, 0.9, 0.0).take(50_000).any(&mut trips));
    }
}
