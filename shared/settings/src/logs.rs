//! Where log lines go, and what they look like.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, format::debug_fn};
use tracing_subscriber::prelude::*;

/// Libraries whose warnings are routine here: a lost race is a warning to the embedded DynamoDB.
const QUIET_TARGETS: [&str; 5] = ["aws_", "dynoxide", "rustack", "hyper", "lambda_runtime"];

#[derive(Clone, Copy, Debug)]
pub enum LogFormat {
    /// The message alone, for a terminal.
    Plain,
    /// One JSON object with the message and its fields, for CloudWatch.
    Json,
}

/// Sends this process's log to standard output.
pub fn init_logs(format: LogFormat) {
    let targets = Targets::new()
        .with_default(Level::INFO)
        .with_targets(QUIET_TARGETS.map(|name| (name, Level::ERROR)));
    let lines = match format {
        LogFormat::Json => fmt::layer()
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .with_target(false)
            .boxed(),
        LogFormat::Plain => {
            // Other services' text reaches messages, and must not start a line or steer a terminal.
            let message = debug_fn(|line, field, value| match field.name() {
                "message" => line.write_str(&format!("{value:?}").replace(char::is_control, " ")),
                _ => Ok(()),
            });
            fmt::layer()
                .without_time()
                .with_level(false)
                .with_target(false)
                .fmt_fields(message)
                .boxed()
        }
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .init();
}
