//! Placing by results: the records, the retry, the bench and the board's worth, through the whole dispatcher.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use itertools::Itertools;
use placement::{AgentId, Basis, BoardId, BoardRecords, CardRef, Time};
use serde_json::{Value, json};
use sim::{Agent, Card, Ending, Fault, Kind, Row, State};

use crate::rig::{AwsFault, Rig, wait, within};

const QUICK_SWEEPS: [(&str, &str); 1] = [("SUPERDISPATCH_SWEEP_SECONDS", "5")];

impl Rig {
    async fn records(&self, board: &BoardId) -> BoardRecords {
        self.dispatcher().store.records(board).await.unwrap()
    }

    /// Takes a new card to its end, and gives the agents that it was held for.
    async fn work_card(&self, board: &BoardId, fails: impl Fn(&AgentId) -> bool) -> Vec<AgentId> {
        let card = self.world().add_card(board, Card::titled("Fix it"));
        let mut holders = Vec::new();
        while self.world().card(&card).state == State::Submitted {
            let holder = self.claim_held(&card).await;
            let ending = if fails(&holder) {
                Ending::Crashed
            } else {
                Ending::Completed
            };
            self.world().end_run(&card, ending);
            holders.push(holder);
        }
        wait(20).await;
        holders
    }

    async fn claim_held(&self, card: &CardRef) -> AgentId {
        within(9, || self.holder(card).is_some()).await;
        let holder = self.holder(card).unwrap();
        self.world().claim(&holder, &card.board_id);
        wait(10).await;
        holder
    }

    /// A board that is not opted in yet, with a past of 120 cards. `cheap` fails four in ten, and `dear` two.
    fn tiered_board(&self) -> (BoardId, [AgentId; 2]) {
        let mut world = self.world();
        let board = world.add_simple_board("Web");
        let dear = world.add_agent(Agent::new("ada").on(&board).using("large", 1.0));
        let cheap = world.add_agent(Agent::new("bob").on(&board).using("small", 0.03));
        for number in 0..60 {
            for (agent, failures_in_five) in [(&dear, 1), (&cheap, 2)] {
                let runs = if number % 5 < failures_in_five {
                    vec![(agent, Ending::Crashed); 2]
                } else {
                    vec![(agent, Ending::Completed)]
                };
                world.add_past_card(&board, Card::default(), &runs);
            }
        }
        (board, [dear, cheap])
    }
}

#[tokio::test(start_paused = true)]
async fn the_past_is_read_on_opting_in_so_the_first_card_goes_cheap_and_its_retry_strong() {
    let rig = Rig::start().await;
    let (board, [dear, cheap]) = rig.tiered_board();
    wait(3600).await;
    rig.ok(
        "PUT",
        &format!("/v1/boards/{board}"),
        json!({"worthUsd": 5}),
    )
    .await;
    wait(2).await;
    let before = rig.records(&board).await.before;
    assert_eq!((before.finished, before.parked, before.runs), (84, 36, 156));

    let card = rig.ready_card(&board).await;
    let why = rig
        .get(&format!("/v1/boards/{board}/cards/{}/why", card.card_id))
        .await;
    let sentence = why["rationale"]["sentence"].as_str().unwrap();
    assert!(
        sentence.contains("is the best value at $5 a finished card"),
        "{sentence}"
    );
    assert_eq!(rig.claim_held(&card).await, cheap);
    rig.world().end_run(&card, Ending::Crashed);
    assert_eq!(rig.claim_held(&card).await, dear);

    let page = rig.get(&format!("/v1/decisions?board={board}")).await;
    let estimate = &page["decisions"][0]["candidates"][0]["estimate"];
    assert_eq!(
        json!([estimate["model"], estimate["costUsd"]]),
        json!(["large", 1.0])
    );
}

#[tokio::test(start_paused = true)]
async fn a_boards_worth_is_set_kept_removed_and_checked() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let path = format!("/v1/boards/{board}");
    for (body, worth) in [
        (json!({"worthUsd": 2.5}), json!(2.5)),
        (json!({"gatherSeconds": 1}), json!(2.5)),
        (json!({"worthUsd": null}), Value::Null),
    ] {
        assert_eq!(rig.ok("PUT", &path, body).await["board"]["worthUsd"], worth);
    }
    for worth in [json!(0), json!(-5), json!(1e7), json!("five")] {
        let (status, answer) = rig.call("PUT", &path, json!({"worthUsd": worth})).await;
        assert_eq!(status, 400, "{worth}");
        assert!(answer.to_string().contains("worthUsd"), "{answer}");
    }
}

