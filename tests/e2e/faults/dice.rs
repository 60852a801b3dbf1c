//! The simulation's own luck.

use std::time::Duration;

use effects::Chance;

#[derive(Clone, Debug)]
pub struct Dice(Chance);

impl Dice {
    pub fn seeded(seed: u64) -> Self {
        // The rig's ids are drawn from the seed itself.
        Self(Chance::seeded(!seed))
    }

    pub fn below(&self, end: usize) -> usize {
        self.0.draw::<u32>() as usize % end
    }

    /// True with this probability.
    pub fn happens(&self, probability: f64) -> bool {
        self.0.draw::<f64>() < probability
    }

    pub fn pick<'a, T>(&self, options: &'a [T]) -> &'a T {
        &options[self.below(options.len())]
    }

    /// A length of up to `longest`, in whole milliseconds.
    pub fn up_to(&self, longest: Duration) -> Duration {
        Duration::from_millis(self.0.draw::<u64>() % (longest.as_millis() as u64 + 1))
    }
}
