//! What becomes of a task, for each way in which a pipeline can answer.

use effects::Clock;
use futures::future::join_all;
use serde_json::json;

use super::{Market, bind, round_trip, text};
use crate::processes::eventually;

#[tokio::test]
async fn a_task_is_funded_pushed_with_a_signature_completed_and_logged() {
    let market = Market::open().await;
    let funded = market.submit("complete", &market.pay(3)).await.json["task"].take();
    assert_eq!(
        (
            &funded["status"],
            round_trip(&funded),
            funded.get("completedAt")
        ),
        (&json!("running"), ">".into(), None)
    );
    let id = text(&funded["id"]);
    let task = market.ended(&id).await;
    assert_eq!(
        (&task["status"], &task["agentId"]),
        (&json!("completed"), &json!(market.pipeline))
    );
    assert_eq!(
        (round_trip(&task), &task["logs"][0]["duration"]),
        ("> <200".into(), &json!(0))
    );
    assert!(
        market
            .owner
            .get(&format!("/v1/tasks/{id}"))
            .await
            .text
            .contains("0.10000000000000000001")
    );

    let [push] = &market.script.pushes_of(&id)[..] else {
        panic!("not one push")
    };
    let is_signed = |body| {
        sim::paid::is_signed(
            &market.signing_secret,
            &push.headers,
            body,
            Clock::System.now(),
        )
    };
    assert!(is_signed(&push.body) && !is_signed("{}"));
    assert_eq!(push.headers["idempotency-key"], id);
    assert_eq!(
        market.payer.get(&market.pipeline_path()).await.json["pipeline"]["taskCount"],
        1
    );
    assert_eq!(market.balance().await, "2");
}

#[tokio::test]
async fn the_first_callback_wins_and_later_ones_are_only_logged() {
    let market = Market::open().await;
    let id = market.fund("accept", &market.pay(1)).await;
    assert_eq!(
        market.when(&id, |task| round_trip(task) == "> <202").await["status"],
        "running"
    );
    let push = &market.script.pushes_of(&id)[0];
    let failures =
        join_all((0..4).map(|_| push.call_back(json!({"status": "FAILED", "result": "no disk"}))))
            .await;
    assert!(failures.iter().all(|reply| reply.status == 200));
    assert_eq!(
        push.call_back(json!({"status": "completed"})).await.json["status"],
        "failed"
    );
    let task = market.ended(&id).await;
    assert_eq!(
        (round_trip(&task), &task["result"]),
        ("> <202 <500 <500 <500 <500 <200".into(), &json!("no disk"))
    );
    assert_eq!(market.balance().await, "1");
}

#[tokio::test]
async fn a_callback_that_comes_before_its_202_ends_the_task_once_with_that_result() {
    let market = Market::open().await;
    let id = market.fund("call back first", &market.pay(1)).await;
    let task = market
        .when(&id, |task| round_trip(task) == "> <200 <202")
        .await;
    assert_eq!(
        (&task["status"], &task["result"]),
        (&json!("completed"), &json!("early"))
    );
    assert_eq!(
        market.payer.get(&market.pipeline_path()).await.json["pipeline"]["taskCount"],
        1
    );
}

#[tokio::test]
async fn a_rate_limited_task_is_pending_until_retry_after_and_then_sent_under_the_same_id() {
    let market = Market::open().await;
    let id = market.fund("busy", &market.pay(1)).await;
    market.when(&id, |task| task["status"] == "pending").await;
    assert_eq!(round_trip(&market.ended(&id).await), "> <429 > <200");
    let pushes = market.script.pushes_of(&id);
    assert_eq!(pushes[0].body, pushes[1].body);
    assert!((pushes[1].at - pushes[0].at).as_secs() >= 2);
}

