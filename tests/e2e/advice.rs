//! Each kind of advice appears for a fleet with that shortage, and resolves once it is mended.

use std::sync::Arc;

use placement::{AgentId, BoardId, Isolation, Needs};
use serde_json::{Value, json};
use sim::{Agent, Card, Ending, Row, Stage, Station};

use crate::rig::{AwsFault, Rig, wait};

/// Long enough for a cache to expire, a sweep to see the change and advice to follow.
const A_WHILE: u64 = 150;

async fn listed(rig: &Rig, query: &str) -> Vec<Value> {
    serde_json::from_value(rig.get(&format!("/v1/suggestions?{query}")).await["suggestions"].take())
        .unwrap()
}

/// The one open suggestion, which is of `kind`.
async fn appears(rig: &Rig, kind: &str) -> Value {
    wait(61).await;
    let mut open = listed(rig, "").await;
    assert_eq!(
        open.iter().map(|found| &found["kind"]).collect::<Vec<_>>(),
        [kind]
    );
    open.remove(0)
}

/// The fleet is mended, so the next card is placed and the advice is gone.
async fn resolves(rig: &Rig, suggestion: &Value) {
    let board: BoardId = serde_json::from_value(suggestion["boardId"].clone()).unwrap();
    let backlog: Vec<_> = rig
        .world()
        .waiting(&board)
        .map(|card| card.id.clone())
        .collect();
    backlog.iter().for_each(|card| rig.world().archive(card));
    wait(A_WHILE).await;
    let card = rig.ready_card(&board).await;
    let agent = rig.holder(&card).expect("the mended lane places its card");
    rig.world().claim(&agent, &board);
    wait(61).await;
    assert_eq!(listed(rig, "").await, [Value::Null; 0]);
    assert!(
        listed(rig, "state=resolved")
            .await
            .iter()
            .any(|found| found["id"] == suggestion["id"])
    );
}

/// A board whose stage has `needs`, with two members made by `agent` and two ready cards.
async fn lane(needs: Needs, agent: impl Fn(Agent) -> Agent) -> (Rig, BoardId, [AgentId; 2]) {
    let rig = Rig::start().await;
    let board = rig.world().add_board(
        "Web",
        [
            Stage {
                needs,
                ..Stage::lane("build", "code")
            },
            Stage::human("done"),
        ],
    );
    let agents =
        ["ada", "bob"].map(|name| rig.world().add_agent(agent(Agent::new(name).on(&board))));
    rig.opt_in(&board).await;
    for _ in 0..2 {
        rig.ready_card(&board).await;
    }
    (rig, board, agents)
}

fn sandbox_and_git() -> Needs {
    Needs {
        isolation: Some(Isolation::Sandbox),
        tools: vec!["git".into()],
        ..Needs::default()
    }
}

fn station(isolation: Option<Isolation>, tools: &[&str]) -> Option<Station> {
    Some(Station {
        isolation,
        tools: tools.iter().map(ToString::to_string).collect(),
        ..Station::default()
    })
}

#[tokio::test(start_paused = true)]
async fn a_lone_agent_is_a_single_point_until_a_second_joins() {
    let rig = Rig::start().await;
    let (board, [ada]) = rig.staffed_board(["ada"]).await;
    rig.ready_card(&board).await;
    let found = appears(&rig, "lane-single-point").await;
    assert_eq!(
        (&found["rostered"], &found["reasons"]),
        (&json!([ada]), &json!(["one-candidate"]))
    );

    rig.world().add_agent(Agent::new("bob").on(&board));
    resolves(&rig, &found).await;
}

#[tokio::test(start_paused = true)]
async fn a_capable_outsider_is_suggested_until_it_is_rostered() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada"]).await;
    let bob = rig.world().add_agent(Agent::new("bob"));
    rig.ready_card(&board).await;
    let found = appears(&rig, "add-agent-to-board").await;
    assert_eq!(found["candidates"][0]["agentId"], json!(bob));

    rig.world().set_row(&board, &bob, Row::Enabled);
    resolves(&rig, &found).await;
}

