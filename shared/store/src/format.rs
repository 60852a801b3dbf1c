//! The table's format, which lets an older release run on a newer table for as long as it safely can.

use aws::{Item, Key, Write};
use serde::{Deserialize, Serialize};

use crate::{BODY, Store, StoreError};

/// The format that this release writes.
pub const FORMAT: Format = Format {
    format: 1,
    oldest_reader: 1,
};

/// What a table says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Format {
    pub format: u32,
    /// The oldest format whose releases can still use it. An additive change leaves this alone.
    pub oldest_reader: u32,
}

fn key() -> Key {
    Key::new("workspace", "format")
}

impl Store {
    /// The table's format, unless it is too new for this release. A table that has none is marked as ours.
    pub async fn check_format(&self) -> Result<Format, StoreError> {
        if let Some(format) = self.read_format().await? {
            return Ok(format);
        }
        let item = Item::at(&key()).with(BODY, aws::Attribute::json(&FORMAT));
        self.table.write(Write::put(item).only_if_absent()).await?;
        Ok(self.read_format().await?.unwrap_or(FORMAT))
    }

    /// The same check for a function that may not write. A new table has no format yet.
    pub async fn read_format(&self) -> Result<Option<Format>, StoreError> {
        match self.record::<Format>(&key()).await? {
            Some(found) if found.oldest_reader > FORMAT.format => Err(StoreError::new(
                format!("use table {}", self.table.name()),
                format!(
                    "it needs a release that reads format {}, and this one reads {}: deploy a newer release",
                    found.oldest_reader, FORMAT.format
                ),
            )),
            found => Ok(found),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use effects::{Chance, Effects};
    use embedded::Embedded;

    use super::*;

    /// A new, empty store.
    pub async fn store() -> Store {
        let table = Embedded::in_memory()
            .aws(&Effects::real().unwrap())
            .await
            .table("placement");
        table.create_if_absent(crate::SCHEMA).await.unwrap();
        Store::new(table, Chance::seeded(1))
    }

    #[tokio::test]
    async fn a_newer_table_is_refused_only_when_it_says_that_we_cannot_read_it() {
        let store = store().await;
        assert_eq!(store.read_format().await.unwrap(), None);
        assert_eq!(store.check_format().await.unwrap(), FORMAT);

        let additive = Format {
            format: FORMAT.format + 1,
            ..FORMAT
        };
        store.set_record(&key(), Some(&additive)).await.unwrap();
        assert_eq!(store.check_format().await.unwrap(), additive);

        store
            .set_record(
                &key(),
                Some(&Format {
                    oldest_reader: additive.format,
                    ..additive
                }),
            )
            .await
            .unwrap();
        assert!(
            store
                .check_format()
                .await
                .unwrap_err()
                .to_string()
                .ends_with("deploy a newer release")
        );
    }
}
