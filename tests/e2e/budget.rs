//! AgentPod allows 600 requests a minute. All functions stay within that together, and due cards come first.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use placement::{Board, BoardId, Time};
use serde_json::Value;
use sim::{Agent, Card, Fault, Kind};

use crate::rig::{Rig, wait, within};

/// The times of all requests to AgentPod from now on.
fn meter_hub(rig: &Rig) -> Arc<Mutex<Vec<Time>>> {
    let times = Arc::new(Mutex::new(Vec::new()));
    let (noted, clock) = (times.clone(), rig.effects.clock);
    rig.sim.set_faults(move |call, _| {
        let is_for_hub = matches!(call.kind, Kind::Roster | Kind::Stations);
        noted
            .lock()
            .unwrap()
            .extend(is_for_hub.then(|| clock.now()));
        None
    });
    times
}

fn busiest_minute(times: &[Time]) -> usize {
    let from = |start: usize| {
        times[start..].partition_point(|at| at.since(times[start]) <= Duration::from_mins(1))
    };
    (0..times.len()).map(from).max().unwrap_or_default()
}

/// Opted-in boards that each have a waiting card, and share two agents who are at work on another board.
///
/// Only a roster can tell when those come free, so each sweep would like to read every board's.
async fn waiting_boards(rig: &Rig, count: usize) -> Vec<BoardId> {
    let boards: Vec<_> = (0..count)
        .map(|_| rig.world().add_simple_board("Web"))
        .collect();
    let elsewhere = rig.world().add_simple_board("Elsewhere");
    for name in ["oak", "elm"] {
        let agent = Agent {
            boards: boards.clone(),
            ..Agent::new(name)
        };
        let agent = rig.world().add_agent(agent.on(&elsewhere));
        rig.world().add_card(&elsewhere, Card::titled("Running"));
        rig.world().claim(&agent, &elsewhere).unwrap();
    }
    let store = rig.dispatcher().store;
    for board in &boards {
        rig.world().add_card(board, Card::titled("Waiting"));
        rig.world().take_events();
        let opted_in = Board::new(board.clone(), rig.effects.clock.now());
        store
            .change_board(board, |_| Some(opted_in.clone()))
            .await
            .unwrap();
    }
    boards
}

#[tokio::test(start_paused = true)]
async fn a_roster_is_not_read_while_every_agent_is_full_but_once_a_minute() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_SWEEP_SECONDS", "5")]).await;
    let (board, agents) = rig.staffed_board(["ada", "bob"]).await;
    for agent in &agents {
        rig.ready_card(&board).await;
        rig.world().claim(agent, &board).unwrap();
    }
    rig.ready_card(&board).await;
    wait(10).await;
    rig.sim.take_requests();
    wait(130).await;
    assert_eq!(rig.sim.requests(Kind::Roster), 2);
}

