//! Items and keys, and how a record becomes an attribute.

use std::collections::HashMap;
use std::fmt;

use aws_sdk_dynamodb::primitives::Blob;
use aws_sdk_dynamodb::types::AttributeValue;
use effects::Time;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::AwsError;

pub(crate) const PARTITION: &str = "pk";
pub(crate) const SORT: &str = "sk";
pub(crate) const EXPIRES: &str = "expires";
/// A record up to this size stays readable text: with its key it still costs one write unit.
const MAX_PLAIN_BYTES: usize = 900;

/// An item's primary key. Every table has the same two key attributes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

impl Key {
    pub fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self {
            partition: partition.into(),
            sort: sort.into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.partition, self.sort)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute(pub AttributeValue);

impl Attribute {
    /// `record` as JSON: text when small, compressed when large.
    pub fn json(record: &impl Serialize) -> Self {
        let text = serde_json::to_string(record)
            .expect("records have string keys and no failing serialiser");
        if text.len() <= MAX_PLAIN_BYTES {
            return text.into();
        }
        zstd::bulk::compress(text.as_bytes(), 1)
            .expect("compressing in memory does not fail")
            .into()
    }

    /// A number, from its decimal digits.
    pub fn number(number: impl ToString) -> Self {
        Self(AttributeValue::N(number.to_string()))
    }

    /// The bytes of a text or binary value.
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            AttributeValue::S(text) => text.as_bytes(),
            AttributeValue::B(blob) => blob.as_ref(),
            _ => &[],
        }
    }

    /// Reads what [`Attribute::json`] wrote.
    pub fn parse_json<T: DeserializeOwned>(value: &AttributeValue) -> std::io::Result<T> {
        Ok(match value {
            AttributeValue::S(text) => serde_json::from_str(text)?,
            AttributeValue::B(blob) => serde_json::from_slice(&zstd::decode_all(blob.as_ref())?)?,
            _ => Err(std::io::Error::other("it is neither text nor binary"))?,
        })
    }
}

impl From<String> for Attribute {
    fn from(text: String) -> Self {
        Self(AttributeValue::S(text))
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Vec<u8>> for Attribute {
    fn from(bytes: Vec<u8>) -> Self {
        Self(AttributeValue::B(Blob::new(bytes)))
    }
}

impl From<Time> for Attribute {
    fn from(time: Time) -> Self {
        Self::number(time.as_millis())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item(pub HashMap<String, AttributeValue>);

impl Item {
    /// An item that has only its key.
    pub fn at(key: &Key) -> Self {
        Self::default()
            .with(PARTITION, key.partition.as_str())
            .with(SORT, key.sort.as_str())
    }

    /// The same, with `name` set.
    pub fn with(mut self, name: &str, value: impl Into<Attribute>) -> Self {
        self.0.insert(name.to_owned(), value.into().0);
        self
    }

    /// The same, for DynamoDB to delete some time after `time`. Readers must still check the time.
    pub fn expiring(self, time: Time) -> Self {
        self.with(EXPIRES, Attribute::number(time.as_seconds()))
    }

    pub fn key(&self) -> Key {
        Key::new(
            self.text(PARTITION).unwrap_or_default(),
            self.text(SORT).unwrap_or_default(),
        )
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_s().ok().map(String::as_str)
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name)?.as_b().ok().map(Blob::as_ref)
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.as_n().ok()?.parse().ok()
    }

    /// The record in attribute `name`, which must be there.
    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, AwsError> {
        self.optional_json(name)?
            .ok_or_else(|| self.unreadable(name, "it is missing"))
    }

    /// The record in attribute `name`, if there is one.
    pub fn optional_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, AwsError> {
        self.0
            .get(name)
            .map(Attribute::parse_json)
            .transpose()
            .map_err(|error| self.unreadable(name, error))
    }

    fn unreadable(&self, name: &str, cause: impl fmt::Display) -> AwsError {
        AwsError::new(format!("read `{name}` of item {}", self.key()), cause)
    }
}
