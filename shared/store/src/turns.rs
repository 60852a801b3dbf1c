//! Conditional writes that let one of several copies of a message run, and the record of the last sweep.

use aws::{Key, Write, Written};
use placement::{BoardId, Time};
use serde::{Deserialize, Serialize};

use crate::states::board_key;
use crate::{Store, StoreError};

/// The latest sweep that ran to its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastSweep {
    pub at: Time,
    /// The release that ran it.
    pub release: String,
    /// How many boards were opted in.
    pub boards: usize,
    /// How many of those that its own invocation took could not be read.
    pub unread: usize,
    /// Absent if release 0.1.0 ran it.
    #[serde(rename = "finishedAt")]
    pub finished_at: Option<Time>,
}

impl LastSweep {
    pub fn ended_at(&self) -> Time {
        self.finished_at.unwrap_or(self.at)
    }
}

fn last_sweep_key() -> Key {
    Key::new("workspace", "sweep")
}

fn past_turn_key() -> Key {
    Key::new("workspace#past", "turn")
}

impl Store {
    /// Whether to start a pass over `board` now: not if one has started since `asked_at`.
    pub async fn take_board_turn(
        &self,
        board: &BoardId,
        asked_at: Time,
        now: Time,
    ) -> Result<bool, StoreError> {
        self.take_turn(&board_key(board, "turn"), asked_at, now)
            .await
    }

    /// Whether to run the sweep that is due `at`: not if it, or a later one, has started.
    pub async fn take_sweep_turn(&self, at: Time) -> Result<bool, StoreError> {
        self.take_turn(
            &Key::new("workspace#sweep", "turn"),
            at - std::time::Duration::from_millis(1),
            at,
        )
        .await
    }

    /// Whether to read the boards' past from `now` until `until` at most: not if somebody else is.
    pub async fn take_past_turn(&self, now: Time, until: Time) -> Result<bool, StoreError> {
        self.take_turn(&past_turn_key(), now, until).await
    }

    /// Ends the turn that was taken until `until` sooner, at `at`.
    pub async fn end_past_turn(&self, until: Time, at: Time) -> Result<(), StoreError> {
        self.take_turn(&past_turn_key(), until, at).await.map(drop)
    }

    async fn take_turn(&self, key: &Key, unless_after: Time, at: Time) -> Result<bool, StoreError> {
        let taker = self.chance.hex(8);
        let write = Write::update(key, "SET taken_at = :at, taker = :taker")
            .only_if("attribute_not_exists(taken_at) OR taken_at <= :unless_after")
            .value(":at", at)
            .value(":taker", taker.as_str())
            .value(":unless_after", unless_after);
        Ok(match self.table.write(write).await? {
            Written::Applied => true,
            Written::Refused(met) => met
                .iter()
                .flat_map(|(_, item)| item)
                .any(|item| item.text("taker") == Some(&taker)),
        })
    }

    pub async fn last_sweep(&self) -> Result<Option<LastSweep>, StoreError> {
        self.record(&last_sweep_key()).await
    }

    /// Records a sweep that ran to its end.
    pub async fn save_last_sweep(&self, sweep: &LastSweep) -> Result<(), StoreError> {
        self.set_record(&last_sweep_key(), Some(sweep)).await
    }
}
