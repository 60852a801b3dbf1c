use serde_json::{Value, json};

use super::Shop;
use crate::rig::{AwsFault, wait};

#[tokio::test(start_paused = true)]
async fn bad_requests_are_refused_by_name() {
    let shop = Shop::open(&[]).await;
    for (method, path, body, status, error) in [
        (
            "POST",
            "/v1/models/train",
            json!([]),
            400,
            "body is not a JSON object",
        ),
        (
            "POST",
            "/v1/models/train",
            json!({"since": null}),
            400,
            "since is not a time",
        ),
        (
            "POST",
            "/v1/models/train",
            json!({"seed": -1}),
            400,
            "seed is not a whole number",
        ),
        (
            "POST",
            "/v1/models/train",
            json!({"seed": 1.5}),
            400,
            "seed is not a whole number",
        ),
        (
            "POST",
            "/v1/models/train",
            json!({"from": "2027-01-01"}),
            400,
            "from is not one of since, seed",
        ),
        (
            "POST",
            "/v1/models/train",
            json!({"since": "x".repeat(5000)}),
            413,
            "body too large",
        ),
        (
            "GET",
            "/v1/models/train",
            Value::Null,
            405,
            "method not allowed",
        ),
        (
            "GET",
            "/v1/models/mdl_000000000000000000000000",
            Value::Null,
            404,
            "not found",
        ),
        (
            "GET",
            "/v1/models/v1/shadow-report",
            Value::Null,
            404,
            "not found",
        ),
        (
            "GET",
            "/v1/trainings/nonsense",
            Value::Null,
            404,
            "not found",
        ),
        (
            "PUT",
            "/v1/routing/pin",
            json!({"pin": {"version": 1}}),
            404,
            "not found",
        ),
        (
            "GET",
            "/v1/dataset?since=soon",
            Value::Null,
            400,
            "since is not a time",
        ),
        (
            "GET",
            "/v1/dataset?format=csv",
            Value::Null,
            400,
            "format is not one of jsonl, json",
        ),
        (
            "GET",
            "/v1/dataset?cursor=7",
            Value::Null,
            400,
            "cursor is not start, or a page's x-next-cursor",
        ),
    ] {
        assert_eq!(
            shop.rig.call(method, path, body).await,
            (status, json!({"error": error})),
            "{method} {path}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_trains_on_the_newest_decisions_once_they_have_both_labels() {
    let shop = Shop::open(&[]).await;
    let ask = async |body| shop.rig.call("POST", "/v1/models/train", body).await;
    assert_eq!(
        ask(Value::Null).await,
        (422, json!({"error": "no-training-rows", "count": 0}))
    );
    shop.one_card().await;
    assert_eq!(
        ask(Value::Null).await,
        (422, json!({"error": "one-label", "count": 1}))
    );
    shop.history(2).await;

    let first = shop.train().await;
    let metrics = &first["metrics"];
    assert_eq!(
        json!([
            first["version"],
            first["rows"],
            metrics["positives"],
            metrics["datasetRows"]
        ]),
        json!([1, 5, 2, 10])
    );
    // By now the same decisions are lessons, and give the same weights.
    wait(180).await;
    let second = shop.train().await;
    assert_eq!(
        (&second["version"], &second["body"], &second["metrics"]),
        (&json!(2), &first["body"], metrics)
    );
    assert_eq!(
        ask(json!({"since": "2030-01-01"})).await.1["error"],
        "no-training-rows"
    );

    assert_eq!(
        shop.rig.get("/v1/models").await,
        json!({"models": [second, first]})
    );
    assert_eq!(shop.rig.get("/v1/models?limit=1").await["nextCursor"], "2");
    assert_eq!(
        shop.rig.get("/v1/models?limit=1&cursor=2").await,
        json!({"models": [first]})
    );
    assert_eq!(
        shop.rig
            .get(&format!("/v1/models/{}", first["id"].as_str().unwrap()))
            .await["model"],
        first
    );
    assert_eq!(shop.report(2).await["gate"]["reason"], "too-few-rows");
}

#[tokio::test(start_paused = true)]
async fn a_training_that_outlasts_its_request_says_where_to_look() {
    let shop = Shop::open(&[]).await;
    shop.history(1).await;
    shop.rig
        .cloud
        .set_faults(|call| (call.function == Some("train")).then_some(AwsFault::DropRequest));
    let (status, answer) = shop.rig.call("POST", "/v1/models/train", Value::Null).await;
    assert_eq!(
        (status, &answer["training"]["status"]),
        (202, &json!("pending"))
    );

    shop.rig.cloud.clear_faults();
    wait(12 * 60).await;
    let training = shop.rig.get(answer["location"].as_str().unwrap()).await["training"].take();
    assert_eq!(training["status"], "trained");
    assert_eq!(
        shop.rig.get("/v1/models").await["models"][0]["id"],
        training["id"]
    );
}
