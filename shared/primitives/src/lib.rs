//! Instants and typed ids. This crate depends on none of ours, so a change to a rule never rebuilds it.

mod ids;
mod time;

pub use ids::*;
pub use time::*;
