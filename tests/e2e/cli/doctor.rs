//! `superdispatch doctor`.

use sim::{Fault, Kind};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn it_reads_every_service_and_gives_the_cure_for_each_that_refuses() {
    let desk = Desk::start_with(&[("SUPERDISPATCH_POLICY", "on")]).await;
    desk.held_card("Fix the login page").await;
    let healthy = desk.ok("doctor").await;
    for check in [
        "table",
        "card queue",
        "tick queue",
        "SuperPipeline",
        "AgentPod roster",
        "Accounts policy",
    ] {
        assert_line(&healthy, &["passed", check]);
    }
    assert_line(&healthy, &["passed", "1 live holds, all in our table"]);

    for (kind, status, error, cure) in [
        (Kind::Load, 403, "FORBIDDEN", "dispatch:read"),
        (
            Kind::Board,
            401,
            "UNAUTHORIZED",
            "SUPERPIPELINE_URL to exactly the audience",
        ),
        (Kind::Roster, 403, "forbidden", "ROSTER_READERS"),
        (Kind::Policy, 403, "insufficient_scope", "policy:decide"),
    ] {
        let refusal = Fault::Answer(status, serde_json::json!({"error": error}).to_string());
        desk.sim
            .set_faults(move |call, _| (call.kind == kind).then(|| refusal.clone()));
        let ran = desk.run("doctor").await;
        assert_eq!(ran.code, Some(1), "{ran:?}");
        assert_line(&ran.out, &["failed", error]);
        assert_line(&ran.out, &["Cure", cure]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_audience_fails_it_before_any_board_is_opted_in() {
    let desk = Desk::start_with(&[("AGENTPOD_AUDIENCE", "https://elsewhere.example")]).await;
    let ran = desk.run("doctor").await;
    assert_eq!(ran.code, Some(1), "{ran:?}");
    assert_line(&ran.out, &["Cure", "AGENTPOD_AUDIENCE"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_of_our_credential_that_the_table_never_recorded_fails_it() {
    let desk = Desk::start().await;
    desk.held_card("Ours").await;
    let theirs = desk.add_card("Theirs");
    desk.sim
        .world()
        .hold(
            &theirs,
            &"agt_bob".into(),
            60,
            &format!("pld_{}", "f".repeat(24)),
        )
        .unwrap();
    let ran = desk.run("doctor").await;
    assert_eq!(
        (ran.code, ran.err.as_str()),
        (Some(1), "error: failed: one dispatcher\n")
    );
    assert_line(&ran.out, &["failed", theirs.card_id.as_str(), "agt_bob"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_board_is_only_a_warning() {
    let desk = Desk::start().await;
    desk.ok("boards add web").await;
    desk.sim.world().board_mut(&desk.board).deleted = true;
    assert_line(
        &desk.ok("doctor").await,
        &["warning", "BOARD_NOT_FOUND", desk.board.as_str()],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn run_directly_it_needs_no_api_and_names_a_missing_table_and_queue() {
    let desk = Desk::start().await;
    let endpoint = desk.cloud.listen().await.unwrap();
    let direct = async |table: &str, tick_queue: &str| {
        let mut doctor = command("superdispatch");
        doctor
            .args(["doctor", "--direct"])
            .envs(rig::settings(&desk.suite.url))
            .env("SUPERDISPATCH_TABLE", table);
        doctor.envs([
            ("AWS_ENDPOINT_URL", endpoint.as_str()),
            ("AWS_REGION", "us-east-1"),
        ]);
        doctor.envs([
            ("AWS_ACCESS_KEY_ID", "local"),
            ("AWS_SECRET_ACCESS_KEY", "local"),
        ]);
        for (setting, queue) in [
            ("CARD", "card-ready"),
            ("TICK", tick_queue),
            ("TRAIN", "train"),
        ] {
            let url = format!("{endpoint}/000000000000/superdispatch-{queue}");
            doctor.env(format!("SUPERDISPATCH_{setting}_QUEUE_URL"), url);
        }
        ran(&mut doctor).await
    };
    let healthy = direct(local::TABLE, "sweep").await;
    assert_eq!(healthy.code, Some(0), "{healthy:?}");
    let broken = direct("missing", "missing").await;
    assert_eq!(
        (broken.code, broken.err.as_str()),
        (
            Some(1),
            "error: failed: table, table write, tick queue, boards, problems\n"
        )
    );
    assert_line(&broken.out, &["Cure", "SUPERDISPATCH_TABLE"]);
}
