//! Compressed JSON of any size, as the items of one partition.

use std::fmt::Display;

use aws::{Item, Key, Query};
use placement::DecisionId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{BODY, Store, StoreError};

/// An item holds 400 KB.
const PART_BYTES: usize = 350_000;

/// Rejections that older releases cannot read, and how each is stored: as one that they know, with its own code
/// beside that. A quote within a JSON string is escaped, so nobody's text can match either.
const NEWER_REJECTIONS: [(&str, &str); 1] = [(
    r#"{"filter":"bench","passed":false,"reason":"benched"}"#,
    r#"{"filter":"health","passed":false,"reason":"unhealthy","code":"benched"}"#,
)];

/// The partition of candidates that are too many to ride along with their decision.
pub(super) fn of_candidates(id: &DecisionId) -> String {
    format!("candidates#{id}")
}

pub(super) fn pack(record: &impl Serialize) -> Vec<u8> {
    let mut text = serde_json::to_string(record)
        .expect("candidates have string keys and no failing serialiser");
    for (served, stored) in NEWER_REJECTIONS {
        text = text.replace(served, stored);
    }
    zstd::bulk::compress(text.as_bytes(), 1).expect("compressing in memory does not fail")
}

pub(super) fn unpack<T: DeserializeOwned>(
    packed: &[u8],
    name: impl Display,
) -> Result<T, StoreError> {
    let read = || {
        let mut text = std::io::read_to_string(zstd::Decoder::with_buffer(packed)?)?;
        for (served, stored) in NEWER_REJECTIONS {
            text = text.replace(stored, served);
        }
        std::io::Result::Ok(serde_json::from_str(&text)?)
    };
    read().map_err(|error| StoreError::new(format!("unpack {name}"), error))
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

#[cfg(test)]
mod tests {
    use placement::{Filter, FilterResult};

    use super::*;

    #[test]
    fn a_benched_agent_is_stored_as_an_older_release_can_read_it() {
        let benched = FilterResult::rejected(Filter::Bench, Vec::new());
        let packed = pack(&benched);
        let stored: FilterResult =
            serde_json::from_slice(&zstd::decode_all(&*packed).unwrap()).unwrap();
        assert_eq!(stored, FilterResult::rejected(Filter::Health, Vec::new()));
        assert_eq!(unpack::<FilterResult>(&packed, "it").unwrap(), benched);
    }
}
