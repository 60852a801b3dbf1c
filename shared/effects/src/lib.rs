//! The clock, chance, HTTP and secrets, as values that are passed in.
//!
//! Everything above this crate reaches the world through them, so the code that runs on Lambda also runs
//! in virtual time, from a seed, with injected faults.

mod chance;
mod clock;
mod retry_after;
mod secret;
mod transport;

pub use chance::Chance;
pub use clock::Clock;
pub use primitives::Time;
pub use retry_after::retry_after;
pub use secret::{Secret, SecretSource, SecretUnread};
pub use transport::{
    Chunks, Http, Network, Request, Response, StreamedResponse, Transport, TransportError,
};

/// What a function is given to reach the world with.
#[derive(Clone, Debug)]
pub struct Effects {
    pub clock: Clock,
    pub chance: Chance,
    pub http: Http,
}

impl Effects {
    /// The system's clock, the operating system's entropy and the network.
    pub fn real() -> Result<Self, TransportError> {
        Ok(Self {
            clock: Clock::System,
            chance: Chance::from_os(),
            http: Network::new()?.shared(),
        })
    }
}
