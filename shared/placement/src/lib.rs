//! Who gets which card, and why: filters, score, ladder, settling and matching.
//!
//! Nothing here reads a clock or opens a socket. A pass fills a [`Snapshot`], and [`Snapshot::decide`] says what
//! should change. Each [`Change`] is one transaction, which the store may refuse. If it comes with a write to
//! SuperPipeline, [`Snapshot::answered`] turns the answer into the next change.

mod agent_state;
mod answer;
mod assess;
mod blame;
mod board;
mod candidate;
mod card_snapshot;
mod card_state;
mod change;
mod claim;
mod decide;
mod decision;
mod draft;
mod enact;
mod filters;
mod fleet;
mod history;
mod ladder;
mod learned;
mod leased;
mod matching;
mod open_hold;
mod opt_in;
mod plan;
mod pool;
mod pull_order;
mod ranker;
mod ranking;
mod records;
pub mod rules;
mod settle;
mod snapshot;
mod station;
mod stored_card_state;
mod usd;
mod wait_queue;
mod waiting;
mod why;

pub use agent_state::*;
pub use board::*;
pub use candidate::*;
pub use card_snapshot::*;
pub use card_state::*;
pub use change::{CardEvent, Change, EventKind, Outgoing};
pub use decide::Changes;
pub use decision::*;
pub use fleet::*;
pub use history::*;
pub use ladder::*;
pub use learned::*;
pub use open_hold::*;
pub use opt_in::*;
pub use plan::{Action, Formula, Plan, Step};
pub use pool::{Pool, Signals};
pub use primitives::*;
pub use pull_order::PullOrder;
pub use ranker::*;
pub use ranking::{Basis, Estimate, Outlook, Rationale};
pub use records::*;
pub use rules::{CandidateSet, Fairness, HistoryRules, Rules};
pub use snapshot::*;
pub use station::*;
pub use usd::*;
pub use wait_queue::WaitQueues;
pub use waiting::*;
pub use why::*;