#[tokio::test(start_paused = true)]
async fn a_change_of_model_is_proposed_whole_until_it_is_made() {
    let needs = Needs {
        models: vec!["large".into()],
        ..Needs::default()
    };
    let (rig, _, [ada, _]) = lane(needs, |agent| agent).await;
    let found = appears(&rig, "change-model").await;
    assert_eq!(
        (&found["target"]["agent"], &found["target"]["model"]),
        (&json!(ada), &json!("large"))
    );
    assert_eq!(
        (&found["estimatedEffect"]["cards"], &found["evidenceCount"]),
        (&json!(2), &json!(2))
    );
    assert!(
        found["howToApply"].is_string()
            && found["rationale"].is_string()
            && found["reason"].is_null()
    );

    rig.world().agent_mut(&ada).station = Some(Station {
        model: Some("large".into()),
        ..Station::default()
    });
    resolves(&rig, &found).await;
}

#[tokio::test(start_paused = true)]
async fn a_station_is_asked_for_until_one_meets_every_need_and_then_a_move_to_it() {
    let (rig, _, [ada, _]) = lane(sandbox_and_git(), |agent| Agent {
        station: station(None, &["git"]),
        ..agent
    })
    .await;
    let cy = rig.world().add_agent(Agent {
        station: station(Some(Isolation::Sandbox), &[]),
        ..Agent::new("cy")
    });
    wait(A_WHILE).await;
    let adding = appears(&rig, "add-station").await;
    assert_eq!(
        (&adding["target"]["isolation"], &adding["target"]["tools"]),
        (&json!("sandbox"), &json!(["git"]))
    );

    let fit = station(Some(Isolation::Sandbox), &["git"]);
    rig.world().agent_mut(&cy).station = fit.clone();
    wait(A_WHILE).await;
    // The registry is in the table, so a cold start still knows of that station.
    rig.restart().await;
    let moving = appears(&rig, "move-to-host").await;
    assert_eq!(
        moving["target"]["station"],
        json!(rig.world().member(&cy).station_id)
    );

    rig.world().agent_mut(&ada).station = fit;
    resolves(&rig, &moving).await;
}

#[tokio::test(start_paused = true)]
async fn a_capability_that_nobody_has_asks_for_a_station_until_agents_have_it() {
    let (rig, board, _) = lane(Needs::default(), |agent| agent.can(&["docs"])).await;
    let found = appears(&rig, "add-station").await;
    assert_eq!(found["target"]["capability"]["all"], json!(["code"]));

    for name in ["cy", "dee"] {
        rig.world().add_agent(Agent::new(name).on(&board));
    }
    resolves(&rig, &found).await;
}

#[tokio::test(start_paused = true)]
async fn agents_that_are_always_full_ask_for_capacity_until_they_have_room() {
    let (rig, board, agents) = lane(Needs::default(), |agent| agent).await;
    let running = agents.map(|agent| rig.world().claim(&agent, &board).unwrap());
    wait(10).await;
    let waiting = [
        rig.ready_card(&board).await.card_id,
        rig.ready_card(&board).await.card_id,
    ];
    wait(61).await;
    let found = appears(&rig, "raise-capacity").await;
    assert_eq!(
        (&found["waiting"], &found["estimatedEffect"]["agents"]),
        (&json!(waiting), &json!(2))
    );

    for card in running {
        rig.world().end_run(&card, Ending::Completed);
    }
    resolves(&rig, &found).await;
}

