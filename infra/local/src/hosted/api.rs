//! The operator API, which takes every request that no other function does.

use super::Shared;
use crate::platform::Platform;

pub async fn mount(platform: &mut Platform, shared: &Shared) -> anyhow::Result<()> {
    let api = api::Api {
        dispatcher: shared.dispatcher.clone(),
        root_token_hash: shared.root_token_hash.clone(),
        ticks: platform.queue(super::placing::SWEEP).await?,
        trainings: platform.queue(super::train::TRAIN).await?,
    };
    platform.on_requests("api", "/", api::router(api, shared.has_tasks));
    Ok(())
}
