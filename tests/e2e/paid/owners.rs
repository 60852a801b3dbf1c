//! What an owner does to a pipeline, and what follows for its tasks.

use effects::Clock;
use serde_json::{Value, json};

use super::{Market, bind, round_trip, text};
use crate::processes::eventually;

impl Market {
    /// The pipeline, once `field` is set.
    async fn pipeline_with(&self, field: &str) -> Value {
        let read = async || self.owner.get(&self.pipeline_path()).await.json["pipeline"].take();
        eventually(async || Some(read().await).filter(|pipeline| !pipeline[field].is_null())).await
    }
}

#[tokio::test]
async fn deactivating_a_pipeline_refunds_its_waiting_tasks_at_once_and_sends_nothing_more() {
    let mut market = Market::open().await;
    market.switch_to(json!({"refundPolicy": "none"})).await;
    let payment = market.pay(2);
    let waiting = market.fund("busy for long", &payment).await;
    let taken = market.fund("accept", &payment).await;
    market
        .when(&waiting, |task| task["status"] == "pending")
        .await;
    market
        .when(&taken, |task| round_trip(task) == "> <202")
        .await;

    market
        .owner
        .patch(&market.pipeline_path(), &json!({"isActive": false}))
        .await;
    let task = market.ended(&waiting).await;
    assert_eq!(
        (round_trip(&task), &task["refunded"]),
        ("> <429 <503".into(), &json!(true))
    );
    let finished = market.script.pushes_of(&taken)[0]
        .call_back(json!({"status": "completed"}))
        .await;
    assert_eq!(finished.json["status"], "completed");
    assert_eq!(
        (market.script.count(), market.balance().await),
        (2, "1".into())
    );
}

#[tokio::test]
async fn only_the_owner_can_replace_the_signing_secret_and_the_old_one_then_signs_nothing() {
    let market = Market::open().await;
    let path = format!("{}/secret", market.pipeline_path());
    for other in [&market.payer, &market.operator] {
        assert_eq!(other.post(&path, &json!({})).await.status, 403);
    }
    let new = text(&market.owner.post(&path, &json!({})).await.json["signingSecret"]);
    let task = market.run("complete", &market.pay(1)).await;
    let push = &market.script.pushes_of(&text(&task["id"]))[0];
    let signs =
        |secret| sim::paid::is_signed(secret, &push.headers, &push.body, Clock::System.now());
    assert!(signs(&new) && !signs(&market.signing_secret));
}

#[tokio::test]
async fn a_pipeline_is_synced_only_once_its_present_endpoint_has_answered() {
    let mut market = Market::open().await;
    market.pipeline_with("syncedAt").await;
    let (_, dead) = bind().await;
    let moved = market
        .owner
        .patch(&market.pipeline_path(), &json!({"endpoint": dead}))
        .await;
    assert!(moved.json["pipeline"]["syncedAt"].is_null());

    market.switch_to(json!({"endpoint": dead})).await;
    assert!(market.pipeline_with("syncError").await["syncedAt"].is_null());
}

#[tokio::test]
async fn a_payment_address_with_a_wrong_checksum_is_refused() {
    let market = Market::open().await;
    let register = async |address: &str| {
        let new = market.new_pipeline(json!({"paymentAddress": address}));
        market.owner.post("/v1/pipelines", &new).await
    };
    assert_eq!(
        register("0xfB6916095ca1df60bB79Ce92cE3Ea74c37c5d359")
            .await
            .status,
        201
    );
    let refused = register("0xfB6916095ca1df60bB79Ce92cE3Ea74c37c5d358").await;
    assert_eq!(
        (refused.status, &refused.json["field"]),
        (400, &json!("paymentAddress"))
    );
    assert!(refused.text.contains("checksum"));
}
