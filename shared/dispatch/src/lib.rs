//! The pass: read, decide, apply. It is written once, for sweeps, events, timers and dry runs.
//!
//! Start at `pass.rs`. Reads may be stale, and passes may race: only the commit's conditions protect anything.

mod apply;
mod budget;
mod dispatcher;
mod dry_run;
mod learned;
mod missing_events;
mod monitor;
mod outcome;
mod pass;
mod pass_settings;
mod pass_state;
mod patience;
mod problems;
mod read;
mod records;
mod report;
mod retries;
mod scope;
mod shared_rosters;
mod upkeep;
mod window;
mod worth_settings;

pub use dispatcher::{DispatchSettings, Dispatcher, StartError, suite};
pub use dry_run::{DryRunError, PlannedCard, PlannedSweep};
pub use learned::LearnedSettings;
pub use outcome::{Outcomes, PassOutcome};
pub use pass_settings::PassSettings;
pub use problems::Overview;
pub use retries::{MAX_HOPS, back_off};
pub use scope::{Announcement, Purpose, Scope};
