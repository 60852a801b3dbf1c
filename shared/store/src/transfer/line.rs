//! One item as one line: DynamoDB's own JSON, but with stored records spelled out, so that `jq` can read them.

use std::collections::BTreeMap;
use std::io;

use aws::{Attribute, AttributeValue, Item};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Which table an item belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TableName {
    /// Boards, decisions, advice and models.
    Placement,
    /// Paid tasks and their ledger.
    Tasks,
}

/// An item of an export.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub table: TableName,
    pub item: Item,
}

#[derive(Serialize, Deserialize)]
struct Line {
    table: TableName,
    item: BTreeMap<String, Spelled>,
}

/// The kinds of attribute that our tables use.
#[derive(Serialize, Deserialize)]
enum Spelled {
    #[serde(rename = "S")]
    Text(String),
    #[serde(rename = "N")]
    Number(String),
    #[serde(rename = "B")]
    Base64(String),
    /// Text that is a JSON object or array.
    #[serde(rename = "json")]
    Json(Box<RawValue>),
    /// The same, stored compressed.
    #[serde(rename = "zstd")]
    Compressed(Box<RawValue>),
}

/// `text` as JSON, if it is a record that fits on a line and would be read back to the byte.
fn record(text: &str) -> Option<Box<RawValue>> {
    let fits =
        text.starts_with(['{', '[']) && text.ends_with(['}', ']']) && !text.contains(['\n', '\r']);
    fits.then(|| RawValue::from_string(text.to_owned()).ok())?
}

fn compressed_record(bytes: &[u8]) -> Option<Box<RawValue>> {
    record(str::from_utf8(&zstd::decode_all(bytes).ok()?).ok()?)
}

impl Spelled {
    fn of(value: &AttributeValue) -> Option<Self> {
        Some(match value {
            AttributeValue::S(text) => {
                record(text).map_or_else(|| Self::Text(text.clone()), Self::Json)
            }
            AttributeValue::N(number) => Self::Number(number.clone()),
            AttributeValue::B(bytes) => compressed_record(bytes.as_ref()).map_or_else(
                || Self::Base64(BASE64_STANDARD.encode(bytes)),
                Self::Compressed,
            ),
            _ => return None,
        })
    }

    fn stored(self) -> io::Result<Attribute> {
        Ok(match self {
            Self::Text(text) => text.into(),
            Self::Number(number) => Attribute::number(number),
            Self::Base64(text) => BASE64_STANDARD
                .decode(text)
                .map_err(io::Error::other)?
                .into(),
            Self::Json(record) => record.get().into(),
            Self::Compressed(record) => zstd::bulk::compress(record.get().as_bytes(), 1)?.into(),
        })
    }
}

impl Entry {
    pub(super) fn to_line(&self) -> io::Result<String> {
        let spelled = |(name, value): (&String, _)| {
            let unknown = || {
                io::Error::other(format!(
                    "`{name}` of {} is of a kind that we never write",
                    self.item.key()
                ))
            };
            Ok((name.clone(), Spelled::of(value).ok_or_else(unknown)?))
        };
        let item = self.item.0.iter().map(spelled).collect::<io::Result<_>>()?;
        Ok(serde_json::to_string(&Line {
            table: self.table,
            item,
        })?)
    }

    pub(super) fn from_line(text: &[u8]) -> io::Result<Self> {
        let Line { table, item } = serde_json::from_slice(text)?;
        let attributes = item
            .into_iter()
            .map(|(name, value)| Ok((name, value.stored()?.0)));
        Ok(Self {
            table,
            item: Item(attributes.collect::<io::Result<_>>()?),
        })
    }
}