#[tokio::test(start_paused = true)]
async fn alike_agents_take_turns() {
    let rig = Rig::start().await;
    let (board, agents) = rig.staffed_board(["ada", "bob", "cy"]).await;
    for agent in agents.iter().cycle().take(9) {
        assert_eq!(
            rig.work_card(&board, |_| false).await,
            std::slice::from_ref(agent)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_always_fails_parks_no_card_and_soon_gets_none() {
    for has_events in [true, false] {
        let rig = Rig::start_with(&QUICK_SWEEPS).await;
        let (board, [ada, ..]) = rig.staffed_board(["ada", "bob", "cy"]).await;
        if !has_events {
            rig.cut_relay();
        }
        let mut holders = Vec::new();
        for _ in 0..9 {
            holders.extend(rig.work_card(&board, |agent| *agent == ada).await);
        }
        assert!(holders.iter().counts()[&ada] <= 3, "{holders:?}");
        let since = rig.records(&board).await.since;
        assert_eq!((since.finished, since.parked), (9, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_benched_agent_is_a_problem_until_it_is_drained_leaves_the_roster_or_recovers() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    let (board, [ada, bob, _]) = rig.staffed_board(["ada", "bob", "cy"]).await;
    let pull = async |agent: &AgentId, ending, times| {
        for _ in 0..times {
            wait(1).await;
            let card = rig
                .world()
                .add_past_card(&board, Card::default(), &[(agent, ending)]);
            rig.world().archive(&card);
        }
    };
    let listed = async || {
        wait(15).await;
        let problems = rig.problems().await.into_iter();
        problems
            .map(|it| json!([it["kind"], it["agentId"]]))
            .collect_vec()
    };
    pull(&ada, Ending::Completed, 20).await;
    pull(&ada, Ending::Crashed, 5).await;
    pull(&bob, Ending::Completed, 1).await;
    let benched = [json!(["agent-benched", ada])];
    assert_eq!(listed().await, benched);
    assert!(!rig.work_card(&board, |_| false).await.contains(&ada));
    let page = rig.get("/v1/decisions").await;
    let filters = page["decisions"][0]["candidates"][0]["filters"]
        .as_array()
        .unwrap();
    assert_eq!(filters.last().unwrap()["exactReason"], "benched");

    let drain = format!("/v1/agents/{ada}/drain");
    rig.ok("PUT", &drain, Value::Null).await;
    assert!(listed().await.is_empty());
    rig.ok("DELETE", &drain, Value::Null).await;
    assert_eq!(listed().await, benched);
    rig.world().set_row(&board, &ada, Row::Disabled);
    assert!(listed().await.is_empty());
    rig.world().set_row(&board, &ada, Row::Enabled);
    assert_eq!(listed().await, benched);

    wait(600).await;
    assert_eq!(rig.work_card(&board, |_| false).await, [ada]);
    let trial = rig.decisions_where("").await.pop().unwrap();
    assert_eq!(trial.rationale.unwrap().basis, Basis::Trial);
    assert!(listed().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn each_run_is_counted_once_through_crashes_lost_replies_and_a_second_host() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    rig.launch(1, rig.effects.clone(), Arc::new(rig.cloud.clone()))
        .await
        .unwrap();
    let (board, _) = rig.tiered_board();
    for name in ["cy", "di"] {
        let agent = Agent {
            success_rate: 0.6,
            run_time: Duration::from_secs(3),
            ..Agent::new(name).on(&board).using("small", 0.03).pulling()
        };
        rig.world().add_agent(agent);
    }
    for name in ["agt_ada", "agt_bob"] {
        rig.world().set_row(&board, &name.into(), Row::Disabled);
    }
    let faults = [
        Some(AwsFault::DropReply),
        Some(AwsFault::LandLate(Duration::from_secs(4))),
        None,
    ];
    let mut faults = faults.into_iter().cycle();
    rig.cloud.set_faults(move |call| {
        let saves_records = call.operation == "PutItem" && call.body.contains(r#""records""#);
        saves_records.then(|| faults.next().flatten()).flatten()
    });
    rig.ok("PUT", &format!("/v1/boards/{board}"), Value::Null)
        .await;
    for number in 0..40 {
        rig.world().add_card(&board, Card::default());
        tokio::time::sleep(Duration::from_millis(170 * (number + 1))).await;
        if number % 3 == 0 {
            rig.restart().await;
        }
    }
    wait(300).await;

    let BoardRecords { before, since, .. } = rig.records(&board).await;
    let world = rig.world();
    let finished = world
        .cards()
        .iter()
        .filter(|card| card.state == State::Completed);
    assert!(world.runs().iter().all(|run| run.end.is_some()));
    assert!(since.runs >= 40);
    assert_eq!(before.runs + since.runs, world.runs().len() as u64);
    assert_eq!(before.finished + since.finished, finished.count() as u64);
}

#[tokio::test(start_paused = true)]
async fn many_boards_pasts_are_read_within_600_requests_a_second_while_cards_are_placed() {
    let rig = Rig::start().await;
    rig.sim.set_latency(Duration::from_millis(2));
    let (quiet, [ada, _]) = rig.staffed_board(["ada", "bob"]).await;
    let boards = ["A", "B", "C", "D", "E", "F"].map(|name| rig.world().add_simple_board(name));
    for board in boards.iter().cycle().take(1800) {
        rig.world()
            .add_past_card(board, Card::default(), &[(&ada, Ending::Completed)]);
    }
    let reads = Arc::new(Mutex::new(Vec::<Time>::new()));
    let (noted, clock) = (reads.clone(), rig.effects.clock);
    rig.sim.set_faults(move |call, _| {
        noted
            .lock()
            .unwrap()
            .extend((call.kind == Kind::Attempts).then(|| clock.now()));
        None
    });
    for board in &boards {
        rig.ok("PUT", &format!("/v1/boards/{board}"), Value::Null)
            .await;
    }
    let card = rig.ready_card(&quiet).await;
    assert!(rig.holder(&card).is_some());
    wait(5).await;
    for board in &boards {
        let records = rig.records(board).await;
        assert_eq!(records.before.runs + records.since.runs, 300);
    }
    // Each board's pass tries one card, and the new card's attempts are read beside it.
    let reads = reads.lock().unwrap();
    let too_many = 600 + boards.len() + 2;
    assert!(
        reads
            .windows(too_many)
            .all(|all| all[too_many - 1].since(all[0]) >= Duration::from_secs(1))
    );
}

#[tokio::test(start_paused = true)]
async fn without_its_records_a_board_is_placed_by_the_terms_and_a_problem_says_so() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    let (board, _) = rig.tiered_board();
    rig.opt_in(&board).await;
    wait(5).await;
    rig.cloud.set_faults(|call| {
        call.body
            .contains(r#""records""#)
            .then_some(AwsFault::DropRequest)
    });
    rig.work_card(&board, |_| false).await;
    let decision = rig.decisions_where("").await.remove(0);
    assert_eq!(decision.rationale.unwrap().basis, Basis::Terms);
    assert_eq!(rig.problem_kinds().await, ["records-failing"]);

    rig.cloud.clear_faults();
    wait(10).await;
    assert!(rig.problems().await.is_empty());
    assert_eq!(rig.records(&board).await.since.runs, 1);
}

#[tokio::test(start_paused = true)]
async fn without_its_attempts_a_retry_still_goes_elsewhere_and_its_runs_are_counted_later() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    let (board, [ada, bob]) = rig.staffed_board(["ada", "bob"]).await;
    rig.sim
        .set_faults(|call, _| (call.kind == Kind::Attempts).then_some(Fault::Fail(500)));
    assert_eq!(
        rig.work_card(&board, |agent| *agent == ada).await,
        [ada, bob]
    );
    assert!(
        rig.problem_kinds()
            .await
            .contains(&"records-failing".to_owned())
    );

    rig.sim.clear_faults();
    wait(20).await;
    assert!(rig.problems().await.is_empty());
    assert_eq!(rig.records(&board).await.since.runs, 2);
}
