//! Each function's triggers: what the template says of it on AWS.

mod api;
mod placing;
mod relay;
mod shared;
mod suggest;
mod tasks;
mod train;

use dispatch::Dispatcher;
use settings::{Reader, SecretSetting};

use self::shared::Shared;
use crate::platform::Platform;

/// The settings of every function.
#[derive(Clone, Debug)]
pub struct Functions {
    placing: placing::Settings,
    relay: relay::Settings,
    root_token_hash: SecretSetting,
    suggest: suggest::Settings,
    train: train::Settings,
    tasks: tasks::Settings,
}

impl Functions {
    /// Reads the settings.
    pub fn read(reader: &mut Reader) -> Self {
        Self {
            placing: placing::Settings::read(reader),
            relay: relay::Settings::read(reader),
            root_token_hash: settings::operator_token_hash(reader),
            suggest: suggest::Settings::read(reader),
            train: train::Settings::read(reader),
            tasks: tasks::Settings::read(reader),
        }
    }

    pub(crate) async fn mount(
        self,
        platform: &mut Platform,
        base_url: &str,
    ) -> anyhow::Result<Dispatcher> {
        let shared = Shared {
            dispatcher: self.placing.mount(platform).await?,
            root_token_hash: platform.secret(&self.root_token_hash),
            base_url: base_url.to_owned(),
            has_tasks: self.tasks.are_on(),
        };
        self.relay.mount(platform, &shared);
        self.suggest.mount(platform, &shared).await?;
        self.train.mount(platform, &shared).await?;
        self.tasks.mount(platform, &shared).await?;
        api::mount(platform, &shared).await?;
        Ok(shared.dispatcher)
    }
}
