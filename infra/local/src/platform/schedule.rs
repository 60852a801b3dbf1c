//! A schedule, as EventBridge's, but for its first firing, which comes at once.

use std::time::Duration;

use effects::{Clock, Time};
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use super::{Function, Handler};

pub async fn run<Event>(
    function: Function,
    every: Duration,
    handler: impl Handler<Event>,
    clock: Clock,
    stopping: CancellationToken,
) {
    let mut firings = interval(every);
    firings.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while stopping.run_until_cancelled(firings.tick()).await.is_some() {
        function.invoke(&handler, event(clock.now()), clock).await;
    }
}

fn event(now: Time) -> Value {
    json!({
        "version": "0",
        "detail-type": "Scheduled Event",
        "source": "aws.events",
        "time": now,
        "resources": [],
        "detail": {},
    })
}
