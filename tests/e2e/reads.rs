//! What a pass reads, what it remembers, and what each failing read costs.

use std::time::Duration;

use dispatch::Scope;
use placement::{AgentId, BoardId, Detail, Needs, Rejection, Time};
use sim::{Agent, Ending, Fault, Kind, Stage, Station, Witnessed};

use crate::rig::{Rig, log, wait, within};

const POLICY_ON: [(&str, &str); 1] = [("SUPERDISPATCH_POLICY", "on")];

fn break_all(rig: &Rig, kind: Kind, fault: Fault) {
    rig.sim
        .set_faults(move |call, _| (call.kind == kind).then(|| fault.clone()));
}

/// A board whose stage needs a tool that only bob's station has. Ada would otherwise rank first.
async fn board_that_needs_a_tool(rig: &Rig) -> (BoardId, [AgentId; 2]) {
    let needs = Needs {
        tools: vec!["cargo".into()],
        ..Needs::default()
    };
    let board = rig.world().add_board(
        "Web",
        [Stage {
            needs,
            ..Stage::lane("build", "code")
        }],
    );
    let station = Some(Station {
        tools: vec!["cargo".into()],
        ..Station::default()
    });
    let agents = [
        Agent::new("ada"),
        Agent {
            station,
            ..Agent::new("bob")
        },
    ];
    let agents = agents.map(|agent| rig.world().add_agent(agent.on(&board)));
    rig.opt_in(&board).await;
    (board, agents)
}

#[tokio::test(start_paused = true)]
async fn after_a_sweep_even_a_cold_host_reads_only_the_card_its_attempts_and_its_eligibility_before_it_holds()
 {
    let rig = Rig::start().await;
    let (board, [_, bob]) = board_that_needs_a_tool(&rig).await;
    wait(35).await;
    rig.restart().await;
    wait(2).await;
    rig.sim.take_requests();

    let card = rig.ready_card(&board).await;
    let mut requests = rig.sim.take_requests();
    requests.remove(&Kind::Token);
    assert_eq!(
        requests,
        [
            (Kind::Card, 1),
            (Kind::Attempts, 1),
            (Kind::Eligibility, 1),
            (Kind::Hold, 1)
        ]
        .into()
    );
    assert_eq!(rig.holder(&card), Some(bob));
}

#[tokio::test(start_paused = true)]
async fn a_cached_roster_that_would_make_a_card_wait_is_read_again() {
    let rig = Rig::start().await;
    let ([board], ada) = rig.boards_of_one_agent().await;
    let first = rig.ready_card(&board).await;
    rig.world().claim(&ada, &board);
    wait(40).await;
    rig.world().end_run(&first, Ending::Completed);
    let second = rig.ready_card(&board).await;
    assert_eq!(rig.holder(&second), Some(ada));
}

#[tokio::test(start_paused = true)]
async fn stage_history_ranks_agents_and_is_left_out_when_it_cannot_be_read() {
    for (readable, winner) in [(true, "agt_bob"), (false, "agt_ada")] {
        let rig = Rig::start().await;
        if !readable {
            break_all(&rig, Kind::Runs, Fault::Fail(500));
        }
        let board = rig.world().add_simple_board("Web");
        let [_, agent] =
            ["ada", "bob"].map(|name| rig.world().add_agent(Agent::new(name).on(&board)));
        let at: Time = sim::EPOCH - Duration::from_hours(1);
        let (stage, score) = ("build".into(), None);
        let run = Witnessed {
            board: board.clone(),
            stage,
            agent,
            succeeded: true,
            started_at: at,
            ended_at: at,
            score,
        };
        rig.world().witnessed = vec![run; 5];
        rig.opt_in(&board).await;
        let card = rig.ready_card(&board).await;
        assert_eq!(rig.holder(&card), Some(winner.into()));
    }
}

