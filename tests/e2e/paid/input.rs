//! Bad input gets 400 with its field, and moves no money.

use serde_json::{Value, json};

use super::{Market, STRANGER, merged};
use crate::architecture::root;
use crate::rig::Rig;

#[tokio::test]
async fn a_wrong_dispatch_gets_400_with_the_field() {
    let market = Market::open().await;
    let good = market.dispatch("complete", &market.pay(5));
    let refused_for = async |dispatch| {
        let reply = market.payer.post("/v1/tasks", &dispatch).await;
        assert_eq!(reply.status, 400, "{dispatch}: {reply:?}");
        reply.json["field"].clone()
    };
    for (field, values) in [
        (
            "amountFnd",
            json!([
                0,
                -1,
                0.999,
                "1,5",
                "1.0000000000000000001",
                1e30,
                null,
                true,
                [1]
            ]),
        ),
        ("role", json!(["observer", "chef", 3])),
        (
            "pipelineId",
            json!(["pip_000000000000000000000000", "../accounts"]),
        ),
        ("transactionHash", json!(["0x12", ""])),
        ("title", json!([" ", "a\u{1b}[2J", "x".repeat(201)])),
        ("description", json!(["x".repeat(8001)])),
        ("amount", json!([1])),
    ] {
        for value in values.as_array().unwrap() {
            assert_eq!(
                refused_for(merged(good.clone(), json!({field: value}))).await,
                field,
                "{value}"
            );
        }
    }
    assert_eq!(refused_for(json!({})).await, "pipelineId");
    assert_eq!(refused_for(json!([])).await, "body");
    market
        .owner
        .patch(&market.pipeline_path(), &json!({"isActive": false}))
        .await;
    assert_eq!(refused_for(good).await, "pipelineId");
    assert_eq!(
        market
            .payer
            .send("POST", "/v1/tasks", &[], " ".repeat(70_000))
            .await
            .status,
        413
    );
    assert_eq!(market.balance().await, "none");
}

#[tokio::test]
async fn a_body_is_read_as_an_editor_saves_it_and_its_amount_is_exact() {
    let market = Market::open().await;
    let dispatch = merged(
        market.dispatch("complete", &market.pay(2)),
        json!({"role": "Auditor", "amountFnd": 7}),
    );
    let saved = format!("\u{feff}{dispatch:#}\n")
        .replace('\n', "\r\n")
        .replace(": 7,", ": 1.000000000000000001,");
    let funded = market.payer.send("POST", "/v1/tasks", &[], saved).await;
    assert!(
        funded.text.contains(r#""amountFnd":1.000000000000000001,"#),
        "{funded:?}"
    );
    assert_eq!(market.balance().await, "0.999999999999999999");
}

#[tokio::test]
async fn a_wrong_pipeline_gets_400_with_the_field_when_it_is_registered_or_changed() {
    let market = Market::open().await;
    for (field, value) in [
        ("name", json!("")),
        ("roles", json!([])),
        ("roles", json!(["auditor", "chef"])),
        ("endpoint", json!("ftp://127.0.0.1/")),
        ("pricePerTask", json!(0)),
        ("paymentAddress", json!("0".repeat(40))),
        ("refundPolicy", json!("half")),
        ("deadlineSeconds", json!(0)),
        ("ownerAddress", json!(STRANGER)),
    ] {
        let registered = market
            .owner
            .post("/v1/pipelines", &market.new_pipeline(json!({field: value})))
            .await;
        let changed = market
            .owner
            .patch(&market.pipeline_path(), &json!({field: value}))
            .await;
        for reply in [registered, changed] {
            assert_eq!(
                (reply.status, &reply.json["field"]),
                (400, &json!(field)),
                "{reply:?}"
            );
        }
    }
    let moved = market
        .owner
        .patch(
            &market.pipeline_path(),
            &json!({"paymentAddress": STRANGER}),
        )
        .await;
    assert_eq!(
        moved.json["error"],
        "paymentAddress: never changes: register another pipeline"
    );
}

#[tokio::test]
async fn a_wrong_query_gets_400_with_the_parameter() {
    let market = Market::open().await;
    for pair in [
        "limit=0",
        "limit=x",
        "cursor=x",
        "since=x",
        "taskId=x",
        "direction=up",
        "minStatus=-1",
        "format=x",
    ] {
        let reply = market.payer.get(&format!("/v1/routing-logs?{pair}")).await;
        assert_eq!(
            (reply.status, reply.json["field"].as_str()),
            (400, pair.split('=').next()),
            "{reply:?}"
        );
    }
    assert_eq!(
        market
            .payer
            .get("/v1/routing-logs?taskId=&direction=&minStatus=")
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn a_time_with_an_offset_reads_alike_in_both_apis() {
    let market = Market::open().await;
    for path in ["/v1/decisions", "/v1/ledger"] {
        for (since, status) in [
            ("2026-03-02T14:00:00+05:45", 200),
            ("2026-03-02T14:00:00%2B05:45", 200),
            ("", 200),
            ("2026-03-02T14:00:00+noon", 400),
        ] {
            let reply = market.operator.get(&format!("{path}?since={since}")).await;
            assert_eq!(reply.status, status, "{path}?since={since}: {reply:?}");
        }
    }
}

/// If it is not, this test writes it afresh and fails once.
#[test]
fn the_apis_copy_of_the_paid_routes_is_current() {
    let file = root().join("functions/api/paid-tasks.openapi.json");
    let declared = json!(task_api::openapi());
    let current = json!({"paths": declared["paths"], "components": declared["components"]});
    let copy = std::fs::read_to_string(&file).unwrap();
    if copy.parse::<Value>().ok().as_ref() != Some(&current) {
        std::fs::write(&file, format!("{current:#}\n")).unwrap();
        panic!(
            "{} was out of date, and is now rewritten: commit it",
            file.display()
        );
    }
}

#[tokio::test]
async fn the_routes_are_documented_when_paid_tasks_are_on() {
    let document = Market::open().await.operator.get("/openapi.json").await;
    assert!(document.json["paths"]["/v1/tasks"]["post"]["responses"]["402"].is_object());
    let declared = json!(task_api::openapi());
    let placing = Rig::start().await.get("/openapi.json").await;
    for part in [&declared, &placing] {
        for (name, schema) in part["components"]["schemas"].as_object().unwrap() {
            let served = &document.json["components"]["schemas"][name];
            assert_eq!(served, schema, "two schemas are called {name}");
        }
    }
    for reference in document.text.split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(
            document.json["components"]["schemas"][name].is_object(),
            "{name} is not defined"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_dispatcher_that_only_places_cards_has_no_table_queue_or_route_of_paid_tasks() {
    let rig = Rig::start().await;
    assert!(
        rig.get("/openapi.json").await["paths"]
            .get("/v1/tasks")
            .is_none()
    );
    let calls = rig.cloud.take_calls();
    assert!(
        !calls
            .iter()
            .any(|call| call.body.contains(local::TASKS_TABLE)
                || call.body.contains("task-dispatch"))
    );
}