#[tokio::test(start_paused = true)]
async fn advice_is_paged_dismissed_and_kept_while_its_own_board_cannot_be_read() {
    let rig = Rig::start().await;
    let mut boards = Vec::new();
    for name in ["ada", "bob", "cy"] {
        let (board, _) = rig.staffed_board([name]).await;
        rig.world()
            .add_card(&board, Card::titled("Fix the login page"));
        boards.push(board);
    }
    wait(61).await;
    let first = rig.get("/v1/suggestions?limit=2").await;
    wait(61).await;
    let rest = listed(
        &rig,
        &format!("cursor={}", first["nextCursor"].as_str().unwrap()),
    )
    .await;
    let paged = first["suggestions"].as_array().unwrap().iter().chain(&rest);
    assert_eq!(
        json!(paged.map(|found| &found["boardId"]).collect::<Vec<_>>()),
        json!(boards)
    );

    let dismiss = format!(
        "/v1/suggestions/{}/dismiss",
        rest[0]["id"].as_str().unwrap()
    );
    let dismissed_at =
        rig.ok("POST", &dismiss, Value::Null).await["suggestion"]["dismissedAt"].take();
    rig.ok("DELETE", &format!("/v1/boards/{}", boards[0]), Value::Null)
        .await;
    let unreadable = boards[1].to_string();
    rig.cloud.set_faults(move |call| {
        (call.function == Some("suggest") && call.body.contains(&unreadable))
            .then_some(AwsFault::Throttle)
    });
    wait(61).await;
    assert_eq!(
        rig.ok("POST", &dismiss, Value::Null).await["suggestion"]["dismissedAt"],
        dismissed_at
    );
    for (state, board) in ["resolved", "open", "dismissed"].into_iter().zip(&boards) {
        let found = listed(&rig, &format!("state={state}")).await;
        assert_eq!(
            found
                .iter()
                .map(|found| &found["boardId"])
                .collect::<Vec<_>>(),
            [&json!(board)],
            "{state}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn advice_keeps_the_gap_that_is_set() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_SUGGEST_EVERY_SECONDS", "150")]).await;
    let (board, _) = rig.staffed_board(["ada"]).await;
    rig.ready_card(&board).await;
    wait(130).await;
    assert_eq!(listed(&rig, "").await.len(), 0);
    appears(&rig, "lane-single-point").await;
}

/// An opted-in board whose agents each have a past of 100 cards. Each is given by its name, which is also its
/// model's, how many in ten of its first tries were good, and what a run costs.
async fn board_with_a_past(agents: &[(&str, usize, f64)]) -> (Rig, BoardId) {
    let rig = Rig::start().await;
    let board = rig.world().add_simple_board("Web");
    let ids = agents.iter().map(|&(name, _, cost)| {
        rig.world()
            .add_agent(Agent::new(name).using(name, cost).on(&board))
    });
    let ids: Vec<_> = ids.collect();
    for number in 0..100 {
        for (id, &(_, good, _)) in ids.iter().zip(agents) {
            let runs = if number * 3 % 10 < good {
                vec![(id, Ending::Completed)]
            } else {
                vec![(id, Ending::Blocked)]
            };
            rig.world().add_past_card(&board, Card::default(), &runs);
        }
        wait(1).await;
    }
    rig.opt_in(&board).await;
    wait(30).await;
    (rig, board)
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_costs_more_and_succeeds_less_is_named_where_release_0_1_0_does_not_look() {
    let (rig, _) = board_with_a_past(&[("ada", 8, 0.1), ("bob", 5, 0.6)]).await;
    let found = appears(&rig, "replace-agent").await;
    assert_eq!(found["target"], json!({"agent": "agt_bob", "model": "ada"}));

    let path = format!("/v1/suggestions/{}/dismiss", found["id"].as_str().unwrap());
    rig.ok("POST", &path, Value::Null).await;
    wait(61).await;
    assert_eq!(
        listed(&rig, "state=dismissed&kind=replace-agent")
            .await
            .len(),
        1
    );

    // That release reads every item of this partition, and fails on a kind that it does not know.
    let listed_by_it = aws::Query::partition("suggestions");
    let table = embedded::aws_over(Arc::new(rig.cloud.clone()), &rig.effects)
        .await
        .table(local::TABLE);
    assert_eq!(table.query(&listed_by_it).await.unwrap().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_worth_that_would_save_much_is_advised_until_the_board_has_it() {
    let (rig, board) =
        board_with_a_past(&[("ada", 8, 0.3), ("bob", 8, 0.3), ("cy", 7, 0.03)]).await;
    let found = appears(&rig, "lower-worth").await;
    let worth = json!({"worthUsd": found["target"]["worthUsd"]});
    rig.ok("PUT", &format!("/v1/boards/{board}"), worth).await;
    wait(61).await;
    assert_eq!(listed(&rig, "").await, [Value::Null; 0]);
}
