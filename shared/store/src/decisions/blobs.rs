//! Compressed JSON of any size, as the items of one partition.

use std::fmt::Display;

use aws::{Item, Key, Query};
use placement::DecisionId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{BODY, Store, StoreError};

/// An item holds 400 KB.
const PART_BYTES: usize = 350_000;

/// The partition of candidates that are too many to ride along with their decision.
pub(super) fn of_candidates(id: &DecisionId) -> String {
    format!("candidates#{id}")
}

pub(super) fn pack(record: &impl Serialize) -> Vec<u8> {
    let text =
        serde_json::to_vec(record).expect("candidates have string keys and no failing serialiser");
    zstd::bulk::compress(&text, 1).expect("compressing in memory does not fail")
}

pub(super) fn unpack<T: DeserializeOwned>(
    packed: &[u8],
    name: impl Display,
) -> Result<T, StoreError> {
    zstd::decode_all(packed)
        .and_then(|text| Ok(serde_json::from_slice(&text)?))
        .map_err(|error| StoreError::new(format!("unpack {name}"), error))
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
