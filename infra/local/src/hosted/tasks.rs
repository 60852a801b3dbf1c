//! Paid tasks, under `serve`.

use settings::Reader;

use super::Shared;
use crate::platform::Platform;

/// What it reads from the environment.
#[derive(Clone, Debug)]
pub struct Settings {}

impl Settings {
    pub fn read(_reader: &mut Reader) -> Self {
        Self {}
    }

    pub async fn mount(self, _platform: &mut Platform, _shared: &Shared) -> anyhow::Result<()> {
        Ok(())
    }
}
