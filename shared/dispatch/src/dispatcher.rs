//! The dispatcher: what a pass runs with.

use std::sync::Arc;
use std::time::Duration;

use aws::{Aws, Queue};
use effects::{Effects, Secret};
use placement::Time;
use settings::{BadSettings, Environment, Metrics, Reader, ServiceSetting, SuiteSettings};
use store::{Store, StoreError};
use suite::{Addresses, Service, Suite};
use tokio::sync::Mutex;
use wire::queue::Message;

use crate::PassSettings;
use crate::budget::Budget;
use crate::learned::{LearnedSettings, Routing};
use crate::shared_rosters::SharedRosters;

/// The settings of everything that runs passes.
#[derive(Clone, Debug)]
pub struct DispatchSettings {
    /// Where the suite is.
    pub suite: SuiteSettings,
    /// How cards are placed.
    pub pass: PassSettings,
    /// Whether and how a model takes part.
    pub learned: LearnedSettings,
    /// How long decisions are kept, if not for ever.
    pub retention: Option<Duration>,
    /// The name of the release that is running.
    pub release: String,
}

impl DispatchSettings {
    pub fn read(reader: &mut Reader) -> Self {
        let suite = SuiteSettings::read(reader);
        let pass = PassSettings::read(reader);
        let days = reader.number("SUPERDISPATCH_RETENTION_DAYS", 1..=3650, 0);
        Self {
            suite,
            pass,
            learned: LearnedSettings::read(reader),
            retention: (days > 0).then(|| Duration::from_hours(24 * u64::from(days))),
            release: reader
                .text("SUPERDISPATCH_RELEASE")
                .unwrap_or(settings::VERSION)
                .to_owned(),
        }
    }
}

/// The client of the suite that `settings` describe.
pub fn suite(settings: &SuiteSettings, credential: Secret, effects: &Effects) -> Suite {
    let service = |at: &ServiceSetting| Service {
        url: at.url.clone(),
        audience: at.audience.clone(),
    };
    let addresses = Addresses {
        pipeline: service(&settings.pipeline),
        hub: service(&settings.hub),
        witness: settings.witness.as_ref().map(service),
        accounts_url: settings.accounts_url.clone(),
    };
    Suite::new(addresses, credential, effects)
}

/// A function cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Its settings are wrong.
    #[error(transparent)]
    Settings(#[from] BadSettings),
    /// Its table cannot be used.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Runs passes. Clones share connections and tokens.
#[derive(Clone, Debug)]
pub struct Dispatcher {
    pub store: Store,

    pub suite: Suite,
    pub queue: Queue<Message>,

    pub settings: DispatchSettings,
    /// The clock and new ids.
    pub effects: Effects,

    pub metrics: Metrics,
    pub(crate) routing: Routing,
    pub(crate) budget: Budget,
    pub(crate) rosters: SharedRosters,
    pub(crate) event_noted_at: Arc<Mutex<Time>>,
}

impl Dispatcher {
    /// A dispatcher on `store` and `queue`.
    pub fn new(
        settings: &DispatchSettings,
        credential: Secret,
        store: Store,
        queue: Queue<Message>,
        effects: Effects,
        metrics: Metrics,
    ) -> Self {
        Self {
            budget: Budget::new(store.clone(), effects.clock),
            rosters: SharedRosters::default(),
            event_noted_at: Arc::default(),
            store: store.keeping_decisions_for(settings.retention),
            suite: suite(&settings.suite, credential, &effects),
            queue: queue.grouped_by(Message::group),
            settings: settings.clone(),
            effects,
            metrics,
            routing: Routing::new(settings.learned),
        }
    }

    /// The dispatcher of the deployed environment that `environment` names.
    pub async fn on_aws(
        aws: &Aws,
        effects: &Effects,
        environment: &Environment,
    ) -> Result<Self, StartError> {
        let (settings, table, queue, metrics) = environment.read(|reader| {
            let settings = DispatchSettings::read(reader);
            (
                settings,
                settings::table_name(reader),
                settings::card_queue_url(reader),
                Metrics::read(reader),
            )
        })?;
        let store = Store::new(aws.table(&table), effects.chance.clone());
        store.check_format().await?;
        Ok(Self::new(
            &settings,
            aws.secret(&settings.suite.credential),
            store,
            aws.queue(&queue),
            effects.clone(),
            metrics,
        ))
    }

    pub fn now(&self) -> Time {
        self.effects.clock.now()
    }
}
