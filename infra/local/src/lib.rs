//! Hosts every function in one process, as Lambda, SQS, EventBridge and the HTTP API would.
//!
//! `platform` plays AWS and knows no function, and `hosted` says what triggers each function. A [`Host`]
//! takes its effects and its backend as values, so tests run the same one in virtual time.

mod host;
mod hosted;
mod location;
mod platform;
mod server;

use anyhow::Context;
use effects::Effects;
use settings::Environment;
use tokio::net::TcpListener;

pub use crate::host::Host;
pub use crate::hosted::Functions;
pub use crate::location::{Storage, TABLE, TASKS_TABLE};
pub use crate::platform::{Backend, running_function};

/// Runs a dispatcher as `environment` describes it, until `stop` resolves.
pub async fn serve(
    environment: &Environment,
    effects: Effects,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let (functions, address, storage) = environment.read(|reader| {
        reader.refuse_managed_secrets();
        (
            Functions::read(reader),
            location::listen_address(reader),
            Storage::read(reader),
        )
    })?;
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address} (SUPERDISPATCH_BIND and PORT)"))?;
    let backend = storage.open(&effects).await?;
    let host = Host::start(functions, backend, effects, &format!("http://{address}")).await?;
    let settings = &host.dispatcher.settings;
    let rules = &settings.pass.rules;
    tracing::info!(
        "superdispatch: store at schema version {}",
        host.dispatcher.store.check_format().await?.format
    );
    tracing::info!(
        "superdispatch: listening on :{}, sweeping every {}s, candidates {}, policy {}, learned routing {}",
        address.port(),
        settings.pass.sweep_every.as_secs(),
        rules.candidates,
        if rules.policy { "on" } else { "off" },
        settings.learned.rules.mode,
    );
    host.serve(listener, stop).await;
    tracing::info!("superdispatch: stopped");
    Ok(())
}
