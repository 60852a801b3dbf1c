//! A payment is credited once, to its sender, and spent at most once.

use std::sync::Arc;
use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use effects::{Clock, Http};
use embedded::Embedded;
use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};
use sim::paid::SimChain;

use super::{
    CHAIN_ID, FND, IFND, Market, ONE_FND, OWNER, PAYER, Reply, STRANGER, listen, merged, text,
    transfer,
};
use crate::rig::{AwsCall, AwsFault, Cloud};

fn cause(reply: &Reply) -> (u16, &str) {
    (
        reply.status,
        reply.json["cause"].as_str().unwrap_or_default(),
    )
}

async fn submit_with_key(market: &Market, key: &str, dispatch: &Value) -> Reply {
    market
        .payer
        .send(
            "POST",
            "/v1/tasks",
            &[("Idempotency-Key", key)],
            dispatch.to_string(),
        )
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn sixty_four_concurrent_submissions_against_a_balance_that_covers_ten_fund_exactly_ten() {
    let market = Market::open().await;
    let payment = market.pay(10);
    let replies = join_all((0..64).map(|_| market.submit("complete", &payment))).await;
    assert_eq!(
        replies.iter().map(cause).counts(),
        [((202, ""), 10), ((402, "balance-too-low"), 54)].into()
    );
    let ledger = market.payer.get("/v1/ledger").await.json;
    let kinds = ledger["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["kind"].as_str().unwrap())
        .counts();
    assert_eq!(
        (kinds, market.balance().await),
        ([("credit", 1), ("debit", 10)].into(), "0".into())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_same_idempotency_key_gives_the_same_task_and_is_per_account() {
    let market = Market::open().await;
    let payment = market.pay(1);
    let dispatch = market.dispatch("complete", &payment);
    let mut replies = join_all((0..16).map(|_| submit_with_key(&market, "k", &dispatch))).await;
    market
        .owner
        .patch(&market.pipeline_path(), &json!({"pricePerTask": 9}))
        .await;
    let respelt = merged(
        dispatch.clone(),
        json!({"amountFnd": "1.00", "transactionHash": payment.to_uppercase()}),
    );
    replies.push(submit_with_key(&market, "k", &respelt).await);
    assert!(
        replies.iter().all(|reply| reply.status == 202),
        "{replies:?}"
    );
    assert_eq!(
        replies
            .iter()
            .map(|reply| text(&reply.json["task"]["id"]))
            .unique()
            .count(),
        1
    );

    assert_eq!(
        submit_with_key(
            &market,
            "k",
            &merged(dispatch.clone(), json!({"title": "other"}))
        )
        .await
        .status,
        409
    );
    let others = market
        .owner
        .send(
            "POST",
            "/v1/tasks",
            &[("Idempotency-Key", "k")],
            dispatch.to_string(),
        )
        .await;
    assert_eq!(others.json["field"], "amountFnd");
}

#[tokio::test]
async fn a_payment_is_one_payment_however_its_hash_is_written_and_whichever_pipeline_it_is_cited_for()
 {
    let mut market = Market::open().await;
    let payment = market.pay(1);
    market.fund("complete", &payment).await;
    for spelling in [
        payment.to_uppercase(),
        payment[2..].to_owned(),
        format!(" {payment}\r\n"),
    ] {
        assert_eq!(
            cause(&market.submit("complete", &spelling).await),
            (402, "balance-too-low")
        );
    }
    market
        .switch_to(json!({"paymentAddress": OWNER.to_uppercase()}))
        .await;
    assert_eq!(
        cause(&market.submit("complete", &payment).await),
        (402, "credited-elsewhere")
    );
}

#[tokio::test]
async fn each_payer_in_a_relayed_transaction_is_credited_with_their_own_transfers_in_both_tokens() {
    let market = Market::open().await;
    let payment = market.chain.mine(vec![
        transfer(FND, PAYER, OWNER, ONE_FND + 1),
        transfer(FND, STRANGER, OWNER, 50 * ONE_FND),
        transfer(IFND, PAYER, OWNER, 2_500_000),
        transfer(FND, PAYER, STRANGER, 7 * ONE_FND),
        transfer(STRANGER, PAYER, OWNER, 9 * ONE_FND),
        transfer(FND, PAYER, OWNER, 900_000_000_000_000 * ONE_FND),
    ]);
    market.fund("complete", &payment).await;
    assert_eq!(market.balance().await, "900000000000002.500000000000000001");
    let stranger = market.operator.open_account(STRANGER).await;
    stranger
        .post("/v1/tasks", &market.dispatch("complete", &payment))
        .await;
    assert_eq!(
        stranger.get("/v1/balances").await.json["balances"][0]["balanceFnd"],
        49
    );
}

#[tokio::test]
async fn payments_that_are_too_small_alone_are_credited_and_add_up() {
    let market = Market::open().await;
    let pay = |units| market.chain.mine(vec![transfer(IFND, PAYER, OWNER, units)]);
    for tenths in [1, 2] {
        let refused = market.submit("complete", &pay(tenths * 100_000)).await;
        assert_eq!(
            (cause(&refused), &refused.json["payment"]["to"]),
            ((402, "balance-too-low"), &json!(OWNER))
        );
    }
    assert_eq!(market.balance().await, "0.3");
    market.fund("complete", &pay(700_000)).await;
    assert_eq!(market.balance().await, "0");
}

#[tokio::test]
async fn a_transfer_that_is_not_this_payers_payment_gets_402_with_the_cause() {
    let market = Market::open().await;
    for (transfer, expected) in [
        (transfer(STRANGER, PAYER, OWNER, ONE_FND), "wrong-token"),
        (transfer(FND, PAYER, OWNER, 0), "wrong-token"),
        (transfer(FND, PAYER, STRANGER, ONE_FND), "wrong-recipient"),
        (transfer(FND, STRANGER, OWNER, ONE_FND), "wrong-sender"),
        (transfer(FND, PAYER, OWNER, u128::MAX), "too-large"),
    ] {
        assert_eq!(
            cause(
                &market
                    .submit("complete", &market.chain.mine(vec![transfer]))
                    .await
            ),
            (402, expected)
        );
    }
    assert_eq!(
        cause(&market.submit("complete", &"7".repeat(64)).await),
        (402, "unknown-transaction")
    );
    let to_self = market
        .chain
        .mine(vec![transfer(FND, OWNER, OWNER, ONE_FND)]);
    assert_eq!(
        cause(
            &market
                .owner
                .post("/v1/tasks", &market.dispatch("complete", &to_self))
                .await
        ),
        (402, "self-payment")
    );
    assert_eq!(
        market.operator.get("/v1/ledger").await.json["entries"],
        json!([])
    );
}

#[tokio::test]
async fn a_transfer_from_before_the_pipeline_was_registered_does_not_count() {
    let chain = SimChain::new(
        CHAIN_ID,
        Clock::starting_at(Clock::System.now() - Duration::from_hours(1)),
    );
    let market =
        Market::open_with(&[("SUPERDISPATCH_TASKS_RPC_URL", &listen(chain.router()).await)]).await;
    let payment = chain.mine(vec![transfer(FND, PAYER, OWNER, ONE_FND)]);
    assert_eq!(
        cause(&market.submit("complete", &payment).await),
        (402, "too-early")
    );
}

#[tokio::test]
async fn a_token_that_is_accepted_later_is_credited_then_and_the_first_is_not_credited_again() {
    let cloud: Http = Arc::new(Embedded::in_memory());
    let mut market = Market::open_over(
        cloud.clone(),
        &[("SUPERDISPATCH_TASKS_TOKENS", &format!("{FND}:18"))],
    )
    .await;
    let payment = market.chain.mine(vec![
        transfer(FND, PAYER, OWNER, ONE_FND),
        transfer(IFND, PAYER, OWNER, 5_000_000),
    ]);
    market.run("complete", &payment).await;
    market.payer.url = Market::serve(cloud, &listen(market.chain.router()).await, &[])
        .await
        .url;
    market.run("complete", &payment).await;
    assert_eq!(market.balance().await, "4");
}

#[tokio::test]
async fn a_node_that_fails_gets_503_and_one_that_lags_gets_402_without_terms() {
    let chain = SimChain::new(CHAIN_ID, Clock::System);
    let mine = || chain.mine(vec![transfer(FND, PAYER, OWNER, ONE_FND)]);
    let fault = Arc::new(std::sync::Mutex::new(""));
    let (node, shared) = (chain.clone(), fault.clone());
    let answer = async move |Json(call): Json<Value>| {
        let (mut answer, fault) = (node.answer(&call), *shared.lock().unwrap());
        match (fault, call["method"].as_str().unwrap()) {
            ("silent", _) => std::future::pending().await,
            ("error", "eth_getTransactionReceipt") => {
                answer = json!({"error": {"code": -32005, "message": "key"}})
            }
            ("empty", "eth_getTransactionReceipt") => answer = json!({}),
            ("behind", "eth_getBlockByNumber") => answer["result"] = Value::Null,
            ("reorganised", "eth_getBlockByNumber") => {
                answer["result"]["hash"] = json!("1".repeat(64))
            }
            _ => {}
        }
        Json(answer)
    };
    let node_url = listen(Router::new().route("/", post(answer))).await;
    let market = Market::open_with(&[("SUPERDISPATCH_TASKS_RPC_URL", &node_url)]).await;
    let (credited, payment) = (mine(), mine());
    market.run("fail", &credited).await;
    let pending = chain.broadcast(vec![transfer(FND, PAYER, OWNER, ONE_FND)]);
    for (name, hash) in [
        ("", &pending),
        ("behind", &payment),
        ("reorganised", &payment),
    ] {
        *fault.lock().unwrap() = name;
        let refused = market.submit("complete", hash).await;
        assert_eq!(cause(&refused), (402, "unconfirmed"), "{name}");
        assert!(refused.text.contains("do not pay again") && refused.json.get("payment").is_none());
    }
    for name in ["error", "empty", "silent"] {
        *fault.lock().unwrap() = name;
        let refused = market.submit("complete", &payment).await;
        assert!(
            refused.status == 503 && refused.text.contains("do not pay again"),
            "{name}: {refused:?}"
        );
    }
    market.fund("complete", &credited).await;
}

#[tokio::test]
async fn a_funding_that_meets_a_conflict_or_loses_its_reply_is_made_once() {
    let cloud = Cloud::new();
    let market = Market::open_over(Arc::new(cloud.clone()), &[]).await;
    let is_funding =
        |call: &AwsCall| call.operation == "TransactWriteItems" && call.body.contains("debit_");
    for fault in [AwsFault::DropReply, AwsFault::Conflict, AwsFault::Throttle] {
        cloud.fail_next(is_funding, fault);
        market.run("complete", &market.pay(2)).await;
    }
    assert_eq!(
        (market.balance().await, market.script.count()),
        ("3".into(), 3)
    );
}
