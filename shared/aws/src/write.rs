//! Conditional writes, alone or as a transaction.

use std::collections::HashMap;
use std::error::Error;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::delete_item::DeleteItemError;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure::AllOld;
use aws_sdk_dynamodb::types::error::ConditionalCheckFailedException;
use aws_sdk_dynamodb::types::{
    AttributeValue, CancellationReason, Delete, Put, TransactWriteItem, Update,
};
use futures::future::BoxFuture;

use crate::table::built;
use crate::{Attribute, AwsError, Item, Key, Table, Tried};

/// Reasons for a cancelled transaction that say nothing about the data.
const PASSING_FAULTS: [&str; 3] = [
    "TransactionConflict",
    "ThrottlingError",
    "ProvisionedThroughputExceeded",
];

#[derive(Clone, Debug)]
enum Action {
    Put,
    Update(String),
    Delete,
}

/// One write to one item.
#[derive(Clone, Debug)]
pub struct Write {
    action: Action,
    /// The whole item for a put, else its key.
    item: Item,
    condition: Option<String>,
    names: Option<HashMap<String, String>>,
    values: Option<HashMap<String, AttributeValue>>,
}

/// What became of some writes.
#[derive(Debug, PartialEq)]
pub enum Written {
    Applied,
    /// None was. For each failed condition: the write's position, and the item that it met.
    Refused(Vec<(usize, Option<Item>)>),
}

impl Written {
    pub fn is_applied(&self) -> bool {
        *self == Self::Applied
    }

    /// For [`Table::retry_races`]: done with `result` if the writes were applied, and else worth another try.
    pub fn done_with<T>(&self, result: T) -> Tried<T> {
        match self {
            Self::Applied => Tried::Done(result),
            Self::Refused(_) => Tried::Again(()),
        }
    }
}

impl Write {
    fn new(action: Action, item: Item) -> Self {
        Self {
            action,
            item,
            condition: None,
            names: None,
            values: None,
        }
    }

    /// Stores `item` over whatever is at its key.
    pub fn put(item: Item) -> Self {
        Self::new(Action::Put, item)
    }

    /// Applies an update expression to the item at `key`, making the item if there is none.
    pub fn update(key: &Key, expression: impl Into<String>) -> Self {
        Self::new(Action::Update(expression.into()), Item::at(key))
    }

    pub fn delete(key: &Key) -> Self {
        Self::new(Action::Delete, Item::at(key))
    }

    pub fn only_if(self, condition: impl Into<String>) -> Self {
        Self {
            condition: Some(condition.into()),
            ..self
        }
    }

    /// Only if there is no item at the key.
    pub fn only_if_absent(self) -> Self {
        self.only_if("attribute_not_exists(pk)")
    }

    /// Only if the item's attribute `version` is still what was `read`. `None` means that it had none, as when
    /// there was no item.
    ///
    /// Every write to the item must change that attribute. [`Table::retry_races`] tries again after a refusal.
    pub fn only_if_unchanged(self, version: &str, read: Option<impl Into<Attribute>>) -> Self {
        let write = self.name("#version", version);
        match read {
            Some(read) => write.only_if("#version = :read").value(":read", read),
            None => write.only_if("attribute_not_exists(#version)"),
        }
    }

    /// Gives a `:placeholder` of the expressions its value.
    pub fn value(mut self, placeholder: &str, value: impl Into<Attribute>) -> Self {
        self.values
            .get_or_insert_default()
            .insert(placeholder.to_owned(), value.into().0);
        self
    }

    /// Gives a `#placeholder` of the expressions its attribute name.
    pub fn name(mut self, placeholder: &str, name: impl Into<String>) -> Self {
        self.names
            .get_or_insert_default()
            .insert(placeholder.to_owned(), name.into());
        self
    }
}

/// The SDK's six write builders have the same setters, and no trait for them.
macro_rules! conditioned {
    ($builder:expr, $table:expr, $write:expr) => {
        $builder
            .table_name(&$table.name)
            .set_condition_expression($write.condition)
            .set_expression_attribute_names($write.names)
            .set_expression_attribute_values($write.values)
            .return_values_on_condition_check_failure(AllOld)
    };
}

type Attempt = Result<Tried<Written>, AwsError>;

impl Table {
    /// Applies `write`, if its condition holds.
    pub async fn write(&self, write: Write) -> Result<Written, AwsError> {
        self.transact(vec![write]).await
    }

