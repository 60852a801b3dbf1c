//! The time from a function's exec to its first poll of Lambda's runtime API, and its memory by then.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use effects::Clock;
use embedded::Embedded;

use crate::fleet::{Fleet, median, settings, suite};
use crate::memory::peak_memory;

const SAMPLES: usize = 41;

/// The release build of a `--bin` or an `--example`. Cargo builds no other package's for a benchmark.
pub fn built(kind: &str, name: &str) -> PathBuf {
    let cargo = std::env::var_os("CARGO").unwrap_or("cargo".into());
    let build = [
        "build",
        "--release",
        "--quiet",
        "--workspace",
        "--message-format=json",
        kind,
        name,
    ];
    let output = Command::new(cargo)
        .args(build)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success());
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let mut programs = messages
        .flatten()
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    programs.next().unwrap()
}

pub fn first_polls() {
    let runtime = crate::real_time();
    let (_fleet, endpoint) = runtime.block_on(async {
        let (aws, sim) = (Embedded::in_memory(), suite(Clock::System));
        let endpoint = aws.listen().await.unwrap();
        (
            Fleet::start(sim.transport(), sim, Arc::new(aws), Clock::System, "3600").await,
            endpoint,
        )
    });
    for (kind, name) in [("--example", "bare-function"), ("--bin", "card-ready")] {
        let program = built(kind, name);
        let (times, memory): (Vec<_>, Vec<_>) = (0..SAMPLES)
            .map(|_| first_poll(&program, &endpoint))
            .unzip();
        println!(
            "{name}: median {:.1?} to its first poll, {}",
            median(times),
            memory[0]
        );
    }
}

fn first_poll(program: &Path, endpoint: &str) -> (std::time::Duration, String) {
    let runtime_api = TcpListener::bind("127.0.0.1:0").unwrap();
    let lambda = [
        (
            "AWS_LAMBDA_RUNTIME_API",
            &*runtime_api.local_addr().unwrap().to_string(),
        ),
        ("AWS_LAMBDA_FUNCTION_NAME", "card-ready"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "1024"),
        ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "local"),
        ("AWS_SECRET_ACCESS_KEY", "local"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", endpoint),
        ("SUPERDISPATCH_TABLE", local::TABLE),
        ("SUPERDISPATCH_CARD_QUEUE_URL", endpoint),
    ]
    .map(|(name, value)| (name, value.to_owned()));
    let started = Instant::now();
    let mut function = Command::new(program)
        .env_clear()
        .envs(settings().chain(lambda))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let _poll = runtime_api.accept().unwrap();
    let measured = (started.elapsed(), peak_memory(function.id()));
    function.kill().and_then(|()| function.wait()).unwrap();
    measured
}
