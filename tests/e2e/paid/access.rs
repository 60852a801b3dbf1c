//! Who may see and do what, and that no secret shows.

use serde_json::json;

use super::{Market, PAYER, STRANGER, round_trip, text};
use crate::processes::eventually;
use crate::rig::TOKEN;

#[tokio::test]
async fn no_account_can_read_or_end_anothers_task() {
    let market = Market::open().await;
    let (stranger, payment) = (market.operator.open_account(STRANGER).await, market.pay(2));
    let (id, other) = (
        market.fund("accept", &payment).await,
        market.fund("accept", &payment).await,
    );
    for path in [
        format!("/v1/tasks/{id}"),
        format!("/v1/routing-logs?taskId={id}"),
    ] {
        assert_eq!(stranger.get(&path).await.status, 404);
        for party in [&market.payer, &market.owner, &market.operator] {
            assert_eq!(party.get(&path).await.status, 200);
        }
    }
    for (list, field) in [
        ("tasks", "tasks"),
        ("routing-logs", "logs"),
        ("balances", "balances"),
        ("ledger", "entries"),
    ] {
        for path in [
            format!("/v1/{list}"),
            format!("/v1/{list}?pipelineId={}", market.pipeline),
        ] {
            assert_eq!(stranger.get(&path).await.json[field], json!([]), "{path}");
            for party in [&market.payer, &market.owner, &market.operator] {
                assert!(party.get(&path).await.json[field][0].is_object(), "{path}");
            }
        }
    }
    let other_push = eventually(async || market.script.pushes_of(&other).pop()).await;
    let other_task = stranger.with_token(&text(&other_push.json["callbackToken"]));
    for caller in [
        &stranger,
        &market.payer,
        &market.owner,
        &market.operator,
        &other_task,
    ] {
        assert_eq!(
            caller
                .post(
                    &format!("/v1/tasks/{id}/result"),
                    &json!({"status": "failed"})
                )
                .await
                .status,
            401
        );
    }
    assert_eq!(other_task.get("/v1/tasks").await.status, 401);
}

#[tokio::test]
async fn only_the_operator_makes_accounts_and_only_the_owner_changes_a_pipeline() {
    let market = Market::open().await;
    let (path, payer) = (market.pipeline_path(), &market.payer);
    let refusals = [
        payer
            .post(
                "/v1/accounts",
                &json!({"name": "Me", "walletAddress": STRANGER}),
            )
            .await,
        payer.get("/v1/accounts").await,
        payer.patch(&path, &json!({"isActive": false})).await,
        payer.post(&format!("{path}/sync"), &json!({})).await,
        payer.get(&format!("{path}/insights")).await,
        market
            .operator
            .post("/v1/tasks", &market.dispatch("complete", &market.pay(1)))
            .await,
    ];
    assert!(
        refusals.iter().all(|reply| reply.status == 403),
        "{refusals:?}"
    );
    assert_eq!(payer.get("/v1/boards").await.status, 401);
}

#[tokio::test]
async fn a_wallet_has_one_account_and_a_new_token_revokes_the_old() {
    let market = Market::open().await;
    let again = market
        .operator
        .post(
            "/v1/accounts",
            &json!({"name": "Twin", "walletAddress": PAYER.to_uppercase()}),
        )
        .await;
    assert_eq!(again.status, 409);
    let accounts = market.operator.get("/v1/accounts").await.json;
    let payer = accounts["accounts"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["walletAddress"] == PAYER)
        .unwrap();
    let issued = market
        .operator
        .post(
            &format!("/v1/accounts/{}/token", text(&payer["id"])),
            &json!({}),
        )
        .await;
    assert_eq!(
        (issued.status, market.payer.get("/v1/tasks").await.status),
        (201, 401)
    );
    assert_eq!(
        market
            .payer
            .with_token(&text(&issued.json["token"]))
            .get("/v1/tasks")
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn nothing_that_can_be_read_holds_a_token_or_a_secret_even_if_the_pipeline_echoes_them() {
    let market = Market::open().await;
    let payment = market.pay(2);
    let echoed = text(&market.run("echo", &payment).await["id"]);
    let accepted = market.fund("echo and accept", &payment).await;
    market
        .when(&accepted, |task| round_trip(task) == "> <202")
        .await;
    let pushes = [echoed, accepted].map(|id| market.script.pushes_of(&id).remove(0));
    pushes[1]
        .call_back(
            json!({"status": "completed", "result": [market.signing_secret, market.owner.token]}),
        )
        .await;
    let mut secrets = vec![market.signing_secret.clone(), market.owner.token.clone()];
    secrets.extend(pushes.iter().map(|push| text(&push.json["callbackToken"])));
    for path in [
        "/v1/tasks",
        "/v1/routing-logs?format=jsonl",
        "/v1/pipelines",
        "/v1/accounts",
    ] {
        let shown = market.operator.get(path).await;
        assert!(
            shown.status == 200 && !secrets.iter().any(|secret| shown.text.contains(secret)),
            "{shown:?}"
        );
    }
}

#[tokio::test]
async fn the_console_shows_a_round_trip_as_text_once_the_operator_has_signed_in() {
    let market = Market::open().await;
    let task = market
        .run("<script>alert(1)</script>", &market.pay(1))
        .await;
    let path = format!("/console/tasks/{}", text(&task["id"]));
    assert!(!market.payer.get(&path).await.text.contains("Round trip"));

    let form = [("content-type", "application/x-www-form-urlencoded")];
    let signed_in = market
        .operator
        .send(
            "POST",
            "/console/sign-in",
            &form,
            format!("token={TOKEN}&next=/console"),
        )
        .await;
    let cookie = [(
        "cookie",
        signed_in.headers["set-cookie"]
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap(),
    )];
    let page = async |path| {
        market
            .operator
            .send("GET", path, &cookie, String::new())
            .await
            .text
    };
    assert!(page("/console/tasks").await.contains(&path));
    let shown = page(&path).await;
    for part in [
        "Round trip",
        "Sent to the pipeline",
        "Completed",
        "&lt;script&gt;alert(1)",
    ] {
        assert!(shown.contains(part), "no {part} in {shown}");
    }
    assert!(!shown.contains("<script>alert"));
}
