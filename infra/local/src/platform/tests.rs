use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use aws::Batch;
use aws_lambda_events::eventbridge::EventBridgeEvent;
use aws_lambda_events::sqs::SqsEvent;
use axum::body::{Body, to_bytes};
use effects::{Chance, Clock, Time};
use embedded::Embedded;
use http::HeaderMap;
use tokio::time::sleep;
use tower::ServiceExt;

use super::*;

const WORKER: Function = Function {
    name: "worker",
    timeout: Duration::from_secs(10),
    concurrency: 2,
};

async fn platform() -> Platform {
    let embedded = Embedded::in_memory();
    let clock = Clock::starting_at(Time::default());
    let effects = Effects {
        clock,
        chance: Chance::seeded(1),
        http: Arc::new(embedded.clone()),
    };
    Platform::new(embedded.aws(&effects).await.into(), effects)
}

/// A queue whose messages say how their handler behaves, and the second at which each handling began.
async fn worker() -> (
    Queue<&'static str>,
    Triggers,
    Arc<Mutex<Vec<(i64, String)>>>,
) {
    let mut platform = platform().await;
    let (queue, clock) = (
        platform.queue(WORKER).await.unwrap(),
        platform.effects.clock,
    );
    let log = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&log);
    platform.on_messages(WORKER, &queue, async move |event: SqsEvent, _| {
        let batch = Batch::<String>::read(event);
        let mut unhandled = Vec::new();
        for (id, word) in &batch.messages {
            seen.lock()
                .unwrap()
                .push((clock.now().as_seconds(), word.clone()));
            match word.as_str() {
                "fail" => unhandled.push(id.clone()),
                "slow" => sleep(Duration::from_secs(4)).await,
                "hang" => sleep(Duration::from_mins(1)).await,
                "panic" => panic!("as asked"),
                _ => {}
            }
        }
        Ok::<_, Infallible>(batch.answer(unhandled))
    });
    (queue, platform.launch().1, log)
}

#[tokio::test(start_paused = true)]
async fn only_the_reported_message_of_a_batch_comes_again() {
    let (queue, _triggers, log) = worker().await;
    queue
        .send_all(vec![
            ("fail", Duration::from_secs(1)),
            ("fine", Duration::from_secs(1)),
        ])
        .await
        .unwrap();
    sleep(Duration::from_mins(5)).await;
    let times = |wanted| {
        log.lock()
            .unwrap()
            .iter()
            .filter(|(_, word)| word == wanted)
            .count()
    };
    assert_eq!((times("fine"), times("fail")), (1, 5));
}

#[tokio::test(start_paused = true)]
async fn a_panic_or_a_timeout_ends_only_its_own_invocation() {
    for word in ["panic", "hang"] {
        let (queue, _triggers, log) = worker().await;
        queue.send(word, Duration::ZERO).await.unwrap();
        queue.send("fine", Duration::from_secs(2)).await.unwrap();
        sleep(Duration::from_secs(20)).await;
        let words: Vec<_> = log
            .lock()
            .unwrap()
            .iter()
            .map(|(_, word)| word.clone())
            .collect();
        assert_eq!(words, [word, "fine", word]);
    }
}

#[tokio::test(start_paused = true)]
async fn batches_run_side_by_side_up_to_the_limit_and_finishing_waits_for_them() {
    let (queue, triggers, log) = worker().await;
    let started = tokio::time::Instant::now();
    for _ in 0..3 {
        queue.send("slow", Duration::ZERO).await.unwrap();
        sleep(Duration::from_secs(1)).await;
    }
    sleep(Duration::from_secs(2)).await;
    triggers.finish().await;
    assert_eq!(
        log.lock()
            .unwrap()
            .iter()
            .map(|(second, _)| *second)
            .collect::<Vec<_>>(),
        [0, 1, 4]
    );
    assert_eq!(started.elapsed().as_secs(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_quiet_group_passes_the_backlog_of_noisy_ones_which_take_turns_and_lose_nothing() {
    let function = Function {
        concurrency: 16,
        ..WORKER
    };
    let mut platform = platform().await;
    let clock = platform.effects.clock;
    let queue = platform
        .queue::<String>(function)
        .await
        .unwrap()
        .grouped_by(String::clone);
    let (handled, mut log) = tokio::sync::mpsc::unbounded_channel();
    platform.on_messages(function, &queue, async move |event: SqsEvent, _| {
        let batch = Batch::<String>::read(event);
        for (_, group) in &batch.messages {
            handled
                .send((group.clone(), clock.now().as_seconds()))
                .unwrap();
        }
        sleep(Duration::from_secs(8)).await;
        Ok::<_, Infallible>(batch.answer([]))
    });
    let _running = platform.launch();
    for (group, count) in [("flood", 600), ("burst", 100), ("quiet", 1)] {
        let messages = vec![(group.to_owned(), Duration::ZERO); count];
        queue.send_all(messages).await.unwrap();
        sleep(Duration::from_secs(1)).await;
    }
    sleep(Duration::from_mins(10)).await;

    let mut starts = std::collections::HashMap::<_, Vec<_>>::new();
    while let Ok((group, second)) = log.try_recv() {
        starts.entry(group).or_default().push(second);
    }
    assert_eq!(starts["quiet"], [2]);
    assert_eq!((starts["flood"].len(), starts["burst"].len()), (600, 100));
    assert!(
        starts["burst"].last() < starts["flood"].last(),
        "{starts:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_schedule_fires_at_launch_and_outlives_a_failure() {
    let mut platform = platform().await;
    let (fired, mut firings) = tokio::sync::mpsc::unbounded_channel();
    platform.on_schedule(
        WORKER,
        Duration::from_mins(1),
        async move |event: EventBridgeEvent, deadline: Time| {
            fired
                .send((event.time.unwrap().timestamp(), deadline.as_seconds()))
                .unwrap();
            Err::<(), _>("as always")
        },
    );
    let _running = platform.launch();
    for expected in [(0, 10), (60, 70), (120, 130)] {
        assert_eq!(firings.recv().await, Some(expected));
    }
}

#[tokio::test]
async fn a_request_reaches_the_longest_prefix_with_its_repeated_headers_joined() {
    let mut platform = platform().await;
    for (prefix, name) in [("/", "rest"), ("/v1/relay", "relay")] {
        let echo = async move |headers: HeaderMap| {
            format!(
                "{} {}",
                running_function().unwrap(),
                headers["x-twice"].to_str().unwrap()
            )
        };
        platform.on_requests(name, prefix, Router::new().fallback(echo));
    }
    let (routes, _) = platform.launch();
    for (path, expected) in [
        ("/v1/relay/events", "relay a,b"),
        ("/v1/relayed", "rest a,b"),
        ("/", "rest a,b"),
    ] {
        let request = http::Request::get(path)
            .header("X-Twice", "a")
            .header("x-twice", "b");
        let answer = routes
            .clone()
            .oneshot(request.body(Body::empty()).unwrap())
            .await
            .unwrap();
        assert_eq!(to_bytes(answer.into_body(), 100).await.unwrap(), expected);
    }
}
