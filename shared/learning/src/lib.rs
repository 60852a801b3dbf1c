//! Learned routing: what is learnt from decisions, the model, and the evidence that lets a model place.
//!
//! A settled decision yields a [`Lesson`], and lessons train a [`Model`]. A new model is the **challenger**.
//! Decisions that asked it are folded into its evidence, and a [`League`] makes it the **champion** once that
//! opens its [`Gate`]. The league's [`Lineup`] says which models a [`Router`] asks, and what share each places.
//!
//! Nothing here reads a clock or opens a socket.

mod bound;
mod dataset;
mod evidence;
#[cfg(feature = "fit")]
mod examples;
mod features;
#[cfg(feature = "fit")]
mod fit;
mod gate;
mod league;
mod lesson;
mod metrics;
mod model;
mod payoff;
mod pin;
mod router;
mod rules;
mod tags;
#[cfg(test)]
mod tests;
mod track;
mod training;

pub use bound::Interval;
pub use dataset::{DATASET_SCHEMA, Label, Row, rows};
pub use evidence::{Counts, Disagreements, ShadowCounts, Side};
#[cfg(feature = "fit")]
pub use examples::TrainingSet;
pub use features::{Features, Pool};
#[cfg(feature = "fit")]
pub use fit::{FitError, Fitted};
pub use gate::{Basis, Closed, Contender, Gate, Report, Standing};
pub use league::{Entrant, League, LeagueChange, Lineup, Seats};
pub use lesson::{Example, Lesson, RunEnd};
pub use metrics::{Bin, Metrics};
pub use model::{Body, Case, Flaw, Model, Scorer};
pub use payoff::Aftermath;
pub use pin::Pin;
pub use router::Router;
pub use rules::{LearnedRules, Mode};
pub use track::TrackRecords;
pub use training::{Training, TrainingStatus};
