//! Who gets which card, and why: filters, score, ladder, settling and matching.
//!
//! Nothing here reads a clock or opens a socket. A pass fills a [`Snapshot`] and asks it three questions:
//! what a read means ([`Snapshot::settle`]), who gets which card ([`Snapshot::plan`], then [`Plan::enact`]), and
//! what SuperPipeline's answer means ([`Snapshot::answered`]). Each gives a [`Change`], which the store may refuse.

mod agent_state;
mod answer;
mod assess;
mod board;
mod candidate;
mod card_state;
mod change;
mod claim;
mod decision;
mod enact;
mod filters;
mod fleet;
mod history;
mod learned;
mod matching;
mod opt_in;
mod plan;
mod pool;
mod ranking;
mod records;
pub mod rules;
mod settle;
mod snapshot;
mod station;
mod usd;
mod why;

pub use agent_state::*;
pub use board::*;
pub use candidate::*;
pub use card_state::*;
pub use change::{CardEvent, Change, EventKind, Outgoing};
pub use decision::*;
pub use fleet::*;
pub use history::*;
pub use learned::*;
pub use opt_in::*;
pub use plan::{Action, Formula, Plan, Step};
pub use pool::{Pool, Signals};
pub use primitives::*;
pub use ranking::{Basis, Estimate, Outlook, Rationale};
pub use records::*;
pub use rules::{CandidateSet, Fairness, HistoryRules, Rules};
pub use snapshot::*;
pub use station::*;
pub use usd::*;
pub use why::*;
