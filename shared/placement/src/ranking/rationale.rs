//! What a decision records of why its agent won.

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use crate::Usd;

/// What decided between a card's eligible agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Basis {
    /// The winner had the best expected value.
    Value,
    /// It had the best chance, in a lane where cost does not decide.
    Chance,
    /// It had the best chance, and the card is urgent.
    Urgent,
    /// It had been idle longest among agents that are alike.
    Turn,
    /// It is being tried, since its record is short or old.
    Exploring,
    /// It is benched, and this is its trial.
    Trial,
    /// The lane has no records, so the score's terms decided.
    Terms,
    /// Nobody else was eligible.
    OnlyOne,
    /// A better agent went to another card, or a learned model chose.
    Overruled,
}

/// Why the chosen agent won.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rationale {
    /// What decided.
    pub basis: Basis,
    /// What a finished card was taken to be worth. Absent in a lane with no records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worth_usd: Option<Usd>,
    /// Whether cost had a say. It has none for an urgent card, or where failures do not show.
    #[serde(default)]
    pub counts_cost: bool,
    /// The reason, in one sentence.
    pub sentence: String,
}
