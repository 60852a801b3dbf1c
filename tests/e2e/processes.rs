//! Builds the real binaries, and runs them in real time against servers on loopback.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use effects::{Chance, Clock, Effects, Network};
use embedded::Embedded;
use serde_json::Value;
use tokio::process::Command;

/// Generous, since it only bounds a test that has already failed.
pub const PATIENCE: Duration = Duration::from_mins(1);

/// Cargo builds another package's binaries for no test, so this asks it to.
static BINARIES: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(|| {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    // With the workspace and a test selected, features are those of `cargo test`, and nothing is built twice.
    cargo.args([
        "build",
        "--workspace",
        "--test=e2e",
        "--message-format=json-render-diagnostics",
    ]);
    cargo.args(
        [
            "api",
            "card-ready",
            "relay",
            "suggest",
            "superdispatch",
            "sweep",
            "task-api",
            "task-dispatch",
        ]
        .map(|name| format!("--bin={name}")),
    );
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Some build scripts run again when one of these appears.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let output = cargo.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let messages = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .flatten();
    let binary = |it: Value| {
        Some((
            it["target"]["name"].as_str()?.into(),
            it["executable"].as_str()?.into(),
        ))
    };
    messages.filter_map(binary).collect()
});

/// The binary `name`, with none of this process's settings. It is killed when its child handle drops.
pub fn command(name: &str) -> Command {
    let mut command = Command::new(&BINARIES[name]);
    command
        .env_clear()
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

/// Waits in real time until `probe` gives something.
pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let waiting = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, waiting)
        .await
        .expect("it happened in time")
}

/// The settings with which another process reaches `embedded` in place of AWS.
pub async fn aws_settings(embedded: &Embedded) -> [(&'static str, String); 3] {
    [
        ("AWS_ENDPOINT_URL", embedded.listen().await.unwrap()),
        ("AWS_ACCESS_KEY_ID", "local".into()),
        ("AWS_SECRET_ACCESS_KEY", "local".into()),
    ]
}

pub fn loopback_effects() -> Effects {
    Effects {
        clock: Clock::System,
        chance: Chance::from_os(),
        http: Network::loopback().unwrap().shared(),
    }
}
