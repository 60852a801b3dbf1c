//! Opening the paid tasks of a deployed environment.

use aws::Aws;
use effects::{Effects, TransportError};
use settings::{Metrics, Reader};

use crate::settings::ALLOW_LOOPBACK;
use crate::{Chain, ChainSettings, PushSettings, Reach, Tasks};

/// What both functions need on Lambda.
#[derive(Debug)]
pub struct DeployedSettings {
    table: String,
    queue_url: String,
    push: PushSettings,
    chain: ChainSettings,
    metrics: Metrics,
}

impl DeployedSettings {
    pub fn read(reader: &mut Reader) -> Self {
        let push = PushSettings::read(reader);
        if push.reach != Reach::Public {
            // On Lambda, loopback is where the runtime's own API listens.
            reader.refuse(ALLOW_LOOPBACK, "works only under `superdispatch serve`");
        }
        Self {
            table: reader.required("SUPERDISPATCH_TASKS_TABLE"),
            queue_url: reader.required_url("SUPERDISPATCH_TASKS_QUEUE_URL"),
            push,
            chain: ChainSettings::read(reader),
            metrics: Metrics::read(reader),
        }
    }

    /// The paid tasks that these settings name.
    pub fn open(self, aws: &Aws, effects: &Effects) -> Result<Tasks, TransportError> {
        let chain = Chain::new(
            self.chain,
            |setting| aws.secret(setting),
            effects.http.clone(),
        );
        Tasks::new(
            self.push,
            chain,
            aws.table(&self.table),
            aws.queue(&self.queue_url),
            effects,
            self.metrics,
        )
    }
}
