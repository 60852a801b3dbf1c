//! Checks of our own parts.

use aws::Queue;
use dispatch::Dispatcher;
use serde::Serialize;

use super::{Finding, Trouble};

/// This many sweeps may be missed before it is worth a word.
const SWEEPS_MISSED: u32 = 4;

pub(super) async fn table(dispatcher: &Dispatcher) -> Finding {
    let format = dispatcher.store.read_format().await?;
    Ok(format.map_or_else(
        || "readable, and not yet used".to_owned(),
        |found| format!("format {}", found.format),
    ))
}

pub(super) async fn queue<M: Serialize>(queue: &Queue<M>) -> Finding {
    let cure =
        "Check the queue's URL setting, and that this role may call sqs:GetQueueAttributes on it.";
    let depth = queue
        .depth()
        .await
        .map_err(|error| Trouble::failure(error, cure))?;
    Ok(format!("{depth} waiting"))
}

/// Only ever a warning: a release must be able to replace a sweep that is broken.
pub(super) async fn sweep(dispatcher: &Dispatcher) -> Finding {
    let cure = "If this lasts, see that the sweep's schedule is enabled, and read the sweep's log.";
    let last = dispatcher
        .store
        .last_sweep()
        .await?
        .ok_or_else(|| Trouble::warning("none has run yet", cure))?;
    let age = dispatcher.effects.clock.now().since(last.at);
    let found = format!("{} s ago, by release {}", age.as_secs(), last.release);
    if age > dispatcher.settings.pass.sweep_every * SWEEPS_MISSED {
        Err(Trouble::warning(found, cure))
    } else {
        Ok(found)
    }
}
