//! Paying by x402 over HTTP: terms, tokens, repeats and replays.

use std::sync::Arc;

use effects::{Chance, Clock};
use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};
use sim::paid::{Conduct, SimWallet, decode_header, encode_header};

use super::{
    Caller, FND, Market, ONE_FND, OWNER, PAYER, Reply, STRANGER, merged, round_trip, text,
};
use crate::rig::{AwsCall, Cloud};

const KEY: &str = "4b1c0b1e-secret-of-the-payer";
/// It has no account.
const WALLET: SimWallet = SimWallet("0xddddddddddddddddddddddddddddddddddddddd4");

impl Reply {
    fn x402_header(&self, name: &str) -> Option<Value> {
        decode_header(self.headers.get(name)?.as_bytes())
    }

    /// Its status, and whether it asks for a payment.
    fn asking(&self) -> (u16, bool) {
        (self.status, self.headers.contains_key("payment-required"))
    }

    fn task_path(&self) -> String {
        format!("/v1/tasks/{}", text(&self.json["task"]["id"]))
    }
}

impl Market {
    /// A market with a facilitator and a published pipeline.
    async fn published(cloud: &Cloud) -> Self {
        let mut market = Self::open_with_facilitator(Arc::new(cloud.clone())).await;
        market.switch_to(json!({"isPublished": true})).await;
        market
    }

    fn anyone(&self) -> Caller {
        self.operator.with_token("")
    }

    /// Whoever holds the token in `paid`.
    fn holder(&self, paid: &Reply) -> Caller {
        self.operator.with_token(&text(&paid.json["token"]))
    }

    pub fn order(&self, title: &str) -> Value {
        json!({"pipelineId": self.pipeline, "role": "auditor", "title": title})
    }

    /// A payment on the terms that `order` gets.
    async fn sign(&self, wallet: SimWallet, order: &Value) -> Value {
        let asked = self.anyone().post("/v1/tasks", order).await;
        let terms = asked.x402_header("payment-required").unwrap();
        wallet
            .pay(&terms, Clock::System.now(), &Chance::from_os())
            .unwrap()
    }

    pub async fn pay_with(&self, order: &Value, payment: &Value, key: Option<&str>) -> Reply {
        let payment = encode_header(payment);
        let mut headers = vec![("PAYMENT-SIGNATURE", payment.as_str())];
        headers.extend(key.map(|key| ("Idempotency-Key", key)));
        self.anyone()
            .send("POST", "/v1/tasks", &headers, order.to_string())
            .await
    }

    async fn buy(&self, wallet: SimWallet, title: &str) -> Reply {
        let order = self.order(title);
        self.pay_with(&order, &self.sign(wallet, &order).await, None)
            .await
    }

    async fn read_once_ended(&self, paid: &Reply) -> Value {
        let read = async || self.holder(paid).get(&paid.task_path()).await.json["task"].take();
        crate::processes::eventually(async || {
            Some(read().await).filter(|task| task["completedAt"].is_string())
        })
        .await
    }
}

