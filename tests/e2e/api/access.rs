//! Tokens, roles and the list of changes.

use placement::CardRef;
use serde_json::{Value, json};

use super::{each, send};
use crate::rig::{AwsFault, Rig, TOKEN};

async fn issue(rig: &Rig, name: &str, role: &str) -> String {
    let issued = rig
        .ok("POST", "/v1/tokens", json!({"name": name, "role": role}))
        .await;
    issued["secret"].as_str().unwrap().to_owned()
}

/// A request for each guarded operation of the OpenAPI document, about `card` where it can be.
async fn every_operation(rig: &Rig, card: &CardRef) -> Vec<String> {
    let document = rig.get("/openapi.json").await;
    let fill = |segment| match segment {
        "{boardId}" => card.board_id.as_str(),
        "{cardId}" => card.card_id.as_str(),
        other if other.starts_with('{') => "some",
        other => other,
    };
    let mut lines = Vec::new();
    for (path, operations) in document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| *path != "/healthz")
    {
        let path = path.split('/').map(fill).collect::<Vec<_>>().join("/");
        lines.extend(
            operations
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    assert!(lines.contains(&format!("DELETE /v1/boards/{}", card.board_id)));
    lines
}

#[tokio::test(start_paused = true)]
async fn without_a_valid_token_every_route_says_only_that() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let mut lines = every_operation(&rig, &rig.ready_card(&board).await).await;
    lines.push("PATCH /v1/boards".into());
    for line in lines {
        for token in [None, Some("wrong"), Some("")] {
            let answer = send(
                &rig,
                token,
                &format!("{line}?unknown=1"),
                &" ".repeat(5_000),
            )
            .await;
            assert_eq!(answer, (401, json!({"error": "unauthorized"})), "{line}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_only_token_changes_nothing_on_any_route() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    let (lines, token) = (
        every_operation(&rig, &card).await,
        issue(&rig, "viewer", "read-only").await,
    );
    rig.cloud.take_calls();
    rig.sim.take_requests();

    for line in lines {
        let (status, _) = send(&rig, Some(&token), &line, "").await;
        let allowed = line.starts_with("GET") && !line.contains("/v1/tokens");
        assert!(
            if allowed {
                [200, 404].contains(&status)
            } else {
                status == 403
            },
            "{line} got {status}"
        );
    }
    let calls: Vec<_> = rig
        .cloud
        .take_calls()
        .into_iter()
        .filter(|call| call.function == Some("api"))
        .collect();
    assert!(!calls.is_empty());
    assert!(!calls.iter().any(|call| call.changes_anything()));
    for kind in [sim::Kind::Hold, sim::Kind::Release, sim::Kind::SetWindow] {
        assert_eq!(rig.sim.requests(kind), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_root_manages_tokens_and_a_revoked_one_stops_at_once() {
    let rig = Rig::start().await;
    let token = issue(&rig, " On-Call ", "operator").await;
    assert!(
        !rig.cloud
            .take_calls()
            .iter()
            .any(|call| call.body.contains(&token)),
        "the secret was stored"
    );
    for line in [
        "GET /v1/tokens",
        "POST /v1/tokens",
        "DELETE /v1/tokens/on-call",
    ] {
        assert_eq!(
            send(&rig, Some(&token), line, r#"{"name": "more"}"#)
                .await
                .0,
            403,
            "{line}"
        );
    }
    for (name, status) in [("ON-CALL", 409), ("Root", 409), ("", 400), ("a/b", 400)] {
        assert_eq!(
            rig.call("POST", "/v1/tokens", json!({"name": name}))
                .await
                .0,
            status,
            "{name}"
        );
    }
    let unasked = rig
        .ok("POST", "/v1/tokens", json!({"name": "dashboard"}))
        .await;
    assert_eq!(unasked["token"]["role"], "read-only");
    assert_eq!(
        each(&rig.get("/v1/tokens").await["tokens"], "name"),
        ["dashboard", "on-call"]
    );

    assert_eq!(send(&rig, Some(&token), "PUT /v1/pause", "").await.0, 200);
    rig.ok("DELETE", "/v1/tokens/on-call", Value::Null).await;
    assert_eq!(send(&rig, Some(&token), "GET /v1/pause", "").await.0, 401);
}

#[tokio::test(start_paused = true)]
async fn each_change_is_listed_with_who_made_it_and_a_refused_one_is_not() {
    let rig = Rig::start().await;
    let token = issue(&rig, "on-call", "operator").await;
    send(
        &rig,
        Some(&token),
        "PUT /v1/agents/agt_ada/drain",
        r#"{"note": "disk full"}"#,
    )
    .await;
    send(&rig, Some(&token), "PUT /v1/boards/nope", "").await;

    let newest = rig.get("/v1/changes?limit=1").await;
    let mut change = newest["changes"][0].clone();
    change.as_object_mut().unwrap().remove("at");
    let path = "/v1/agents/agt_ada/drain";
    let body = r#"{"note": "disk full"}"#;
    assert_eq!(
        change,
        json!({"by": "on-call", "method": "PUT", "path": path, "body": body, "status": 200})
    );
    let rest = rig
        .get(&format!(
            "/v1/changes?cursor={}",
            newest["nextCursor"].as_str().unwrap()
        ))
        .await;
    assert_eq!(
        (each(&rest["changes"], "by"), &rest["nextCursor"]),
        (vec!["root"], &Value::Null)
    );
    assert_eq!(
        rig.get("/v1/drains").await["drains"][0]["drained"]["note"],
        "disk full"
    );
}

#[tokio::test(start_paused = true)]
async fn a_change_that_cannot_be_listed_is_not_made() {
    let rig = Rig::start().await;
    rig.cloud.set_faults(|call| {
        call.body
            .contains(r#""changes""#)
            .then_some(AwsFault::DropRequest)
    });
    assert_eq!(send(&rig, Some(TOKEN), "PUT /v1/pause", "").await.0, 503);
    assert_eq!(rig.get("/v1/pause").await, json!({"paused": null}));
}
