//! JSON, compressed.

use crate::StoreError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Display;

/// Rejections that older releases cannot read, and how each is stored: as one that they know, with its own code
/// beside that. A quote within a JSON string is escaped, so nobody's text can match either.
const NEWER_REJECTIONS: [(&str, &str); 1] = [(
    r#"{"filter":"bench","passed":false,"reason":"benched"}"#,
    r#"{"filter":"health","passed":false,"reason":"unhealthy","code":"benched"}"#,
)];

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
