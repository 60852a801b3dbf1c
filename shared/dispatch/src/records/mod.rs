//! Keeps the boards' records up to date, behind all placing.
//!
//! A pass over a whole board counts its few new runs itself, once its holds are out (`counting.rs`). A board with
//! many, as on opting in, is left to one paced reader for the whole workspace (`past.rs`).

mod bench;
mod counting;
mod past;
mod save;

pub(crate) use bench::{benched_problems, has_benched_agent};
pub(crate) use counting::count_new_runs;