#[tokio::test]
async fn a_slow_huge_malformed_or_redirecting_answer_fails_that_task_alone() {
    let market = Market::open_with(&[("SUPERDISPATCH_TASKS_ANSWER_SECONDS", "3")]).await;
    let payment = market.pay(5);
    let bad = [
        ("slow", "within 3 s"),
        ("huge", "larger than"),
        ("malformed", "not JSON"),
        ("redirect", "redirected"),
    ];
    let (failed, good) = tokio::join!(
        join_all(bad.map(|(title, _)| market.run(title, &payment))),
        market.run("complete", &payment)
    );
    for (task, (_, cause)) in failed.iter().zip(bad) {
        assert_eq!(
            (&task["status"], round_trip(task)),
            (&json!("failed"), "> <500".into())
        );
        assert!(
            text(&task["logs"][1]["payload"]["error"]).contains(cause),
            "{task}"
        );
    }
    assert_eq!(
        (
            &good["status"],
            market.script.count(),
            market.balance().await
        ),
        (&json!("completed"), 5, "4".into())
    );
}

#[tokio::test]
async fn a_refund_follows_the_policy_that_was_in_force_at_dispatch() {
    let mut market = Market::open().await;
    market.switch_to(json!({"refundPolicy": "none"})).await;
    let payment = market.pay(2);
    assert_eq!(market.run("fail", &payment).await["refunded"], false);

    market
        .owner
        .patch(&market.pipeline_path(), &json!({"refundPolicy": "full"}))
        .await;
    let id = market.fund("accept", &payment).await;
    market
        .owner
        .patch(&market.pipeline_path(), &json!({"refundPolicy": "none"}))
        .await;
    eventually(async || market.script.pushes_of(&id).pop())
        .await
        .call_back(json!({"status": "failed"}))
        .await;
    assert_eq!(
        (&market.ended(&id).await["refunded"], market.balance().await),
        (&json!(true), "1".into())
    );
}

#[tokio::test]
async fn a_task_that_never_reached_its_pipeline_is_refunded_whatever_the_policy_and_a_sync_follows()
{
    let mut market = Market::open().await;
    let (_, closed) = bind().await;
    market
        .switch_to(json!({"endpoint": closed, "refundPolicy": "none", "deadlineSeconds": 3}))
        .await;
    let task = market.run("complete", &market.pay(1)).await;
    assert!(
        round_trip(&task).ends_with("<503") && task["refunded"] == true,
        "{task}"
    );
    let path = market.pipeline_path();
    eventually(async || {
        market.payer.get(&path).await.json["pipeline"]["syncError"]
            .as_str()
            .map(drop)
    })
    .await;
    assert_eq!(
        market
            .owner
            .post(&format!("{path}/sync"), &json!({}))
            .await
            .status,
        503
    );

    market
        .owner
        .patch(&path, &json!({"endpoint": market.script.url}))
        .await;
    let synced = market
        .owner
        .post(&format!("{path}/sync"), &json!({}))
        .await
        .json;
    assert!(synced["pipeline"]["syncError"].is_null());
    assert!(synced["pipeline"]["syncedAt"].is_string());
}

#[tokio::test]
async fn a_proxy_that_answers_or_hangs_up_for_a_dead_pipeline_means_retries_and_then_a_refund() {
    let mut market = Market::open().await;
    let (listener, hangs_up) = bind().await;
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let mut ids = Vec::new();
    for (endpoint, titles) in [
        (market.script.url.clone(), &["502", "504", "521"][..]),
        (hangs_up, &["any"]),
    ] {
        market
            .switch_to(json!({"endpoint": endpoint, "refundPolicy": "none", "deadlineSeconds": 6}))
            .await;
        for title in titles {
            ids.push(market.fund(title, &market.pay(1)).await);
        }
    }
    for id in ids {
        let task = market.ended(&id).await;
        assert!(
            round_trip(&task).starts_with("> <503 > <503") && task["refunded"] == true,
            "{task}"
        );
    }
}

#[tokio::test]
async fn a_task_whose_callback_never_comes_fails_at_its_deadline() {
    let mut market = Market::open().await;
    market.switch_to(json!({"deadlineSeconds": 3})).await;
    let task = market.run("accept and forget", &market.pay(1)).await;
    assert_eq!(
        task["logs"].as_array().unwrap().last().unwrap()["payload"]["error"],
        "the task passed its deadline"
    );
    assert_eq!(market.balance().await, "1");
}
