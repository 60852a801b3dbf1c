//! The one item that paid tasks write here, so that the list of problems needs neither their table nor their code.

use aws::{Attribute, Item, Key, Write};
use placement::Time;
use serde::{Deserialize, Serialize};

use crate::{BODY, Store, StoreError};

/// Says that credits of paid tasks were reversed lately.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReversedCredits {
    pub count: usize,
    pub since: Time,
    /// It is written again each minute while it is true, and means nothing after this time.
    pub until: Time,
}

/// The role of `task-dispatch` names this key.
fn key() -> Key {
    Key::new("workspace#reversed-credits", "note")
}

impl Store {
    pub async fn reversed_credits(&self) -> Result<Option<ReversedCredits>, StoreError> {
        let stored = self.table.get(&key()).await?;
        stored.map(|item| item.json(BODY)).transpose()
    }

    pub async fn save_reversed_credits(&self, note: &ReversedCredits) -> Result<(), StoreError> {
        let item = Item::at(&key()).with(BODY, Attribute::json(note));
        self.table.write(Write::put(item)).await.map(drop)
    }
}
