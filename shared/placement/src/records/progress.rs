//! How far a board's runs have been counted.
//!
//! Everything up to a watermark is counted. Each card that has changed since then has a mark, which says how
//! many of its runs are. The watermark trails the newest change, so marks are few and need no items of their own.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Card, CardId, Run, Time};

/// A run's end and its card's change are stamped apart, and two changes can share a stamp. This covers both.
const TRAIL: Duration = Duration::from_secs(10);

/// What has been counted of one card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    /// The card's latest change, or the end of its latest run.
    at: Time,
    runs: u32,
    /// Whether it was counted as finished, parked or rejected after those runs.
    closed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// On SuperPipeline's clock.
    watermark: Time,
    marks: BTreeMap<CardId, Mark>,
}

impl Card {
    pub(super) fn ended_runs(&self) -> u32 {
        self.attempt_count
            .saturating_sub(self.current_run.is_some().into())
    }

    pub(super) fn changed_at(&self) -> Time {
        self.ready_since().unwrap_or_default()
    }
}

impl Progress {
    /// Whether `card` may have something to count. `is_closed` if it is finished, parked or rejected.
    pub fn is_behind(&self, card: &Card, is_closed: bool) -> bool {
        match self.marks.get(&card.id) {
            Some(mark) => {
                let has_closed = is_closed && !mark.closed && card.ended_runs() == mark.runs;
                card.ended_runs() > mark.runs || has_closed
            }
            None => card.ended_runs() > 0 && card.changed_at() > self.watermark,
        }
    }

    /// Marks `card`, whose ended runs are `runs`, as counted. Says how many of them were counted before.
    pub fn catch_up(&mut self, card: &Card, runs: &[Run], is_closed: bool) -> usize {
        let is_counted = |run: &Run| run.at().is_some_and(|at| at <= self.watermark);
        let by_watermark = runs.iter().rposition(is_counted).map_or(0, |last| last + 1);
        let last_end = runs.iter().filter_map(Run::at).max().unwrap_or_default();
        let mark = Mark {
            at: card.changed_at().max(last_end),
            runs: card.ended_runs(),
            closed: is_closed,
        };
        let earlier = self.marks.insert(card.id.clone(), mark);
        earlier.map_or(by_watermark, |earlier| {
            runs.len().min(earlier.runs as usize)
        })
    }

    /// Everything that a read of the board showed is counted, and its newest change was at `newest`.
    ///
    /// A card that can never be read holds this up only until it is no longer among the newest.
    pub fn complete_to(&mut self, newest: Time) {
        self.watermark = self.watermark.max(newest - TRAIL);
        self.marks.retain(|_, mark| mark.at > self.watermark);
    }
}
