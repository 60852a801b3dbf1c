//! Named tokens, kept as hashes, and the list of changes.

use access::{AuditEntry, NamedToken};
use aws::{Attribute, Item, Key, Query, Write, Written};
use placement::Time;

use crate::{BODY, Store, StoreError};

const TOKENS: &str = "tokens";
const CHANGES: &str = "changes";
/// The SHA-256 of a token's secret, in hex.
const HASH: &str = "sha256";

/// A change's place in the list of changes: 28 hex digits that sort by time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangeId(String);

impl ChangeId {
    /// The id in `text`, if it is one.
    pub fn parse(text: &str) -> Option<Self> {
        placement::has_id_shape(text, "", 28).then(|| Self(text.to_owned()))
    }

    fn key(&self) -> Key {
        Key::new(CHANGES, &self.0)
    }
}

impl From<ChangeId> for String {
    fn from(id: ChangeId) -> Self {
        id.0
    }
}

impl Store {
    /// Every token with its hash, by name.
    pub async fn tokens(&self) -> Result<Vec<(NamedToken, String)>, StoreError> {
        let read = |item: &Item| {
            Ok((
                item.json(BODY)?,
                item.text(HASH).unwrap_or_default().to_owned(),
            ))
        };
        self.table
            .query(&Query::partition(TOKENS))
            .await?
            .iter()
            .map(read)
            .collect()
    }

    /// Stores `token`, unless another has its name.
    pub async fn add_token(&self, token: &NamedToken, hash: &str) -> Result<bool, StoreError> {
        let item = Item::at(&Key::new(TOKENS, &token.name))
            .with(BODY, Attribute::json(token))
            .with(HASH, hash);
        Ok(
            match self.table.write(Write::put(item).only_if_absent()).await? {
                Written::Applied => true,
                Written::Refused(met) => met
                    .iter()
                    .flat_map(|(_, item)| item)
                    .any(|it| it.text(HASH) == Some(hash)),
            },
        )
    }

    /// Removes the token called `name`, and returns it.
    pub async fn revoke_token(&self, name: &str) -> Result<Option<NamedToken>, StoreError> {
        let key = Key::new(TOKENS, name);
        let token = self.record(&key).await?;
        self.table.write(Write::delete(&key)).await?;
        Ok(token)
    }

    /// An id for a change made at `at`.
    pub fn new_change_id(&self, at: Time) -> ChangeId {
        ChangeId(format!("{:012x}{}", at.as_millis(), self.chance.hex(8)))
    }

    /// Stores `change` as `id`, or takes `id` off the list.
    pub async fn set_change(
        &self,
        id: &ChangeId,
        change: Option<&AuditEntry>,
    ) -> Result<(), StoreError> {
        self.set_record(&id.key(), change).await
    }

    /// At most `limit` changes, newest first, and what the next page comes after if there is one.
    pub async fn changes(
        &self,
        after: Option<&ChangeId>,
        limit: usize,
    ) -> Result<(Vec<AuditEntry>, Option<ChangeId>), StoreError> {
        let query = Query::partition(CHANGES).descending(true).limit(limit);
        let page = self
            .table
            .query_page(&query, after.map(|id| Item::at(&id.key())))
            .await?;
        let changes = page
            .items
            .iter()
            .map(|item| item.json(BODY))
            .collect::<Result<_, _>>()?;
        Ok((changes, page.next.map(|last| ChangeId(last.key().sort))))
    }
}