#[tokio::test(start_paused = true)]
async fn two_hosts_and_a_reader_stay_within_the_limit_and_a_due_card_is_still_held_at_once() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_SWEEP_SECONDS", "5")]).await;
    rig.launch(1, rig.effects.clone(), Arc::new(rig.cloud.clone()))
        .await
        .unwrap();
    let times = meter_hub(&rig);

    waiting_boards(&rig, 60).await;
    let (quiet, _) = rig.staffed_board(["ada", "bob"]).await;
    for _ in 0..7 {
        wait(8).await;
        let plan = rig.get("/v1/plan").await;
        assert_eq!(plan["unread"], serde_json::json!([]));
        assert!(plan["rosterAgeSeconds"].is_u64());
    }
    let card = rig.ready_card(&quiet).await;
    assert!(rig.holder(&card).is_some());
    let busiest = busiest_minute(&times.lock().unwrap());
    assert!(
        (300..=600).contains(&busiest),
        "{busiest} requests in a minute"
    );
    assert_eq!(rig.problems().await, [] as [Value; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_reader_is_given_a_recent_roster_and_then_a_429_and_placing_goes_on() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    let why = format!("/v1/boards/{board}/cards/{}/why", card.card_id);
    rig.sim.take_requests();
    for _ in 0..200 {
        rig.get(&why).await;
    }
    assert!(rig.sim.requests(Kind::Roster) <= 150);
    wait(3).await;
    assert!(rig.get(&why).await["rosterAgeSeconds"].as_u64().unwrap() >= 3);

    let slot = rig.effects.clock.now().as_seconds() / 10;
    let by_other_readers = store::spending::Spend {
        slot,
        requests: 2_000,
        at_most: 10_000,
        forget: Vec::new(),
    };
    rig.dispatcher()
        .store
        .spend("SuperPipeline", by_other_readers)
        .await
        .unwrap()
        .unwrap();
    assert_eq!(rig.call("GET", "/v1/plan", Value::Null).await.0, 429);
    let next = rig.ready_card(&board).await;
    assert!(rig.holder(&next).is_some());
}

#[tokio::test(start_paused = true)]
async fn passes_that_want_a_slow_roster_share_one_read_of_it() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    // By now no sweep keeps the roster warm.
    wait(725).await;
    rig.sim.set_faults(|call, _| {
        (call.kind == Kind::Roster).then_some(Fault::SlowReply(Duration::from_secs(3)))
    });
    rig.sim.take_requests();
    for _ in 0..10 {
        rig.world().add_card(&board, Card::titled("Work"));
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    within(2, || rig.world().live_holds().len() == 2).await;
    assert_eq!(rig.sim.requests(Kind::Roster), 1);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_event_and_one_that_a_sweep_has_overtaken_ask_the_suite_nothing() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.world().add_card(&board, Card::titled("Work"));
    let event = rig.world().event("card.ready", &card);
    for _ in 0..3 {
        let delivery = event.delivery(crate::rig::BASE_URL, rig.effects.clock.now());
        effects::Transport::send(&rig.workers, delivery)
            .await
            .unwrap();
        wait(1).await;
    }
    assert_eq!(rig.sim.take_requests()[&Kind::Card], 1);

    let late = rig.world().add_card(&board, Card::titled("Late"));
    rig.cloud.fail_next(
        |call| call.sends_messages(),
        crate::rig::AwsFault::Postpone(Duration::from_secs(28)),
    );
    rig.deliver("card.ready", &late).await;
    wait(27).await;
    assert!(rig.holder(&late).is_some(), "the sweep has held it");
    rig.sim.take_requests();
    wait(2).await;
    assert_eq!(rig.sim.take_requests(), [].into());
}

#[tokio::test(start_paused = true)]
#[ignore = "sweeps a thousand boards for six minutes: docs/guarantees.md gives the command"]
async fn under_the_limit_450_boards_each_get_their_roster_in_time_and_past_that_a_problem_says_so()
{
    for (count, is_in_time) in [(450, true), (1_000, false)] {
        let rig = Rig::start().await;
        let times = meter_hub(&rig);
        let boards = waiting_boards(&rig, count).await;
        wait(150).await;
        let (mut oldest, mut was_listed) = (Duration::ZERO, false);
        for _ in 0..7 {
            wait(30).await;
            let caches = rig.dispatcher().store.caches(&boards).await.unwrap();
            let ages = caches.values().map(|cache| {
                rig.effects
                    .clock
                    .now()
                    .since(cache.roster.read_at().unwrap_or_default())
            });
            oldest = ages.fold(oldest, Duration::max);
            was_listed |= rig
                .problem_kinds()
                .await
                .contains(&"over-budget".to_owned());
        }
        let busiest = busiest_minute(&times.lock().unwrap());
        println!(
            "{count} boards: the oldest roster was {oldest:?} old, and the busiest minute had {busiest} requests"
        );
        assert!(busiest <= 600);
        assert_eq!(
            (oldest <= Duration::from_mins(2), was_listed),
            (is_in_time, !is_in_time)
        );
    }
}
