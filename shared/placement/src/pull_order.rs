//! The order in which an agent's poll takes the cards of one board.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::Time;

/// A card's place in that order. The lesser is taken first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullOrder {
    pub priority: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Time>,
    pub created_at: Option<Time>,
}

impl Ord for PullOrder {
    fn cmp(&self, other: &Self) -> Ordering {
        let after_priority = |it: &Self| (it.due_at.is_none(), it.due_at, it.created_at);
        let by_priority = other.priority.total_cmp(&self.priority);
        by_priority.then_with(|| after_priority(self).cmp(&after_priority(other)))
    }
}

impl PartialOrd for PullOrder {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for PullOrder {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for PullOrder {}
