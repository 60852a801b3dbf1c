//! The function's settings, and what it works with.

use std::time::Duration;

use aws::Queue;
use dispatch::{LearnedSettings, PassSettings};
use effects::Effects;
use learning::LearnedRules;
use placement::Rules;
use settings::{Metrics, Reader};
use store::Store;
use suite::Suite;
use wire::models::TrainMessage;

/// What `train` reads from the environment.
#[derive(Clone, Debug)]
pub struct TrainSettings {
    /// The gate's rules.
    pub rules: LearnedRules,
    /// The rules of placing, for what they say that runs cost.
    pub placing: Rules,
    /// The least time between two scheduled trainings, if there are any.
    pub every: Option<Duration>,
    /// How long a card's runs are waited for, before what is known of them counts.
    pub run_wait: Duration,
}

impl TrainSettings {
    /// Reads the section.
    pub fn read(reader: &mut Reader) -> Self {
        let hours = reader.number("SUPERDISPATCH_TRAIN_EVERY_HOURS", 0..=8760, 24);
        let minutes = reader.number("SUPERDISPATCH_TRAIN_RUN_WAIT_MINUTES", 1..=1440, 120);
        Self {
            rules: LearnedSettings::read(reader).rules,
            placing: PassSettings::read(reader).rules,
            every: (hours > 0).then(|| Duration::from_hours(hours.into())),
            run_wait: Duration::from_mins(minutes.into()),
        }
    }
}

/// The function.
#[derive(Clone, Debug)]
pub struct Trainer {
    /// Its settings.
    pub settings: TrainSettings,
    /// The placement table.
    pub store: Store,
    /// Where it reads how runs ended.
    pub suite: Suite,
    /// Its own queue, on which a long request goes on.
    pub queue: Queue<TrainMessage>,
    /// The clock, and new ids.
    pub effects: Effects,
    /// Its metrics.
    pub metrics: Metrics,
}
