//! `superdispatch serve`.

use std::io;

use effects::Effects;
use settings::{Environment, LogFormat};

const SETTINGS: &str = "\
Settings come from the environment. These are required:
  SUPERPIPELINE_URL, AGENTPOD_URL, ORG_PLANE_URL, ORG_PLANE_SERVICE_CREDENTIAL,
  TREATY_RELAY_DELIVERY_SECRET, SUPERDISPATCH_OPERATOR_TOKEN_SHA256
It listens on SUPERDISPATCH_BIND (127.0.0.1) and PORT (8796), and keeps its data in
SUPERDISPATCH_DATA_DIR (./.superdispatch). docs/settings.md lists the rest.";

#[derive(Debug, clap::Args)]
#[command(after_help = SETTINGS)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<()> {
    settings::init_logs(LogFormat::Plain);
    local::serve(&Environment::of_process(), Effects::real()?, stop_signal()?).await
}

/// Resolves on SIGTERM or Ctrl-C. Both are caught from this call on, so one that comes early is not lost.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Resolves on Ctrl-C.
#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()> + use<>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
