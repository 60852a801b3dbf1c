//! A simulated SuperPipeline, AgentPod, Accounts and SuperWitness, with agents that pull.
//!
//! The [`World`] is the state and the rules, and moves only when it is told the time. A [`Sim`] gives it a
//! clock and serves it: in process as an [`effects::Transport`], or over loopback HTTP.
//!
//! ```ignore
//! let sim = Sim::new(Clock::starting_at(sim::EPOCH), 1);
//! let board = sim.world().add_simple_board("Web");
//! let ada = sim.world().add_agent(Agent::new("ada").on(&board));
//! let card = sim.world().add_card(&board, Card::titled("Fix the login page"));
//! sim.fail_next(Kind::Hold, Fault::DropReply);
//! // Run a dispatcher on `sim.transport()`, with the settings `sim::settings(sim::IN_PROCESS)`.
//! assert_eq!(sim.world().holder(&card), Some(ada));
//! assert_eq!(sim.world().double_holds(), []);
//! ```

mod faults;
pub mod paid;
mod relay;
mod served;
mod server;
mod services;
pub mod showcase;
pub mod study;
mod world;

pub use faults::Fault;
pub use served::{IN_PROCESS, Sim};
pub use server::Server;
pub use services::{CREDENTIAL, Call, Kind, PRINCIPAL, RELAY_SECRET, Service, settings};
pub use world::*;

/// A time for virtual clocks to start at: 09:00 UTC on Monday 4 January 2027.
pub const EPOCH: placement::Time = placement::Time::from_millis(1_799_053_200_000);
