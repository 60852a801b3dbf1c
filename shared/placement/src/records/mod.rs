//! Our own records of how runs went, counted from the cards' attempts.
//!
//! A board's records are one value, which also says how far it has counted. Storing it under one condition
//! therefore counts each run once, whoever races and whatever crashes.

mod agent;
mod board;
mod judge;
mod lane;
mod mean;
mod priors;
mod progress;
mod retry;
mod streak;

pub use agent::{AgentRecord, RecentRun};
pub use board::{BoardRecords, Counting, PAST_CARDS, Totals};
pub(crate) use judge::failures_before_retry;
pub use judge::{JudgedRun, judge};
pub use lane::LaneRecords;
pub use mean::{Mean, Record};
pub use priors::ModelPriors;
pub(crate) use retry::RetryRecords;
