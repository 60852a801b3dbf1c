//! The dispatcher's log. A rig runs on one thread, so each thread keeps its own.

use std::cell::RefCell;
use std::fmt::Debug;
use std::sync::Once;

use effects::{Clock, Time};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

thread_local! {
    static LOG: RefCell<(Clock, Vec<(Time, String)>)> = const { RefCell::new((Clock::System, Vec::new())) };
}

struct ToThread;

impl<S: Subscriber> Layer<S> for ToThread {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                LOG.with_borrow_mut(|(clock, lines)| {
                    lines.push((clock.now(), format!("{value:?}")))
                });
            }
        });
    }
}

/// Starts this thread's log afresh, with `clock`'s times.
pub fn begin(clock: Clock) {
    static INSTALL: Once = Once::new();
    let libraries = ["aws_", "rustack", "lambda_"].map(|name| (name, Level::ERROR));
    let targets = Targets::new()
        .with_default(Level::INFO)
        .with_targets(libraries);
    INSTALL.call_once(|| {
        tracing_subscriber::registry()
            .with(ToThread)
            .with(targets)
            .init()
    });
    LOG.set((clock, Vec::new()));
}

/// The lines that contain `text`, each after its time.
pub fn lines_with(text: &str) -> Vec<String> {
    LOG.with_borrow(|(_, lines)| {
        lines
            .iter()
            .filter(|(_, line)| line.contains(text))
            .map(|(at, line)| format!("{at} {line}"))
            .collect()
    })
}
