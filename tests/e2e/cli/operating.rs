//! An operator's day.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};

use super::*;
use crate::processes::PATIENCE;

#[tokio::test(flavor = "multi_thread")]
async fn a_board_is_opted_in_tuned_and_opted_out_by_its_name() {
    let desk = Desk::start().await;
    assert_line(&desk.ok("boards").await, &["No board is opted in"]);
    assert_line(
        &desk.ok("boards available").await,
        &[desk.board.as_str(), "Web"],
    );

    assert_line(
        &desk.ok("boards add WEB --window 7s --gather 2").await,
        &["opted in", "7s", "2s"],
    );
    assert_eq!(desk.window(), 7);
    let board = &desk.json("boards set Web --usual-window").await["board"];
    assert_eq!(
        (
            &board["windowSeconds"],
            &board["gatherSeconds"],
            desk.window()
        ),
        (&Value::Null, &2.into(), 10)
    );

    eventually(async || desk.ok("status").await.contains("Web").then_some(())).await;
    assert_line(&desk.ok("boards remove web").await, &["Web", "opted out"]);
    assert_eq!(desk.window(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_held_card_is_listed_and_explained_and_its_title_stays_text() {
    let desk = Desk::start().await;
    let card = desk.held_card("Fix\n\u{1b}[2Jlogin").await.card_id;
    let why = desk.ok(&format!("why web {card}")).await;
    for parts in [
        ["Card", "Fix  [2Jlogin"],
        ["State", "Held for agt_ada"],
        ["agt_bob", "never"],
    ] {
        assert_line(&why, &parts);
    }
    assert_line(
        &desk.ok("cards --board web").await,
        &["Web", "Fix  [2Jlogin", "Held for agt_ada"],
    );

    let listed = desk
        .ok(&format!("decisions --board web --card {card} --since 2h"))
        .await;
    assert_line(&listed, &["Web", card.as_str(), "agt_ada (winner)", "open"]);
    assert_eq!(
        desk.ok("decisions --outcome Claimed").await,
        "No decisions.\n"
    );
    assert_eq!(desk.ok("decisions --before 2h").await, "No decisions.\n");

    let decision = &desk.json("decisions").await["decisions"][0];
    assert_eq!(decision["candidates"].as_array().unwrap().len(), 2);
    assert_line(
        &desk
            .ok(&format!("decisions {}", decision["id"].as_str().unwrap()))
            .await,
        &["2 ", "agt_bob"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_drain_shows_in_the_plan_and_in_why_until_it_is_lifted() {
    let desk = Desk::start().await;
    desk.held_card("First").await;
    let second = desk.add_card("Second").card_id;
    assert_line(&desk.ok("plan").await, &["Second", "hold for agt_bob"]);

    assert_line(
        &desk.ok("drain agt_bob --for 2h --note upgrade").await,
        &["drained until 20", "(upgrade)"],
    );
    assert_line(&desk.ok("drains").await, &["agt_bob", "upgrade"]);
    assert_line(&desk.ok("plan --board web").await, &["Second", "wait"]);
    assert_line(
        &desk.ok(&format!("why web {second}")).await,
        &["agt_bob", "drained"],
    );

    desk.ok("undrain agt_bob").await;
    assert_eq!(desk.ok("drains").await, "No agent is drained.\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_of_one_board_or_all_hands_cards_to_pull_until_it_ends() {
    let desk = Desk::start().await;
    for which in ["web", "--all"] {
        let card = desk.held_card("Fix the login page").await;
        assert_line(
            &desk.ok(&format!("pause {which} --note incident")).await,
            &["paused", "(incident)"],
        );
        eventually(async || {
            (desk.window() == 0 && desk.sim.world().holder(&card).is_none()).then_some(())
        })
        .await;
        assert_line(&desk.ok("status").await, &["Web", "paused"]);
        desk.sim.world().archive(&card);
        desk.ok(&format!("resume {which}")).await;
        eventually(async || (desk.window() == 10).then_some(())).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_named_token_acts_within_its_role_and_under_its_name_until_it_is_revoked() {
    let desk = Desk::start().await;
    let (reader, operator) = (
        desk.ok("tokens create wall").await,
        desk.ok("tokens create pager --operator").await,
    );
    assert_line(&desk.ok("tokens").await, &["wall", "read-only"]);
    let with = async |token: &str, words| {
        ran(desk.command(words).env("SUPERDISPATCH_TOKEN", token))
            .await
            .code
    };
    assert_eq!(
        (
            with(&reader, "status").await,
            with(&reader, "pause --all").await
        ),
        (Some(0), Some(4))
    );
    assert_eq!(
        (
            with(&operator, "pause --all").await,
            with(&operator, "tokens").await
        ),
        (Some(0), Some(4))
    );

    desk.ok("tokens revoke pager").await;
    assert_eq!(with(&operator, "status").await, Some(4));
    assert_line(
        &desk.ok("changes").await,
        &["pager", "PUT /v1/pause", "200"],
    );
    let newest = desk.json("changes -n 1").await;
    assert_eq!(
        (&newest["changes"][0]["method"], newest["changes"].get(1)),
        (&"DELETE".into(), None)
    );
    assert!(newest["nextCursor"].is_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn following_prints_each_decision_once_when_made_and_once_when_it_ends() {
    let desk = Desk::start().await;
    let first = desk.held_card("First").await;
    let mut following = desk
        .command("decisions --follow --json")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(following.stdout.take().unwrap()).lines();
    let mut next = async || {
        let line = tokio::time::timeout(PATIENCE, lines.next_line())
            .await
            .unwrap()
            .unwrap()
            .unwrap();
        let decision: Value = serde_json::from_str(&line).unwrap();
        format!("{} {}", decision["chosen"], decision["outcome"]["status"])
    };
    assert_eq!(next().await, r#""agt_ada" null"#);
    desk.held_card("Second").await;
    assert_eq!(next().await, r#""agt_bob" null"#);
    assert_eq!(
        desk.sim.world().claim(&"agt_ada".into(), &desk.board),
        Some(first)
    );
    desk.ok("boards add web").await;
    assert_eq!(next().await, r#""agt_ada" "claimed""#);
}

#[tokio::test]
async fn completions_know_the_commands_and_need_no_dispatcher() {
    for shell in ["bash", "zsh", "Fish"] {
        let script = ran(command("superdispatch").args(["completions", shell])).await;
        assert!(
            script.code == Some(0) && script.out.contains("release-boards"),
            "{shell}: {}",
            script.err
        );
    }
}
