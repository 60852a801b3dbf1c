//! Opting boards in and out, their status, and what is refused.

use std::time::Duration;

use placement::{Board, BoardId};
use serde_json::{Value, json};
use sim::{Fault, Kind};

use super::send;
use crate::rig::{Rig, TOKEN, wait};

#[tokio::test(start_paused = true)]
async fn a_boards_settings_stay_until_they_are_named_again() {
    let rig = Rig::start().await;
    let board = rig.world().add_simple_board("Web");
    for (method, body, enabled, own_window, gather, window) in [
        (
            "PUT",
            "\u{feff}{\"windowSeconds\": 4,\r\n \"gatherSeconds\": 2}\r\n",
            true,
            json!(4),
            2,
            4,
        ),
        ("DELETE", "", false, json!(4), 2, 0),
        ("PUT", "", true, json!(4), 2, 4),
        (
            "PUT",
            r#"{"windowSeconds": null}"#,
            true,
            Value::Null,
            2,
            10,
        ),
    ] {
        let (_, answer) = send(
            &rig,
            Some(TOKEN),
            &format!("{method} /v1/boards/{board}"),
            body,
        )
        .await;
        let served = ["enabled", "windowSeconds", "gatherSeconds"]
            .map(|field| answer["board"][field].clone());
        assert_eq!(
            served,
            [enabled.into(), own_window, gather.into()],
            "{method} {body}"
        );
        assert_eq!(rig.world().board(&board).window_seconds, window);
        assert_eq!(
            rig.get("/v1/boards").await["boards"],
            json!([answer["board"]])
        );
        wait(1).await;
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_board_that_superpipeline_says_is_gone_is_refused() {
    let rig = Rig::start().await;
    let (status, answer) = rig
        .call(
            "PUT",
            &format!("/v1/boards/{}", BoardId::from(0xdead)),
            Value::Null,
        )
        .await;
    assert_eq!(status, 404);
    assert!(
        answer["error"]
            .as_str()
            .unwrap()
            .starts_with("SuperPipeline has no board"),
        "{answer}"
    );
    assert_eq!(rig.get("/v1/boards").await, json!({"boards": []}));

    for fault in [
        Fault::Fail(500),
        Fault::DropRequest,
        Fault::Delay(Duration::from_mins(1)),
    ] {
        let board = rig.world().add_simple_board("Web");
        rig.sim.fail_next(Kind::Window, fault);
        rig.opt_in(&board).await;
    }
}

#[tokio::test(start_paused = true)]
async fn past_the_limit_no_further_board_is_opted_in() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada"]).await;
    let (store, now) = (rig.dispatcher().store, rig.effects.clock.now());
    let others: Vec<_> = (1..1_000)
        .map(|number| BoardId::from(number << 32))
        .collect();
    let add = |id| store.change_board(id, move |_| Some(Board::new(BoardId::clone(id), now)));
    futures::future::try_join_all(others.iter().map(add))
        .await
        .unwrap();

    let another = rig.world().add_simple_board("One too many");
    assert_eq!(
        rig.call("PUT", &format!("/v1/boards/{another}"), Value::Null)
            .await
            .0,
        409
    );
    rig.ok(
        "PUT",
        &format!("/v1/boards/{board}"),
        json!({"gatherSeconds": 1}),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_status_names_the_read_that_fails_until_it_works_again() {
    let rig = Rig::start().await;
    rig.staffed_board(["ada", "bob"]).await;
    rig.sim
        .set_faults(|call, _| (call.kind == Kind::Board).then_some(Fault::Fail(502)));
    wait(65).await;
    let status = rig.get("/v1/status").await;
    assert_eq!(
        (&status["lastSweep"]["unread"], &status["boards"][0]["name"]),
        (&json!(1), &json!("Web"))
    );
    assert!(
        status["boards"][0]["error"]
            .as_str()
            .unwrap()
            .contains("502"),
        "{status}"
    );

    rig.sim.clear_faults();
    wait(90).await;
    let status = rig.get("/v1/status").await;
    assert_eq!(
        (
            &status["lastSweep"]["unread"],
            &status["boards"][0]["error"]
        ),
        (&json!(0), &Value::Null)
    );
}

#[tokio::test(start_paused = true)]
async fn each_bad_request_is_refused_with_its_cause() {
    let rig = Rig::start().await;
    let (long_note, too_large) = (
        json!({"note": "n".repeat(501)}).to_string(),
        " ".repeat(4_097),
    );
    for (line, body, status, cause) in [
        ("PUT /v1/boards/nope", "", 400, "not a board id"),
        ("PUT /v1/boards/BOARD", "{", 400, "body is not JSON"),
        (
            "PUT /v1/boards/BOARD",
            "[]",
            400,
            "body is not a JSON object",
        ),
        (
            "PUT /v1/boards/BOARD",
            r#"{"window": 1}"#,
            400,
            "window: unknown field",
        ),
        (
            "PUT /v1/boards/BOARD",
            r#"{"gatherSeconds": "2"}"#,
            400,
            "gatherSeconds: invalid type",
        ),
        (
            "PUT /v1/boards/BOARD",
            r#"{"windowSeconds": 31}"#,
            400,
            "windowSeconds is not a whole number from 0 to 30",
        ),
        ("PUT /v1/boards/BOARD", &too_large, 413, "body too large"),
        ("GET /v1/boards/BOARD", "", 404, "not found"),
        ("DELETE /v1/boards/BOARD", "", 404, "not found"),
        ("PUT /v1/boards/BOARD/pause", "", 404, "not found"),
        ("GET /v1/plan?board=BOARD", "", 404, "not found"),
        (
            "PUT /v1/pause",
            r#"{"until": "2020-01-01"}"#,
            400,
            "until is not in the future",
        ),
        (
            "PUT /v1/pause",
            &long_note,
            400,
            "note is longer than 500 characters",
        ),
        (
            "GET /v1/boards?all=1",
            "",
            400,
            "all is not a parameter of this route, which takes none",
        ),
        (
            "GET /v1/decisions?boards=BOARD",
            "",
            400,
            "boards is not a parameter of this route, which takes board,",
        ),
        (
            "GET /v1/decisions?limit=1&limit=2",
            "",
            400,
            "limit is given twice",
        ),
        (
            "GET /v1/decisions?board=nope&limit=0",
            "",
            400,
            "board is not a board id",
        ),
        (
            "GET /v1/decisions?board=BOARD&card=nope",
            "",
            400,
            "card is not a card id",
        ),
        (
            "GET /v1/decisions?card=card_00000000000000a1",
            "",
            400,
            "card needs its board",
        ),
        (
            "GET /v1/decisions?before=soon",
            "",
            400,
            "before is not a time",
        ),
        (
            "GET /v1/decisions?limit=201",
            "",
            400,
            "limit is not a whole number from 1 to 200",
        ),
        (
            "GET /v1/decisions?outcome=won",
            "",
            400,
            "outcome is not one of claimed, claimed-by-other, expired,",
        ),
        (
            "GET /v1/decisions?cursor=abc",
            "",
            400,
            "cursor is not a page's nextCursor",
        ),
        ("GET /v1/decisions/nope", "", 404, "not found"),
        ("POST /v1/boards", "", 405, "method not allowed"),
        ("POST /healthz", "", 404, "not found"),
        ("GET /v1/nothing-here", "", 404, "not found"),
    ] {
        let (got, answer) = send(
            &rig,
            Some(TOKEN),
            &line.replace("BOARD", "brd_00000000000000a1"),
            body,
        )
        .await;
        assert!(
            got == status && answer["error"].as_str().unwrap().starts_with(cause),
            "{line}: {got} {answer}"
        );
    }
    assert_eq!(rig.get("/v1/changes").await["changes"], json!([]));
}
