//! What an operator can tune.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

/// How far models are trusted.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
    ToSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(as = LearnedMode)]
pub enum Mode {
    /// Placing reads no model.
    Off,
    /// Each decision records what the models would have chosen.
    Shadow,
    /// As `Shadow`, and a model places once it has earned that.
    On,
}

/// The settings of learned routing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LearnedRules {
    /// How far models are trusted.
    pub mode: Mode,
    /// A model trained on fewer examples never places.
    pub min_rows: u32,
    /// Nor does one that has shadowed fewer informative decisions.
    pub min_shadow: u32,
    /// The points by which a model must beat the formula.
    pub margin_pct: u32,
    /// The share of cards that a challenger places, to be judged by.
    pub trial_pct: u32,
    /// The share that stays with the formula while a model acts.
    pub control_pct: u32,
}

impl Default for LearnedRules {
    fn default() -> Self {
        Self {
            mode: Mode::Off,
            min_rows: 500,
            min_shadow: 100,
            margin_pct: 5,
            trial_pct: 0,
            control_pct: 10,
        }
    }
}

impl LearnedRules {
    pub(crate) fn runs_trials(&self) -> bool {
        self.mode == Mode::On && self.trial_pct > 0
    }
}

pub(crate) fn fraction(percent: u32) -> f64 {
    f64::from(percent) / 100.0
}
