//! What a person could change so that a lane's cards get placed, and finished for less.
//!
//! A board's decisions are folded, one at a time and in any order, into a [`Digest`]. With the cards that wait
//! now, that gives [`Advice`], which [`reconcile`] turns into changes to the stored [`Suggestion`]s.
//! Its [`Results`] give advice on spending.
//! Nothing here reads a clock or changes a roster.

mod content;
mod digest;
mod findings;
#[cfg(test)]
mod fixtures;
mod lane;
mod present;
mod results;
mod roster;
mod stations;
mod suggestion;
mod supply;
#[cfg(test)]
mod tests;

pub use content::*;
pub use digest::Digest;
pub use present::{Present, Wait, WaitingOn};
pub use results::Results;
pub use suggestion::*;
