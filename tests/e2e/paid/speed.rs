//! A benchmark: our own time from a submission to the pipeline's POST.

use std::time::Instant;

use super::Market;

const WARM_UP: usize = 20;
const TASKS: usize = 300;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark, for a release build: docs/paid-tasks-internals.md has the command"]
async fn from_submission_to_the_pipelines_post() {
    let market = Market::open().await;
    let (payment, mut times) = (market.pay((WARM_UP + TASKS) as u128), Vec::new());
    for number in 0..WARM_UP + TASKS {
        let (dispatch, key) = (
            market.dispatch("complete", &payment).to_string(),
            number.to_string(),
        );
        let started = Instant::now();
        let funded = market
            .payer
            .send("POST", "/v1/tasks", &[("Idempotency-Key", &key)], dispatch)
            .await;
        let id = super::text(&funded.json["task"]["id"]);
        assert_eq!(market.ended(&id).await["status"], "completed");
        times.push(market.script.pushes_of(&id)[0].at - started);
    }
    let mut times = times.split_off(WARM_UP);
    times.sort();
    let [p50, p90, p99] = [50, 90, 99].map(|percent| times[TASKS * percent / 100 - 1]);
    println!(
        "submission to POST, {TASKS} tasks in turn: p50 {p50:.1?}, p90 {p90:.1?}, p99 {p99:.1?}"
    );
}
