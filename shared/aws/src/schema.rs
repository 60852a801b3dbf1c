//! Making a table on a stand-in. On AWS the template makes it, and a test holds the two together.

use aws_sdk_dynamodb::error::ProvideErrorMetadata;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection,
    ProjectionType, ScalarAttributeType, TimeToLiveSpecification,
};
use futures::future::BoxFuture;
use itertools::Itertools;

use crate::item::{EXPIRES, PARTITION, SORT};
use crate::table::built;
use crate::{AwsError, Index, Table};

/// What sets one table apart from another. All have the text keys `pk` and `sk`, and expire by `expires`.
#[derive(Clone, Copy, Debug)]
pub struct Schema {
    /// Its indexes, whose key attributes are text.
    pub indexes: &'static [Index],
}

fn key_schema(partition: &str, sort: &str) -> Option<Vec<KeySchemaElement>> {
    let element = |(name, kind)| {
        built(
            KeySchemaElement::builder()
                .attribute_name(name)
                .key_type(kind)
                .build(),
        )
    };
    Some(
        [(partition, KeyType::Hash), (sort, KeyType::Range)]
            .map(element)
            .into(),
    )
}

impl Table {
    /// Makes the table, unless it exists.
    pub fn create_if_absent(&self, schema: Schema) -> BoxFuture<'_, Result<(), AwsError>> {
        Box::pin(async move {
            let making = || format!("make table {}", self.name);
            let names = schema
                .indexes
                .iter()
                .flat_map(|index| [index.name, index.sort])
                .chain([PARTITION, SORT])
                .unique();
            let text = |name| {
                AttributeDefinition::builder()
                    .attribute_name(name)
                    .attribute_type(ScalarAttributeType::S)
            };
            let mut request = (self.client.create_table().table_name(&self.name))
                .billing_mode(BillingMode::PayPerRequest)
                .set_attribute_definitions(Some(
                    names.map(|name| built(text(name).build())).collect(),
                ))
                .set_key_schema(key_schema(PARTITION, SORT));
            for index in schema.indexes {
                let index = (GlobalSecondaryIndex::builder().index_name(index.name))
                    .set_key_schema(key_schema(index.name, index.sort))
                    .projection(
                        Projection::builder()
                            .projection_type(ProjectionType::KeysOnly)
                            .build(),
                    );
                request = request.global_secondary_indexes(built(index.build()));
            }
            match request.send().await {
                Err(error) if error.code() == Some("ResourceInUseException") => return Ok(()),
                answer => answer.map_err(|error| AwsError::from_sdk(making(), &error))?,
            };
            let expiry = built(
                TimeToLiveSpecification::builder()
                    .attribute_name(EXPIRES)
                    .enabled(true)
                    .build(),
            );
            let request = self
                .client
                .update_time_to_live()
                .table_name(&self.name)
                .time_to_live_specification(expiry);
            request
                .send()
                .await
                .map(drop)
                .map_err(|error| AwsError::from_sdk(making(), &error))
        })
    }
}
