//! JSON, compressed.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::StoreError;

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
