//! The pass: read, plan, commit, hold. It is written once, for sweeps, events, timers and dry runs.
//!
//! Reads may be stale, and passes may race. Only the commit's conditions protect anything.

mod carry_out;
mod dispatcher;
mod fetch;
mod foreign;
mod learned;
mod lines;
mod pass;
mod pass_settings;
mod pools;
mod read;
mod report;
mod signals;
mod upkeep;
mod worth_settings;

pub use dispatcher::{
    DispatchSettings, Dispatcher, Plan, PlannedCard, StartError, WhyError, suite,
};
pub use learned::LearnedSettings;
pub use pass::{Report, Scope};
pub use pass_settings::PassSettings;
