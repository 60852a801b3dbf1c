//! How many requests all functions have made to a service, counted by slots of time.

use std::collections::BTreeMap;

use aws::{Attribute, Item, Key, Write, Written};
use itertools::Itertools;

use crate::cache::workspace_key;
use crate::{Store, StoreError};

const SLOT_PREFIX: &str = "slot";

/// The count in each slot that the table still has.
pub type Spending = BTreeMap<i64, u32>;

/// Requests to count in one slot, unless that would take the slot past `at_most`.
#[derive(Clone, Debug)]
pub struct Spend {
    pub slot: i64,
    pub requests: u32,
    pub at_most: u32,
    /// Slots that no longer matter.
    pub forget: Vec<i64>,
}

fn key(service: &str) -> Key {
    workspace_key(&format!("budget#{service}"))
}

fn spending_in(item: &Item) -> Spending {
    let slot = |name: &String| {
        Some((
            name.strip_prefix(SLOT_PREFIX)?.parse().ok()?,
            item.number(name)?,
        ))
    };
    item.0.keys().filter_map(slot).collect()
}

impl Store {
    pub async fn spending(&self, service: &str) -> Result<Spending, StoreError> {
        let item = self.table.get(&key(service)).await?;
        Ok(item.as_ref().map(spending_in).unwrap_or_default())
    }

    /// Counts the requests. If the slot has no room for them, it counts nothing and gives what it met.
    pub async fn spend(
        &self,
        service: &str,
        spend: Spend,
    ) -> Result<Result<(), Spending>, StoreError> {
        let slot = format!("{SLOT_PREFIX}{}", spend.slot);
        let mut update = format!("ADD {slot} :requests");
        if !spend.forget.is_empty() {
            let forgotten = spend
                .forget
                .iter()
                .map(|slot| format!("{SLOT_PREFIX}{slot}"))
                .join(", ");
            update = format!("{update} REMOVE {forgotten}");
        }
        let write = Write::update(&key(service), update)
            .only_if(format!("attribute_not_exists({slot}) OR {slot} <= :room"))
            .value(":requests", Attribute::number(spend.requests))
            .value(
                ":room",
                Attribute::number(spend.at_most.saturating_sub(spend.requests)),
            );
        Ok(match self.table.write(write).await? {
            Written::Applied => Ok(()),
            Written::Refused(met) => Err(met
                .iter()
                .flat_map(|(_, item)| item)
                .flat_map(spending_in)
                .collect()),
        })
    }
}