#[tokio::test]
async fn a_wallet_without_an_account_pays_and_its_token_opens_that_task_alone() {
    let market = Market::published(&Cloud::new()).await;
    let asked = market
        .anyone()
        .post("/v1/tasks", &market.order("complete"))
        .await;
    assert_eq!(
        asked.x402_header("payment-required").unwrap()["accepts"],
        json!([{"scheme": "exact", "network": "eip155:31337", "amount": ONE_FND.to_string(), "asset": FND,
            "payTo": OWNER, "maxTimeoutSeconds": 120, "extra": {"name": "Test FND", "version": "1"}}])
    );
    let (paid, other) = tokio::join!(
        market.buy(WALLET, "complete"),
        market.buy(WALLET, "complete")
    );
    let first = &paid.json["task"];
    assert_eq!(
        (paid.status, &first["status"], &first["payment"]),
        (202, &json!("pending"), &json!("confirming"))
    );
    let task = market.read_once_ended(&paid).await;
    assert_eq!(
        (round_trip(&task), &task["result"]),
        ("> <200".into(), &json!({"score": 0.1}))
    );
    assert_eq!(
        paid.x402_header("payment-response").unwrap()["transaction"],
        task["transactionHash"]
    );

    let holder = market.holder(&paid);
    assert_eq!(holder.get(&other.task_path()).await.status, 404);
    for path in [
        "/v1/tasks",
        "/v1/balances",
        "/v1/ledger",
        "/v1/routing-logs",
        "/v1/pipelines",
    ] {
        assert_eq!(holder.get(path).await.status, 401, "{path}");
    }
    let ending = holder
        .post(
            &(paid.task_path() + "/result"),
            &json!({"status": "failed"}),
        )
        .await;
    let guess = holder.with_token(&format!("{}{}", &holder.token[..40], "0".repeat(54)));
    for refused in [
        ending,
        guess.get(&paid.task_path()).await,
        market.anyone().get(&paid.task_path()).await,
    ] {
        assert_eq!(refused.status, 401);
    }
}

#[tokio::test]
async fn only_a_published_pipeline_shows_terms_or_takes_a_payment_without_a_token() {
    let market = Market::published(&Cloud::new()).await;
    let order = market.order("complete");
    let payment = market.sign(WALLET, &order).await;
    market
        .owner
        .patch(&market.pipeline_path(), &json!({"isPublished": false}))
        .await;
    let unknown = merged(
        order.clone(),
        json!({"pipelineId": format!("pip_{}", "0".repeat(24))}),
    );
    for refused in [
        market.anyone().post("/v1/tasks", &order).await,
        market.anyone().post("/v1/tasks", &unknown).await,
        market.pay_with(&order, &payment, None).await,
        market
            .anyone()
            .post("/v1/tasks", &market.dispatch("complete", &market.pay(1)))
            .await,
    ] {
        assert_eq!(refused.asking(), (401, false));
    }

    let terms = market
        .payer
        .post("/v1/tasks", &order)
        .await
        .x402_header("payment-required")
        .unwrap();
    for (wallet, status) in [(WALLET, 400), (SimWallet(PAYER), 202)] {
        let payment = encode_header(
            &wallet
                .pay(&terms, Clock::System.now(), &Chance::from_os())
                .unwrap(),
        );
        let paid = market
            .payer
            .send(
                "POST",
                "/v1/tasks",
                &[("PAYMENT-SIGNATURE", &payment)],
                order.to_string(),
            )
            .await;
        assert_eq!(paid.status, status, "{paid:?}");
    }
}

#[tokio::test]
async fn a_payment_that_does_not_verify_writes_nothing() {
    let cloud = Cloud::new();
    let market = Market::published(&cloud).await;
    let order = market.order("complete");
    let good = market.sign(WALLET, &order).await;
    let on_terms = |changes| {
        let terms = json!({"accepts": [merged(good["accepted"].clone(), changes)]});
        WALLET
            .pay(&terms, Clock::System.now(), &Chance::from_os())
            .unwrap()
    };
    let mut forged = good.clone();
    forged["payload"]["authorization"]["from"] = PAYER.into();
    market.chain.empty_wallet(STRANGER);
    let spent = market.sign(WALLET, &order).await;
    market.facilitator.settle(&spent).unwrap();

    cloud.take_calls();
    for (payment, code) in [
        (forged, "signature"),
        (
            market.sign(SimWallet(STRANGER), &order).await,
            "insufficient_funds",
        ),
        (on_terms(json!({"amount": "1"})), "value"),
        (on_terms(json!({"payTo": STRANGER})), "recipient_mismatch"),
        (on_terms(json!({"asset": STRANGER})), "requirements"),
        (on_terms(json!({"network": "eip155:1"})), "network"),
        (on_terms(json!({"scheme": "upto"})), "scheme"),
        (on_terms(json!({"maxTimeoutSeconds": 2})), "valid_before"),
        (
            on_terms(json!({"maxTimeoutSeconds": 86400})),
            "valid_before",
        ),
    ] {
        let refused = market.pay_with(&order, &payment, Some(KEY)).await;
        assert!(
            refused.asking() == (402, true) && text(&refused.json["error"]).ends_with(code),
            "{code}: {refused:?}"
        );
    }
    for (payment, key, status) in [
        (spent, KEY, 409),
        (market.sign(SimWallet(OWNER), &order).await, KEY, 400),
        (merged(good.clone(), json!({"x402Version": 1})), KEY, 400),
        (merged(good.clone(), json!({"payload": {}})), KEY, 400),
        (good.clone(), "1", 400),
    ] {
        assert_eq!(
            market.pay_with(&order, &payment, Some(key)).await.asking(),
            (status, false)
        );
    }
    let writes = |call: &&AwsCall| {
        call.function == Some("task-api") && (call.writes_table() || call.sends_messages())
    };
    assert_eq!(cloud.take_calls().iter().filter(writes).count(), 0);
}