    /// Applies all of `writes` or none. A lone write needs no transaction, which would double its price.
    ///
    /// The SDK repeats a call whose reply was lost, so a refusal may have met the caller's own write.
    pub fn transact(&self, writes: Vec<Write>) -> BoxFuture<'_, Result<Written, AwsError>> {
        Box::pin(async move {
            let writes = writes.as_slice();
            let attempt = |()| async move {
                match writes {
                    [] => Ok(Tried::Done(Written::Applied)),
                    [write] => self.try_alone(write.clone()).await,
                    _ => self.try_together(writes.to_vec()).await,
                }
            };
            let written = self.retry_throttled((), attempt).await?;
            let cause = "it keeps meeting other transactions or throttling";
            written.ok_or_else(|| AwsError::new(self.writing(), cause))
        })
    }

    async fn try_alone(&self, write: Write) -> Attempt {
        let item = Some(write.item.0);
        match write.action {
            Action::Put => {
                let answer = conditioned!(self.client.put_item(), self, write)
                    .set_item(item)
                    .send()
                    .await;
                self.judge_alone(answer, |error| match error {
                    PutItemError::ConditionalCheckFailedException(failure) => Some(failure),
                    _ => None,
                })
            }
            Action::Update(expression) => {
                let request = conditioned!(self.client.update_item(), self, write).set_key(item);
                self.judge_alone(
                    request.update_expression(expression).send().await,
                    |error| match error {
                        UpdateItemError::ConditionalCheckFailedException(failure) => Some(failure),
                        _ => None,
                    },
                )
            }
            Action::Delete => {
                let answer = conditioned!(self.client.delete_item(), self, write)
                    .set_key(item)
                    .send()
                    .await;
                self.judge_alone(answer, |error| match error {
                    DeleteItemError::ConditionalCheckFailedException(failure) => Some(failure),
                    _ => None,
                })
            }
        }
    }

    fn judge_alone<T, E: Error + ProvideErrorMetadata + 'static>(
        &self,
        answer: Result<T, SdkError<E>>,
        failed_condition: fn(&E) -> Option<&ConditionalCheckFailedException>,
    ) -> Attempt {
        let Err(error) = answer else {
            return Ok(Tried::Done(Written::Applied));
        };
        match error.as_service_error().and_then(failed_condition) {
            Some(failure) => Ok(Tried::Done(Written::Refused(vec![(
                0,
                failure.item.clone().map(Item),
            )]))),
            None if error.code() == Some("TransactionConflictException") => Ok(Tried::Again(())),
            None => Err(AwsError::from_sdk(self.writing(), &error)),
        }
    }

    async fn try_together(&self, writes: Vec<Write>) -> Attempt {
        let request = (self.client.transact_write_items())
            .client_request_token(self.chance.hex(16))
            .set_transact_items(Some(
                writes
                    .into_iter()
                    .map(|write| self.in_transaction(write))
                    .collect(),
            ));
        let Err(error) = request.send().await else {
            return Ok(Tried::Done(Written::Applied));
        };
        if let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
            error.as_service_error()
        {
            let reasons = cancelled.cancellation_reasons();
            let refused = |(position, reason): (usize, &CancellationReason)| {
                (reason.code() == Some("ConditionalCheckFailed"))
                    .then(|| (position, reason.item.clone().map(Item)))
            };
            let refusals: Vec<_> = reasons.iter().enumerate().filter_map(refused).collect();
            if !refusals.is_empty() {
                return Ok(Tried::Done(Written::Refused(refusals)));
            }
            if reasons
                .iter()
                .filter_map(CancellationReason::code)
                .any(|code| PASSING_FAULTS.contains(&code))
            {
                return Ok(Tried::Again(()));
            }
        }
        Err(AwsError::from_sdk(self.writing(), &error))
    }

    fn in_transaction(&self, write: Write) -> TransactWriteItem {
        let slot = TransactWriteItem::builder();
        let item = Some(write.item.0);
        match write.action {
            Action::Put => slot.put(built(
                conditioned!(Put::builder(), self, write)
                    .set_item(item)
                    .build(),
            )),
            Action::Delete => slot.delete(built(
                conditioned!(Delete::builder(), self, write)
                    .set_key(item)
                    .build(),
            )),
            Action::Update(expression) => {
                let update = conditioned!(Update::builder(), self, write)
                    .set_key(item)
                    .update_expression(expression);
                slot.update(built(update.build()))
            }
        }
        .build()
    }
}
