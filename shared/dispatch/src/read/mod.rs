//! The read: the cards' states first, and only then what the suite shows of them.
//!
//! That order is what lets a read prove that a hold is gone. Nothing here can write: see `sources.rs`.

mod board;
mod cards;
mod group;
mod large;
mod pools;
mod reader;
mod results;
mod scope;
mod signals;
mod sources;
mod warm;

pub(crate) use reader::Reader;
