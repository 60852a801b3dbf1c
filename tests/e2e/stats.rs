//! `/v1/stats` says what the suite saw happen, from counters.

use std::time::Duration;

use placement::BoardId;
use serde_json::{Value, json};
use sim::{Agent, Card, Ending};

use crate::rig::{AwsFault, Rig, wait};

/// A card that `agent` is held for, and claims 2 s after it became ready.
async fn place(rig: &Rig, board: &BoardId) {
    let card = rig.ready_card(board).await;
    wait(1).await;
    let agent = rig.holder(&card).unwrap();
    rig.world().claim(&agent, board).unwrap();
    wait(10).await;
    rig.world().end_run(&card, Ending::Completed);
    wait(35).await;
}

fn is_near(millis: &Value, truth: f64) -> bool {
    (0.9..=1.1).contains(&(millis.as_f64().unwrap() / truth))
}

#[tokio::test(start_paused = true)]
async fn a_no_show_and_the_runner_ups_claim_are_counted_for_their_lane_and_agents() {
    let rig = Rig::start().await;
    let (board, [ada, bob]) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    wait(59).await;
    rig.world().claim(&bob, &board).unwrap();
    wait(40).await;
    assert_eq!(
        rig.story(&card).await,
        ["agt_ada expired no-show", "agt_bob claimed"]
    );

    let stats = rig.get("/v1/stats").await;
    let (total, lane) = (&stats["total"], &stats["lanes"][0]);
    assert_eq!(
        [
            &total["holds"],
            &total["claimed"],
            &total["noShows"],
            &total["pulledFirst"]
        ],
        [2, 1, 1, 0]
    );
    assert_eq!(
        [
            &lane["outcomes"]["winner"]["expired"],
            &lane["outcomes"]["runnerUp"]["claimed"]
        ],
        [1, 1]
    );
    assert_eq!(
        (&lane["boardId"], &lane["stageKey"]),
        (&json!(board), &json!("build"))
    );
    assert!(is_near(&total["lostToLapsesMs"], 57_000.0), "{total}");
    assert!(
        is_near(&total["readyToClaim"]["p50Ms"], 60_000.0),
        "{total}"
    );
    assert_eq!(
        [
            &total["readyToHold"]["count"],
            &total["readyToClaim"]["count"]
        ],
        [1, 1]
    );

    let agents = stats["agents"].as_array().unwrap().iter();
    let agents: Vec<_> = agents
        .map(|row| [&row["agentId"], &row["noShows"], &row["claimed"]])
        .collect();
    assert_eq!(json!(agents), json!([[ada, 1, 0], [bob, 0, 1]]));
}

#[tokio::test(start_paused = true)]
async fn a_card_that_pull_takes_first_is_counted_as_such() {
    let rig = Rig::start().await;
    let (board, [ada]) = rig.staffed_board(["ada"]).await;
    rig.ready_card(&board).await;
    // With one candidate the window is closed, so no event comes, and it is a sweep that finds the card.
    wait(30).await;
    rig.world().claim(&ada, &board).unwrap();
    wait(40).await;
    let total = &rig.get("/v1/stats").await["total"];
    assert_eq!([&total["pulledFirst"], &total["holds"]], [1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_placement_and_its_run_cost_three_writes_and_reading_does_not_grow_with_placements() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let counter_calls = || {
        rig.cloud
            .take_calls()
            .into_iter()
            .filter(|call| call.body.contains("stats#"))
            .count()
    };
    let mut reads = Vec::new();
    for placed in 1..=4 {
        place(&rig, &board).await;
        assert_eq!(counter_calls(), 3);
        let total = rig.get("/v1/stats").await["total"].take();
        assert!(
            total["claimed"] == placed && is_near(&total["readyToClaim"]["p99Ms"], 2000.0),
            "{total}"
        );
        reads.push(rig.cloud.take_calls().len());
    }
    assert_eq!(reads, [reads[0]; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_count_whose_reply_is_lost_is_not_made_twice() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.cloud
        .fail_next(|call| call.body.contains("lane#"), AwsFault::DropReply);
    place(&rig, &board).await;
    assert_eq!(rig.get("/v1/stats").await["total"]["claimed"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_period_takes_the_hours_that_it_touches_and_is_refused_past_its_limit() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    place(&rig, &board).await;
    for (query, holds) in [
        ("since=2027-01-04T09:59Z&until=2027-01-04T10:00Z", 1),
        ("since=2027-01-04T10:00Z&until=2027-01-05", 0),
        ("until=2027-01-04T09:00Z", 0),
        ("board=brd_00000000000000ff", 0),
    ] {
        assert_eq!(
            rig.get(&format!("/v1/stats?{query}")).await["total"]["holds"],
            holds,
            "{query}"
        );
    }
    for (query, error) in [
        (
            "since=2026-01-01",
            "the period is longer than 31 days: ask for it in parts",
        ),
        ("since=2028-01-01", "since is not between 1970 and until"),
        ("until=soon", "until is not a time"),
    ] {
        assert_eq!(
            rig.call("GET", &format!("/v1/stats?{query}"), Value::Null)
                .await,
            (400, json!({"error": error}))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn finished_cards_and_their_cost_stand_beside_those_from_before_opting_in() {
    let rig = Rig::start().await;
    let board = rig.world().add_simple_board("Web");
    let [ada, bob] = ["ada", "bob"].map(|name| {
        rig.world()
            .add_agent(Agent::new(name).using("large", 0.5).on(&board))
    });
    for runs in [
        vec![(&ada, Ending::Completed)],
        vec![(&bob, Ending::Crashed); 2],
    ] {
        rig.world().add_past_card(&board, Card::default(), &runs);
    }
    wait(1).await;
    rig.opt_in(&board).await;
    for agent in [&ada, &bob] {
        rig.world().agent_mut(agent).cost_usd = 0.25;
    }
    place(&rig, &board).await;
    place(&rig, &board).await;
    // This card is pulled, and done, before any pass has seen it. Its run reports no cost.
    rig.world().agent_mut(&bob).cost_usd = 0.0;
    rig.world().agent_mut(&bob).run_time = Duration::from_secs(1);
    rig.world()
        .add_past_card(&board, Card::default(), &[(&bob, Ending::Completed)]);
    wait(65).await;

    let stats = rig.get("/v1/stats").await;
    let results = &stats["results"];
    assert_eq!(
        results["period"],
        json!({
            "finished": 3, "parked": 0, "runs": 3, "spendUsd": 0.5, "unpricedRuns": 1,
            "costPerFinishedUsd": 0.5 / 3.0, "pulled": 1,
        })
    );
    assert_eq!(
        results["beforeOptIn"],
        json!({
            "finished": 1, "parked": 1, "runs": 3, "spendUsd": 1.5, "unpricedRuns": 0,
            "costPerFinishedUsd": 1.5, "pulled": 3,
        })
    );
    assert_eq!(stats["boardResults"][0]["boardId"], json!(board));
    assert_eq!(stats["boardResults"][0]["period"], results["period"]);

    let other_day = rig.get("/v1/stats?until=2027-01-03T00:00:00Z").await;
    assert_eq!(other_day["results"]["period"]["runs"], 0);
    assert_eq!(other_day["results"]["beforeOptIn"], results["beforeOptIn"]);
}
