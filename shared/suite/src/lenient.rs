//! Reading as much of an answer as makes sense.

use std::any::type_name;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A field that is `None` when it is missing, null or of another type.
pub(crate) fn or_none<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    json: D,
) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(json)?.get()).ok())
}

/// An array whose rows are read one by one. Those that make no sense are left out.
pub(crate) struct Rows<T> {
    pub(crate) good: Vec<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { good: Vec::new() }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Rows<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let texts = Vec::<&RawValue>::deserialize(json)?;
        let mut good = Vec::with_capacity(texts.len());
        let mut first_fault = None;
        for text in &texts {
            match serde_json::from_str(text.get()) {
                Ok(row) => good.push(row),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        warn_of_skipped::<T>(texts.len() - good.len(), first_fault);
        Ok(Self { good })
    }
}

pub(crate) fn warn_of_skipped<T>(count: usize, first_fault: Option<serde_json::Error>) {
    if let Some(fault) = first_fault {
        let kind = type_name::<T>();
        tracing::warn!("suite: skipped {count} unreadable rows of {kind}; the first: {fault}");
    }
}

/// The envelope of a roster and of the agents' load.
#[derive(Deserialize)]
pub(crate) struct Agents<T> {
    pub(crate) agents: Rows<T>,
}