#[tokio::test]
async fn a_repeat_names_the_same_task_and_only_its_key_or_its_wallet_opens_it() {
    let market = Market::published(&Cloud::new()).await;
    let order = market.order("complete");
    let payment = market.sign(WALLET, &order).await;
    let twins = join_all((0..8).map(|_| market.pay_with(&order, &payment, Some(KEY)))).await;
    assert!(
        twins
            .iter()
            .map(|twin| text(&twin.json["token"]))
            .all_equal()
    );
    let paid = &twins[0];
    let id = &paid.json["task"]["id"];

    // A stock client that lost the answer signs anew.
    let signed_anew = market.sign(WALLET, &order).await;
    market
        .owner
        .patch(&market.pipeline_path(), &json!({"pricePerTask": 9}))
        .await;
    assert_eq!(
        market.pay_with(&order, &signed_anew, Some(KEY)).await.json["token"],
        paid.json["token"]
    );
    market.read_once_ended(paid).await;
    for key in [None, Some("the key of a stranger")] {
        assert_eq!(
            market.pay_with(&order, &payment, key).await.json,
            json!({"task": {"id": id}})
        );
    }
    for key in [None, Some(KEY)] {
        assert_eq!(
            market
                .pay_with(&market.order("other"), &payment, key)
                .await
                .asking(),
            (409, false)
        );
    }
    assert_eq!(
        (market.chain.settlements().len(), market.script.count()),
        (1, 1)
    );

    let recover = async |signer: SimWallet,
                         claimed: SimWallet,
                         url: &str,
                         age: i64,
                         task: &Value| {
        let at = Clock::System.now().as_seconds() - age;
        let signature = signer.sign(&format!("Show my tasks at {url} as of {at}"));
        let proof = json!({"walletAddress": claimed.0, "signedAt": at, "signature": signature, "taskId": task});
        market.anyone().post("/v1/tasks/tokens", &proof).await.json
    };
    let url = &market.operator.url;
    let stranger = SimWallet(STRANGER);
    for task in [id, &Value::Null] {
        let tokens = json!([{"taskId": id, "token": paid.json["token"]}]);
        assert_eq!(
            recover(WALLET, WALLET, url, 0, task).await["tokens"],
            tokens
        );
        assert_eq!(
            recover(stranger, stranger, url, 0, task).await["tokens"],
            json!([])
        );
    }
    assert_eq!(
        recover(stranger, WALLET, url, 0, id).await["field"],
        "signature"
    );
    assert_eq!(
        recover(WALLET, WALLET, "https://other.example", 0, id).await["field"],
        "signature"
    );
    assert_eq!(
        recover(WALLET, WALLET, url, 400, id).await["field"],
        "signedAt"
    );
}

