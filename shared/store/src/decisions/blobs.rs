//! Compressed JSON of any size, as the items of one partition.

use aws::{Item, Key, Query};
use placement::DecisionId;
use serde::de::DeserializeOwned;

use super::packing::unpack;
use crate::{BODY, Store, StoreError};

/// An item holds 400 KB.
const PART_BYTES: usize = 350_000;

/// The partition of candidates that are too many to ride along with their decision.
pub(super) fn of_candidates(id: &DecisionId) -> String {
    format!("candidates#{id}")
}

/// The items that hold `packed`.
pub(super) fn parts(partition: &str, packed: &[u8]) -> Vec<Item> {
    let part = |(number, bytes): (usize, &[u8])| {
        Item::at(&Key::new(partition, format!("{number:04}"))).with(BODY, bytes.to_vec())
    };
    packed.chunks(PART_BYTES).enumerate().map(part).collect()
}

impl Store {
    pub(super) async fn read_blob<T: DeserializeOwned>(
        &self,
        partition: &str,
    ) -> Result<T, StoreError> {
        let parts = self.table.query(&Query::partition(partition)).await?;
        unpack(
            &parts
                .iter()
                .filter_map(|part| part.bytes(BODY))
                .collect::<Vec<_>>()
                .concat(),
            partition,
        )
    }
}
