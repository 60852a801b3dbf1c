//! The placement table: what is kept under which key, and the conditions that each write carries.
//!
//! `docs/table.md` lists every key and index.

pub mod access;
pub mod boards;
pub mod cache;
mod commit;
pub mod decisions;
pub mod format;
pub mod health;
pub mod models;
mod quota;
pub mod records;
pub mod reversals;
pub mod spending;
mod states;
pub mod stats;
pub mod suggestions;
pub mod transfer;
mod turns;

use std::sync::Arc;

pub use aws::AwsError as StoreError;
use aws::{Schema, Table};
pub use commit::Committed;
use effects::Chance;
pub use quota::Quota;
pub use turns::LastSweep;

/// The attribute that holds an item's record, as JSON.
const BODY: &str = "body";

/// Other writers won every race for an item. `doing` completes "cannot".
fn contended(doing: impl Into<String>) -> StoreError {
    StoreError::new(doing, "others keep changing it: try again")
}

pub const SCHEMA: Schema = Schema {
    indexes: decisions::INDEXES,
};

/// The placement table.
#[derive(Clone, Debug)]
pub struct Store {
    table: Table,
    chance: Chance,
    decisions: Arc<decisions::Memory>,
}

impl Store {
    /// The store in `table`. Call [`Store::check_format`] once before relying on it.
    pub fn new(table: Table, chance: Chance) -> Self {
        Self {
            table,
            chance,
            decisions: Arc::default(),
        }
    }
}
