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

/// An array whose rows are read one by one.
pub(crate) struct Rows<'a, T> {
    pub(crate) good: Vec<T>,
    pub(crate) bad: Vec<&'a RawValue>,
}

impl<T> Default for Rows<'_, T> {
    fn default() -> Self {
        Self {
            good: Vec::new(),
            bad: Vec::new(),
        }
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Rows<'a, T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let texts = Vec::<&RawValue>::deserialize(json)?;
        let mut rows = Self {
            good: Vec::with_capacity(texts.len()),
            bad: Vec::new(),
        };
        let mut first_fault = None;
        for text in texts {
            match serde_json::from_str(text.get()) {
                Ok(row) => rows.good.push(row),
                Err(fault) => {
                    first_fault.get_or_insert(fault);
                    rows.bad.push(text);
                }
            }
        }
        if let Some(fault) = first_fault {
            let (count, kind) = (rows.bad.len(), type_name::<T>());
            tracing::warn!("suite: skipped {count} unreadable rows of {kind}; the first: {fault}");
        }
        Ok(rows)
    }
}

/// The envelope of a roster and of the agents' load.
#[derive(Deserialize)]
#[serde(bound = "'de: 'a, T: Deserialize<'de>")]
pub(crate) struct Agents<'a, T> {
    pub(crate) agents: Rows<'a, T>,
}
