//! New ids and random draws, from the operating system or from a seed.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use rand::distr::{Distribution, StandardUniform};
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};

/// A cryptographic generator, shared by its clones.
#[derive(Clone)]
pub struct Chance(Arc<Mutex<ChaCha20Rng>>);

impl Chance {
    /// Unpredictable, so fit for tokens and secrets.
    pub fn from_os() -> Self {
        Self(Arc::new(Mutex::new(rand::make_rng())))
    }

    /// The same draws for the same seed.
    pub fn seeded(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(ChaCha20Rng::seed_from_u64(seed))))
    }

    /// A uniform draw: any integer, or a float from 0 up to 1.
    pub fn draw<T>(&self) -> T
    where
        StandardUniform: Distribution<T>,
    {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .random()
    }

    pub fn id<T: From<u128>>(&self) -> T {
        self.draw::<u128>().into()
    }

    /// `bytes` random bytes, in lower-case hex.
    pub fn hex(&self, bytes: usize) -> String {
        hex::encode((0..bytes).map(|_| self.draw()).collect::<Vec<u8>>())
    }
}

impl fmt::Debug for Chance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chance").finish_non_exhaustive()
    }
}
