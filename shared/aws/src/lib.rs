//! SDK clients, the table and typed queues, with their retries and paging.
//!
//! This crate knows how AWS behaves and nothing of cards: what is stored, and under which key, is `store`'s job.
//!
//! Each SDK call sits behind a boxed future, so that its code is compiled here once and not in every caller.

mod clients;
mod error;
mod item;
mod query;
mod queue;
mod retry;
mod schema;
mod secrets;
mod table;
mod write;

pub use aws_sdk_dynamodb::types::AttributeValue;
pub use clients::Aws;
pub use error::AwsError;
pub use item::{Attribute, Item, Key};
pub use query::{Index, Page, Query};
pub use queue::{Batch, Queue};
pub use retry::Tried;
pub use schema::Schema;
pub use table::{Consistency, Table};
pub use write::{Write, Written};