#[tokio::test]
async fn a_settlement_counts_once_whether_its_hash_is_cited_after_or_before_its_funding() {
    let market = Market::published(&Cloud::new()).await;
    let after = market.buy(SimWallet(PAYER), "complete").await;
    let hash = text(&market.read_once_ended(&after).await["transactionHash"]);
    assert_eq!(
        market.submit("complete", &hash).await.json["cause"],
        "balance-too-low"
    );

    let before = market.buy(SimWallet(PAYER), "complete").await;
    let cited = market
        .submit("complete", &text(&before.json["task"]["transactionHash"]))
        .await;
    let task = market.read_once_ended(&before).await;
    // On a slow machine the queue may be first after all.
    assert_eq!(cited.status == 202, task["payment"] == "credited", "{task}");
    let tasks = market.payer.get("/v1/tasks").await.json;
    assert_eq!(
        (
            tasks["tasks"].as_array().unwrap().len(),
            market.balance().await
        ),
        (2, "0".into())
    );
}

#[tokio::test]
async fn a_tasks_token_spends_its_refund_once_and_nothing_else_of_the_wallets() {
    let market = Market::published(&Cloud::new()).await;
    market.fund("complete", &market.pay(10)).await;
    let wallet = SimWallet(PAYER);
    let (failed, completed) =
        tokio::join!(market.buy(wallet, "fail"), market.buy(wallet, "complete"));
    assert_eq!(market.read_once_ended(&failed).await["refunded"], true);
    market.read_once_ended(&completed).await;
    let again = market.order("complete");
    assert_eq!(
        market
            .holder(&completed)
            .post("/v1/tasks", &again)
            .await
            .status,
        409
    );

    let holder = market.holder(&failed);
    let dearer = merged(again.clone(), json!({"amountFnd": 2}));
    assert_eq!(
        holder.post("/v1/tasks", &dearer).await.json["field"],
        "amountFnd"
    );
    let twins = join_all((0..4).map(|_| holder.post("/v1/tasks", &again))).await;
    assert!(
        twins
            .iter()
            .map(|twin| text(&twin.json["token"]))
            .all_equal()
    );
    assert_eq!(
        market.read_once_ended(&twins[0]).await["status"],
        "completed"
    );
    assert_eq!(
        holder
            .post("/v1/tasks", &market.order("a third"))
            .await
            .status,
        409
    );
    assert_eq!(market.balance().await, "9");
}

#[tokio::test]
async fn a_facilitator_that_settles_and_denies_it_brings_no_terms_and_the_task_runs() {
    let market = Market::published(&Cloud::new()).await;
    market.facilitator.behave(Conduct::SettlesAndDenies);
    let paid = market.buy(WALLET, "complete").await;
    assert_eq!(
        (paid.asking(), paid.x402_header("payment-response")),
        ((202, false), None)
    );
    assert_eq!(paid.json["task"]["payment"], "settling");
    assert_eq!(market.read_once_ended(&paid).await["status"], "completed");
}

#[tokio::test]
async fn requests_without_a_token_are_limited_by_source_and_others_are_not() {
    let market = Market::published(&Cloud::new()).await;
    let anyone = market.anyone();
    let ask = async |caller: &Caller, source: &str| {
        caller
            .send(
                "POST",
                "/v1/tasks",
                &[("X-Forwarded-For", source)],
                "{}".into(),
            )
            .await
    };
    // Twice the limit, so that it is passed even if a new window starts meanwhile.
    let mut limited = None;
    for sent in 0..=400 {
        let reply = ask(&anyone, &format!("made up {sent}, 192.0.2.1")).await;
        if reply.status == 429 {
            limited = Some((sent, reply));
            break;
        }
    }
    let (sent, reply) = limited.unwrap();
    assert!(sent >= 200 && reply.headers.contains_key("retry-after"));
    assert_eq!(ask(&anyone, "192.0.2.2").await.status, 400);
    assert_eq!(ask(&market.payer, "192.0.2.1").await.status, 400);
}