#[tokio::test(start_paused = true)]
async fn station_filters_are_left_out_when_the_registry_cannot_be_read() {
    let rig = Rig::start().await;
    break_all(&rig, Kind::Stations, Fault::Fail(500));
    let (board, [ada, _]) = board_that_needs_a_tool(&rig).await;
    let card = rig.ready_card(&board).await;
    assert_eq!(rig.holder(&card), Some(ada));
}

#[tokio::test(start_paused = true)]
async fn a_read_that_placing_needs_is_logged_once_and_probed_once_a_sweep_until_it_works() {
    for kind in [Kind::Board, Kind::Roster, Kind::Eligibility] {
        let rig = Rig::start_with(&[("SUPERDISPATCH_SWEEP_SECONDS", "5")]).await;
        rig.cut_relay();
        break_all(&rig, kind, Fault::Fail(507));
        let (board, _) = rig.staffed_board(["ada", "bob"]).await;
        let card = rig.ready_card(&board).await;
        wait(100).await;
        assert_eq!(rig.decisions(&card).await, [], "{kind:?}");
        assert_eq!(log::lines_with("507").len(), 1, "{kind:?}");
        assert!(
            (20..=26).contains(&rig.sim.requests(kind)),
            "{} reads of {kind:?} in 20 sweeps",
            rig.sim.requests(kind)
        );

        rig.sim.clear_faults();
        within(120, || rig.holder(&card).is_some()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_roster_is_not_read_before_its_retry_after() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_SWEEP_SECONDS", "5")]).await;
    rig.sim
        .fail_next(Kind::Roster, Fault::Throttle(Duration::from_secs(40)));
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    wait(35).await;
    assert_eq!(rig.sim.requests(Kind::Roster), 1);
    within(15, || rig.holder(&card).is_some()).await;
}

#[tokio::test(start_paused = true)]
async fn one_board_that_answers_nonsense_stops_no_other() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let ([broken, sound], _) = rig.boards_of_one_agent().await;
    rig.sim.set_faults(move |call, _| {
        (call.board.as_ref() == Some(&broken)).then(|| Fault::Answer(200, "<html>".into()))
    });
    let card = rig.ready_card(&sound).await;
    within(31, || rig.holder(&card).is_some()).await;
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_cannot_be_asked_holds_nothing_until_it_can() {
    let rig = Rig::start_with(&POLICY_ON).await;
    rig.world().policy_version = Some(1);
    break_all(&rig, Kind::Policy, Fault::Fail(500));
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    wait(20).await;
    assert_eq!(rig.holds(&card), []);
    rig.sim.clear_faults();
    within(40, || rig.holder(&card).is_some()).await;
}

#[tokio::test(start_paused = true)]
async fn that_the_workspace_has_no_policy_survives_a_cold_start() {
    let rig = Rig::start_with(&POLICY_ON).await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.ready_card(&board).await;
    break_all(&rig, Kind::Policy, Fault::Fail(500));
    rig.restart().await;
    let card = rig.ready_card(&board).await;
    assert!(rig.holder(&card).is_some());
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_defeats_a_rule_is_recorded_and_counted() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_ENVIRONMENT", "test")]).await;
    let (board, [ada, _]) = board_that_needs_a_tool(&rig).await;
    let card = rig.ready_card(&board).await;
    wait(70).await;
    assert_eq!(rig.world().claim(&ada, &board), Some(card.clone()));
    // A handler would print the metrics before they could be looked at.
    let dispatcher = rig.dispatcher();
    dispatcher
        .run(Scope {
            cards: vec![card.clone()],
            ..Scope::default()
        })
        .await
        .unwrap();
    assert_eq!(
        dispatcher.metrics.take_lines(sim::EPOCH)[0]["RuleDefeated"][0],
        1
    );

    let outcome = rig.decisions(&card).await.pop().unwrap().outcome.unwrap();
    assert_eq!(
        (outcome.by, outcome.detail),
        (Some(ada), Some(Detail::RuleDefeated))
    );
    assert_eq!(outcome.defeated, [Rejection::ToolMissing]);
}
