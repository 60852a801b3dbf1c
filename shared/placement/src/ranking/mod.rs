//! Ranks a card's eligible agents by what a run of theirs is expected to be worth.
//!
//! A lane's records give each agent a `Prospect`, and the card gives a `Job`. A `Forecast` prices the one for the
//! other, `order` sorts by that, and `explain` puts the result in words.

mod explain;
mod forecast;
mod job;
mod order;
mod prospect;
mod rationale;
mod reserve;

pub(crate) use forecast::Forecast;
pub use forecast::{Estimate, Outlook};
pub(crate) use job::Job;
pub(crate) use order::{Contender, Contest};
pub(crate) use prospect::{Form, Sources};
pub use rationale::{Basis, Rationale};
