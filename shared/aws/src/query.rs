//! Reading a partition in order, from the table or from an index.

use std::collections::HashMap;

use crate::item::{PARTITION, SORT};
use crate::{Attribute, AwsError, Item, Table};
use futures::future::BoxFuture;

/// A global secondary index. It projects keys only, so that updating an item does not rewrite it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index {
    /// The index's name, which is also that of its partition attribute.
    pub name: &'static str,
    /// Its sort attribute.
    pub sort: &'static str,
}

/// Which items to read. Reads of the table are consistent; reads of an index never are.
#[derive(Clone, Debug)]
pub struct Query {
    index: Option<Index>,
    partition: String,
    between: Option<(String, String)>,
    descending: bool,
    limit: Option<usize>,
}

/// Part of a query's result.
#[derive(Debug)]
pub struct Page {
    /// The items, in order.
    pub items: Vec<Item>,
    /// Where the next page starts, if there may be one.
    pub next: Option<Item>,
}

impl Query {
    /// Every item of the table's `partition`, ascending.
    pub fn partition(partition: impl Into<String>) -> Self {
        Self {
            index: None,
            partition: partition.into(),
            between: None,
            descending: false,
            limit: None,
        }
    }

    /// The keys of every item in `partition` of `index`, ascending.
    pub fn index(index: Index, partition: impl Into<String>) -> Self {
        Self {
            index: Some(index),
            ..Self::partition(partition)
        }
    }

    /// Only sort keys from `low` to `high`, both included. Neither may be empty, nor `low` the greater.
    pub fn between(self, low: impl Into<String>, high: impl Into<String>) -> Self {
        Self {
            between: Some((low.into(), high.into())),
            ..self
        }
    }

    /// Only sort keys that start with `prefix`.
    pub fn prefixed(self, prefix: &str) -> Self {
        self.between(prefix, format!("{prefix}{}", char::MAX))
    }

    /// From the greatest sort key down, if `descending`.
    pub fn descending(self, descending: bool) -> Self {
        Self { descending, ..self }
    }

    /// At most `limit` items, which must be at least one.
    pub fn limit(self, limit: usize) -> Self {
        Self {
            limit: Some(limit),
            ..self
        }
    }
}

impl Table {
    /// All that `query` asks for, across as many pages as that takes.
    pub async fn query(&self, query: &Query) -> Result<Vec<Item>, AwsError> {
        let mut items = Vec::new();
        let mut start = None;
        loop {
            let rest = Query {
                limit: query.limit.map(|limit| limit - items.len()),
                ..query.clone()
            };
            let page = self.query_page(&rest, start).await?;
            items.extend(page.items);
            start = page.next;
            if start.is_none() || query.limit == Some(items.len()) {
                return Ok(items);
            }
        }
    }

    /// One page of `query`, after `start`.
    pub fn query_page<'a>(
        &'a self,
        query: &'a Query,
        start: Option<Item>,
    ) -> BoxFuture<'a, Result<Page, AwsError>> {
        Box::pin(async move {
            let (partition, sort) = query
                .index
                .map_or((PARTITION, SORT), |index| (index.name, index.sort));
            let mut condition = format!("{partition} = :partition");
            let mut values = HashMap::from([(
                ":partition".to_owned(),
                Attribute::from(query.partition.as_str()).0,
            )]);
            if let Some((low, high)) = &query.between {
                condition += &format!(" AND {sort} BETWEEN :low AND :high");
                values.extend(
                    Item::default()
                        .with(":low", low.as_str())
                        .with(":high", high.as_str())
                        .0,
                );
            }
            let request = (self.client.query().table_name(&self.name))
                .set_index_name(query.index.map(|index| index.name.to_owned()))
                .consistent_read(query.index.is_none())
                .key_condition_expression(condition)
                .set_expression_attribute_values(Some(values))
                .scan_index_forward(!query.descending)
                .set_limit(
                    query
                        .limit
                        .map(|limit| i32::try_from(limit).unwrap_or(i32::MAX)),
                )
                .set_exclusive_start_key(start.map(|key| key.0));
            let answer = request
                .send()
                .await
                .map_err(|error| AwsError::from_sdk(self.reading(), &error))?;
            Ok(Page {
                items: answer.items.into_iter().flatten().map(Item).collect(),
                next: answer.last_evaluated_key.map(Item),
            })
        })
    }

    /// One page of every item, in no order. Only an export scans.
    pub fn scan_page(&self, start: Option<Item>) -> BoxFuture<'_, Result<Page, AwsError>> {
        Box::pin(async move {
            let request = self
                .client
                .scan()
                .table_name(&self.name)
                .consistent_read(true);
            let answer = request
                .set_exclusive_start_key(start.map(|key| key.0))
                .send()
                .await;
            let answer = answer.map_err(|error| AwsError::from_sdk(self.reading(), &error))?;
            Ok(Page {
                items: answer.items.into_iter().flatten().map(Item).collect(),
                next: answer.last_evaluated_key.map(Item),
            })
        })
    }
}
