//! The relay's deliveries.

use settings::{Reader, SecretSetting};

use super::Shared;
use crate::platform::Platform;

/// What it reads from the environment.
#[derive(Clone, Debug)]
pub struct Settings {
    signing_key: SecretSetting,
}

impl Settings {
    pub fn read(reader: &mut Reader) -> Self {
        Self {
            signing_key: settings::relay_secret(reader),
        }
    }

    pub fn mount(self, platform: &mut Platform, Shared { dispatcher, .. }: &Shared) {
        let key = platform.secret(&self.signing_key);
        let routes = relay::router(
            dispatcher.store.clone(),
            dispatcher.queue.clone(),
            key,
            platform.effects.clock,
        );
        platform.on_requests("relay", relay::PATH, routes);
    }
}
