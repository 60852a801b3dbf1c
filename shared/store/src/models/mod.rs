//! Models, the requests to train them, their evidence, and the lessons that they learn from.

mod ledger;
mod lessons;

use std::time::Duration;

use aws::{Attribute, Consistency, Item, Key, Query, Write};
use learning::{Model, Scorer, TrackRecords, Training};
pub use ledger::{Ledger, Progress};
use placement::ModelId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{BODY, Store, StoreError};

const MODELS: &str = "models";
const TRAININGS_ARE_KEPT: Duration = Duration::from_hours(7 * 24);

/// Sorts as the number does.
fn padded(version: u32) -> String {
    format!("{version:010}")
}

fn model_key(version: u32) -> Key {
    Key::new(MODELS, padded(version))
}

/// Track records can be large, so they stand apart from the list of models.
fn records_key(version: u32) -> Key {
    Key::new("track-records", padded(version))
}

fn version_key(id: &ModelId) -> Key {
    Key::new(id.as_str(), "version")
}

fn training_key(id: &ModelId) -> Key {
    Key::new(id.as_str(), "training")
}

fn item(key: &Key, record: &impl Serialize) -> Item {
    Item::at(key).with(BODY, Attribute::json(record))
}

/// A model's id and its version are each taken once.
fn new_model(model: &Model) -> Vec<Write> {
    [
        item(&model_key(model.version), model),
        item(&version_key(&model.id), &model.version),
    ]
    .map(|item| Write::put(item).only_if_absent())
    .into()
}

impl Store {
    async fn record_at<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>, StoreError> {
        self.table
            .get(key)
            .await?
            .map(|item| item.json(BODY))
            .transpose()
    }

    /// At most `limit` models with versions under `before`, newest first.
    pub async fn models(
        &self,
        before: Option<u32>,
        limit: usize,
    ) -> Result<Vec<Model>, StoreError> {
        let highest = before.map_or(u32::MAX, |before| before.saturating_sub(1));
        let query = Query::partition(MODELS)
            .between(padded(0), padded(highest))
            .descending(true)
            .limit(limit);
        self.table
            .query(&query)
            .await?
            .iter()
            .map(|item| item.json(BODY))
            .collect()
    }

    /// The model with this version.
    pub async fn model(&self, version: u32) -> Result<Option<Model>, StoreError> {
        self.record_at(&model_key(version)).await
    }

    /// The version of the model `id`.
    pub async fn model_version(&self, id: &ModelId) -> Result<Option<u32>, StoreError> {
        self.record_at(&version_key(id)).await
    }

    /// The model with this version, ready to score.
    pub async fn scorer(&self, version: u32) -> Result<Scorer, StoreError> {
        let (model, records) = (model_key(version), records_key(version));
        let items = self
            .table
            .get_many([model.clone(), records.clone()], Consistency::Strong)
            .await?;
        let reading = format!("read model v{version}");
        let model: Model = items
            .get(&model)
            .ok_or_else(|| StoreError::new(&reading, "it is missing"))?
            .json(BODY)?;
        // Only a `logistic@2` model has track records, or weighs any.
        let records: Option<TrackRecords> = items
            .get(&records)
            .map(|item| item.json(BODY))
            .transpose()?;
        Scorer::new(model.body, records.unwrap_or_default())
            .map_err(|flaw| StoreError::new(reading, flaw))
    }

    /// Stores models that were trained elsewhere, and says how many were new. The newest becomes the challenger.
    pub async fn import_models(&self, models: Vec<Model>) -> Result<usize, StoreError> {
        let mut new = 0;
        for model in &models {
            if self.table.transact(new_model(model)).await?.is_applied() {
                new += 1;
            } else if self.model_version(&model.id).await? != Some(model.version) {
                let cause =
                    "another model has that version: import into a table that has trained none";
                return Err(StoreError::new(
                    format!("import model v{}", model.version),
                    cause,
                ));
            }
        }
        if models.iter().map(|model| model.version).max() > self.ledger().await?.league.seats.newest
        {
            self.relearn().await?;
        }
        Ok(new)
    }

    /// The request to train the model `id`. It is kept for a week.
    pub async fn training(&self, id: &ModelId) -> Result<Option<Training>, StoreError> {
        self.record_at(&training_key(id)).await
    }

    /// Stores a request, or how far it is.
    pub async fn put_training(&self, training: &Training) -> Result<(), StoreError> {
        let item = item(&training_key(&training.id), training)
            .expiring(training.requested_at + TRAININGS_ARE_KEPT);
        self.table.write(Write::put(item)).await.map(drop)
    }
}
