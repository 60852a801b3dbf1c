//! A DynamoDB table, and reading it by key.

use std::collections::HashMap;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{KeysAndAttributes, PutRequest, WriteRequest};
use backon::ExponentialBuilder;
use effects::Chance;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::retry::{CONTENDED, RACED, THROTTLED, Tried, jittered, retry};
use crate::{Aws, AwsError, Item, Key};

const MAX_KEYS_A_READ: usize = 100;
const MAX_ITEMS_A_WRITE: usize = 25;
const BATCHES_IN_FLIGHT: usize = 8;

/// Whether a read must see every write that was answered before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consistency {
    /// It must.
    Strong,
    /// It need not, at half the price.
    Eventual,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) client: Client,
    pub(crate) name: String,
    pub(crate) chance: Chance,
    while_busy: ExponentialBuilder,
}

impl Aws {
    pub fn table(&self, name: &str) -> Table {
        Table {
            client: Client::new(&self.config),
            name: name.to_owned(),
            chance: self.effects.chance.clone(),
            while_busy: THROTTLED,
        }
    }
}

impl Table {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same table, for writers that would rather wait for seconds than fail. DynamoDB does not queue
    /// transactions that overlap on an item: it cancels them.
    pub fn patient(self) -> Self {
        Self {
            while_busy: CONTENDED,
            ..self
        }
    }

    pub(crate) fn reading(&self) -> String {
        format!("read table {}", self.name)
    }

    pub(crate) fn writing(&self) -> String {
        format!("write to table {}", self.name)
    }

    /// Calls `attempt` again while DynamoDB is busy. `None` means that it stayed so.
    pub(crate) async fn retry_throttled<T, Left: Default, F>(
        &self,
        first: Left,
        attempt: impl Fn(Left) -> F,
    ) -> Result<Option<T>, AwsError>
    where
        F: Future<Output = Result<Tried<T, Left>, AwsError>>,
    {
        let pauses = jittered(self.while_busy, &self.chance);
        Ok(retry(pauses, first, attempt).await?.done())
    }

    /// Calls `attempt`, which reads an item and writes it if it is unchanged, again while other writers come first.
    /// `None` means that they always did.
    pub async fn retry_races<T, Left: Default, E, F>(
        &self,
        first: Left,
        attempt: impl Fn(Left) -> F,
    ) -> Result<Option<T>, E>
    where
        F: Future<Output = Result<Tried<T, Left>, E>>,
    {
        let pauses = jittered(RACED, &self.chance);
        Ok(retry(pauses, first, attempt).await?.done())
    }

    /// The item at `key`, read consistently.
    pub fn get<'a>(&'a self, key: &'a Key) -> BoxFuture<'a, Result<Option<Item>, AwsError>> {
        Box::pin(async move {
            let request = self
                .client
                .get_item()
                .table_name(&self.name)
                .set_key(Some(Item::at(key).0))
                .consistent_read(true);
            let answer = request
                .send()
                .await
                .map_err(|error| AwsError::from_sdk(self.reading(), &error))?;
            Ok(answer.item.map(Item))
        })
    }

    /// The items at `keys`. A key that is missing from the result has no item: an unread one is an error.
    pub async fn get_many(
        &self,
        keys: impl IntoIterator<Item = Key>,
        consistency: Consistency,
    ) -> Result<HashMap<Key, Item>, AwsError> {
        let keys: Vec<_> = keys.into_iter().unique().collect();
        let reads: Vec<_> = keys
            .chunks(MAX_KEYS_A_READ)
            .map(|keys| self.get_batch(keys, consistency))
            .collect();
        let items = stream::iter(reads)
            .buffer_unordered(BATCHES_IN_FLIGHT)
            .try_concat()
            .await?;
        Ok(items.into_iter().map(|item| (item.key(), item)).collect())
    }

    fn get_batch<'a>(
        &'a self,
        keys: &'a [Key],
        consistency: Consistency,
    ) -> BoxFuture<'a, Result<Vec<Item>, AwsError>> {
        let attempt = move |(unread, mut items): (Vec<_>, Vec<Item>)| async move {
            let wanted = KeysAndAttributes::builder()
                .set_keys(Some(unread))
                .consistent_read(consistency == Consistency::Strong);
            let request = self
                .client
                .batch_get_item()
                .request_items(&self.name, built(wanted.build()));
            let answer = request
                .send()
                .await
                .map_err(|error| AwsError::from_sdk(self.reading(), &error))?;
            let read = answer.responses.unwrap_or_default().into_values();
            items.extend(read.flatten().map(Item));
            let unread = answer.unprocessed_keys.unwrap_or_default().into_values();
            let unread: Vec<_> = unread.flat_map(|left| left.keys).collect();
            if unread.is_empty() {
                Ok(Tried::Done(items))
            } else {
                Ok(Tried::Again((unread, items)))
            }
        };
        Box::pin(async move {
            let unread = keys.iter().map(|key| Item::at(key).0).collect();
            let items = self.retry_throttled((unread, Vec::new()), attempt).await?;
            let cause = "it keeps leaving keys unprocessed, so it is throttled";
            items.ok_or_else(|| AwsError::new(self.reading(), cause))
        })
    }

    /// Stores `items`, each over whatever is at its key. Their keys must differ.
    pub async fn put_many(&self, items: Vec<Item>) -> Result<(), AwsError> {
        let put = |item: Item| built(PutRequest::builder().set_item(Some(item.0)).build());
        let requests = items
            .into_iter()
            .map(|item| WriteRequest::builder().put_request(put(item)).build());
        let writes: Vec<_> = requests
            .chunks(MAX_ITEMS_A_WRITE)
            .into_iter()
            .map(|batch| self.put_batch(batch.collect()))
            .collect();
        stream::iter(writes)
            .buffer_unordered(BATCHES_IN_FLIGHT)
            .try_collect()
            .await
    }

    fn put_batch(&self, writes: Vec<WriteRequest>) -> BoxFuture<'_, Result<(), AwsError>> {
        let attempt = move |writes| async move {
            let request = self
                .client
                .batch_write_item()
                .request_items(&self.name, writes);
            let answer = request
                .send()
                .await
                .map_err(|error| AwsError::from_sdk(self.writing(), &error))?;
            let unwritten = answer.unprocessed_items.unwrap_or_default().into_values();
            let unwritten: Vec<_> = unwritten.flatten().collect();
            if unwritten.is_empty() {
                Ok(Tried::Done(()))
            } else {
                Ok(Tried::Again(unwritten))
            }
        };
        Box::pin(async move {
            let written = self.retry_throttled(writes, attempt).await?;
            let cause = "it keeps leaving items unprocessed, so it is throttled";
            written.ok_or_else(|| AwsError::new(self.writing(), cause))
        })
    }
}

/// The SDK's builders fail only when a required field was left unset.
pub(crate) fn built<T>(result: Result<T, aws_sdk_dynamodb::error::BuildError>) -> T {
    result.expect("every required field is set")
}
