//! Who gets which card, and why: filters, score, ladder, settling and matching.
//!
//! Nothing here reads a clock or opens a socket. Time is an argument, and the result is a value.

mod board;
mod candidate;
mod decision;
mod fleet;
mod history;
mod ids;
mod opt_in;
pub mod rules;
mod station;
mod time;

pub use board::*;
pub use candidate::*;
pub use decision::*;
pub use fleet::*;
pub use history::*;
pub use ids::*;
pub use opt_in::*;
pub use rules::{CandidateSet, Fairness, HistoryRules, Rules};
pub use station::*;
pub use time::*;
