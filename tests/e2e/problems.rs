//! Whatever stops placing is listed as a problem, closes the board's window, and mends by itself.

use std::time::Duration;

use effects::Transport;
use placement::BoardId;
use serde_json::{Value, json};
use sim::{Agent, Card, Ending, Fault, Kind, Row};

use crate::rig::{AwsFault, BASE_URL, Rig, wait, within};

const QUICK_SWEEPS: [(&str, &str); 1] = [("SUPERDISPATCH_SWEEP_SECONDS", "5")];

impl Rig {
    pub async fn problems(&self) -> Vec<Value> {
        self.get("/v1/status").await["problems"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub async fn problem_kinds(&self) -> Vec<String> {
        let problems = self.problems().await;
        problems
            .iter()
            .map(|problem| problem["kind"].as_str().unwrap().to_owned())
            .collect()
    }

    fn window(&self, board: &BoardId) -> u32 {
        self.world().board(board).window_seconds
    }

    fn break_all(&self, kind: Kind, fault: Fault) {
        self.sim
            .set_faults(move |call, _| (call.kind == kind).then(|| fault.clone()));
    }

    /// The verdict of each of doctor's checks called `name`, and whether it passed as a whole.
    async fn doctor(&self, name: &str) -> (Vec<Value>, Value) {
        let checkup = self.get("/v1/doctor").await;
        let named = checkup["checks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|check| check["name"] == name);
        (
            named.map(|check| check["verdict"].clone()).collect(),
            checkup["ok"].clone(),
        )
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_read_is_listed_and_closes_the_window_until_two_probes_succeed_with_no_card_waiting()
 {
    for (kind, listed) in [
        (Kind::Roster, "roster-unreadable"),
        (Kind::Eligibility, "eligibility-unreadable"),
        (Kind::Card, "cards-unreadable"),
    ] {
        let rig = Rig::start_with(&QUICK_SWEEPS).await;
        let (board, [ada, bob]) = rig.staffed_board(["ada", "bob"]).await;
        rig.break_all(kind, Fault::Fail(500));
        let card = rig.ready_card(&board).await;
        wait(4).await;
        let problems = rig.problems().await;
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert_eq!(
            (&problems[0]["kind"], &problems[0]["boardId"]),
            (&json!(listed), &json!(board))
        );
        assert_eq!(rig.window(&board), 10, "it is too early to step aside");

        within(15, || rig.window(&board) == 0).await;
        let claimant = rig.holder(&card).unwrap_or(bob);
        assert_eq!(rig.world().claim(&claimant, &board), Some(card.clone()));
        rig.world().end_run(&card, Ending::Completed);
        wait(60).await;
        assert_eq!(rig.problem_kinds().await, [listed], "it is still probed");
        assert_eq!(
            rig.get("/v1/status").await["boards"][0]["steppedAside"],
            "failing"
        );

        rig.sim.clear_faults();
        wait(6).await;
        assert_eq!((rig.problems().await, rig.window(&board)), (Vec::new(), 0));
        wait(5).await;
        assert_eq!(rig.window(&board), 10);
        let next = rig.ready_card(&board).await;
        assert!(rig.holder(&next).is_some(), "{ada} is idle");
    }
}

#[tokio::test(start_paused = true)]
async fn doctor_fails_on_its_own_probes_and_only_warns_of_a_problem() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.break_all(Kind::Hold, Fault::Fail(500));
    rig.ready_card(&board).await;
    assert_eq!(rig.problem_kinds().await, ["holds-failing"]);
    assert_eq!(
        rig.doctor("problems").await,
        (vec![json!("warning")], json!(true))
    );

    rig.break_all(Kind::Eligibility, Fault::Fail(500));
    assert_eq!(
        rig.doctor("eligibility").await,
        (vec![json!("failed")], json!(false))
    );
}

#[tokio::test(start_paused = true)]
async fn a_table_that_takes_no_writes_fails_doctor_and_shows_by_staleness_alone() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    rig.staffed_board(["ada", "bob"]).await;
    rig.cloud
        .set_faults(|call| call.writes_table().then_some(AwsFault::Throttle));
    assert_eq!(
        rig.doctor("table write").await,
        (vec![json!("failed")], json!(false))
    );
    wait(13).await;
    assert_eq!(rig.problem_kinds().await, ["sweeps-stopped"]);
    rig.cloud.clear_faults();
    wait(6).await;
    assert_eq!(rig.problems().await, [] as [Value; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_of_a_day_is_listed_and_waited_out_for_a_minute_across_a_restart() {
    for kind in [Kind::Roster, Kind::Board, Kind::Eligibility] {
        let rig = Rig::start_with(&QUICK_SWEEPS).await;
        rig.cut_relay();
        let (board, _) = rig.staffed_board(["ada", "bob", "cyd"]).await;
        rig.sim
            .fail_next(kind, Fault::Throttle(Duration::from_hours(24)));
        rig.world().add_card(&board, Card::titled("First"));
        wait(20).await;
        rig.restart().await;
        let card = rig.ready_card(&board).await;
        assert_ne!(rig.problems().await, [] as [Value; 0], "{kind:?}");
        assert_eq!(rig.holder(&card), None, "{kind:?}");
        within(46, || rig.holder(&card).is_some()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_failed_read_in_a_sweep_or_on_a_gathering_board_is_tried_again_within_seconds() {
    for kind in [Kind::Board, Kind::Eligibility, Kind::Roster] {
        for gathers in [true, false] {
            let rig = Rig::start().await;
            let (board, _) = rig.staffed_board(["ada", "bob"]).await;
            if gathers {
                rig.ok(
                    "PUT",
                    &format!("/v1/boards/{board}"),
                    json!({"gatherSeconds": 1}),
                )
                .await;
            } else {
                rig.cut_relay();
            }
            wait(2).await;
            rig.sim.take_requests();
            rig.sim.fail_next(kind, Fault::Fail(503));
            let card = rig.world().add_card(&board, Card::titled("Fix"));
            within(31, || rig.sim.requests(kind) > 0).await;
            within(3, || rig.holder(&card).is_some()).await;
            wait(1).await;
            assert_eq!(rig.problems().await, [] as [Value; 0]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_sweep_that_fails_comes_again_within_seconds() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    let first_sweep = sim::EPOCH + Duration::from_secs(30);
    let clock = rig.effects.clock;
    rig.cloud.set_faults(move |call| {
        let is_down =
            call.operation == "Query" && clock.now() < first_sweep + Duration::from_secs(3);
        is_down.then_some(AwsFault::DropRequest)
    });
    within(40, || rig.holder(&card).is_some()).await;
    assert!(clock.now() > first_sweep + Duration::from_secs(3));
}

#[tokio::test(start_paused = true)]
async fn an_agent_is_not_blamed_for_a_hold_during_which_it_was_resting_after_an_outage() {
    for (down_for, end) in [(13, "superseded lapsed-unproven"), (0, "expired no-show")] {
        let rig = Rig::start_with(&[("SUPERDISPATCH_RESERVATION_SECONDS", "20")]).await;
        let (board, _) = rig.staffed_board(["ada", "bob"]).await;
        let card = rig.ready_card(&board).await;
        rig.world().set_down(true);
        wait(down_for).await;
        rig.world().set_down(false);
        wait(25).await;
        assert_eq!(rig.story(&card).await[0], format!("agt_ada {end}"));
    }
}

#[tokio::test(start_paused = true)]
async fn cards_that_come_with_no_event_raise_a_problem_which_refused_deliveries_only_refine() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let forge = async || {
        let card = rig.ready_card(&board).await;
        let mut delivery = rig
            .world()
            .event("card.ready", &card)
            .delivery(BASE_URL, rig.effects.clock.now());
        *delivery.body_mut() = "{}".into();
        assert_eq!(rig.workers.send(delivery).await.unwrap().status(), 401);
        card
    };
    let cards_for = async |seconds: u64| {
        for _ in 0..seconds / 4 {
            rig.ready_card(&board).await;
            wait(3).await;
        }
    };
    forge().await;
    cards_for(60).await;
    assert_eq!(rig.problems().await, [] as [Value; 0]);

    rig.cut_relay();
    wait(600).await;
    assert_eq!(rig.problems().await, [] as [Value; 0], "no card has come");
    cards_for(28).await;
    let cause = async || {
        rig.problems().await[0]["cause"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_eq!(rig.problem_kinds().await, ["events-missing"]);
    assert!(!cause().await.contains("signature"));
    let card = forge().await;
    wait(1).await;
    assert!(cause().await.contains("signature"));
    assert_eq!(
        rig.window(&board),
        10,
        "missing events never close a window"
    );

    assert_eq!(rig.deliver("card.ready", &card).await, 200);
    wait(1).await;
    assert_eq!(rig.problems().await, [] as [Value; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_board_with_fewer_than_two_candidates_has_no_window_and_busy_ones_count() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    let (board, [ada]) = rig.staffed_board(["ada"]).await;
    assert_eq!((rig.window(&board), rig.problems().await), (0, Vec::new()));

    let card = rig.ready_card(&board).await;
    assert_eq!(rig.world().claim(&ada, &board), Some(card));
    let bob = rig.world().add_agent(Agent::new("bob").on(&board));
    within(11, || rig.window(&board) == 10).await;

    for agent in [&ada, &bob] {
        rig.world().set_row(&board, agent, Row::Disabled);
    }
    within(6, || rig.window(&board) == 0).await;
    wait(1).await;
    assert_eq!(rig.problem_kinds().await, ["no-candidates"]);
}

#[tokio::test(start_paused = true)]
async fn a_window_is_set_afresh_at_a_start_and_after_a_recovery_whatever_was_stored() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.world().board_mut(&board).window_seconds = 0;
    rig.restart().await;
    within(2, || rig.window(&board) == 10).await;

    rig.world().set_down(true);
    wait(6).await;
    rig.world().board_mut(&board).window_seconds = 0;
    rig.world().set_down(false);
    within(6, || rig.window(&board) == 10).await;
}

#[tokio::test(start_paused = true)]
async fn events_are_placed_by_the_last_known_stages_while_the_snapshot_cannot_be_read() {
    let rig = Rig::start_with(&QUICK_SWEEPS).await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.break_all(Kind::Board, Fault::Fail(500));
    wait(60).await;
    let card = rig.ready_card(&board).await;
    assert!(rig.holder(&card).is_some());
    assert_eq!(rig.problem_kinds().await, ["board-unreadable"]);
}

#[tokio::test(start_paused = true)]
async fn timers_that_cannot_be_queued_are_listed() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.cloud.set_faults(|call| {
        (call.sends_messages() && call.body.contains("timer")).then_some(AwsFault::DropRequest)
    });
    rig.ready_card(&board).await;
    wait(5).await;
    assert_eq!(rig.problem_kinds().await, ["queue-failing"]);
}

#[tokio::test(start_paused = true)]
async fn a_burst_that_a_gathering_board_places_together_is_not_taken_for_missing_events() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.ok(
        "PUT",
        &format!("/v1/boards/{board}"),
        json!({"gatherSeconds": 3}),
    )
    .await;
    wait(1).await;
    for _ in 0..3 {
        rig.world().add_card(&board, Card::titled("One of a burst"));
    }
    for _ in 0..6 {
        wait(10).await;
        assert_eq!(rig.problems().await, [] as [Value; 0]);
    }
}
