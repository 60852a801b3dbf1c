//! The two deployed binaries, under the Lambda runtime API, with the samples in `events/`.

use std::sync::Arc;
use std::time::Duration;

use embedded::Embedded;
use serde_json::{Value, json};
use sim::paid::SimChain;

use super::{Market, chain_settings, listen, loopback_effects, round_trip, text};
use crate::events::sample;
use crate::lambda::Lambda;
use crate::processes::aws_settings;
use crate::rig;

#[tokio::test(flavor = "multi_thread")]
async fn the_real_binaries_fund_a_task_refuse_to_send_it_to_loopback_and_report_its_dropped_payment()
 {
    // The accounts and the pipeline are made under `serve`, whose settings allow loopback.
    let embedded = Embedded::in_memory();
    let market = Market::open_over(Arc::new(embedded.clone()), &[]).await;
    let aws = embedded.aws(&loopback_effects()).await;
    let mut settings = rig::settings(&market.script.url);
    settings.extend(chain_settings(&listen(market.chain.router()).await));
    settings.extend(aws_settings(&embedded).await);
    settings.extend([
        ("SUPERDISPATCH_TABLE", local::TABLE.into()),
        ("SUPERDISPATCH_TASKS_TABLE", local::TASKS_TABLE.into()),
        (
            "SUPERDISPATCH_TASKS_QUEUE_URL",
            embedded::make_queue(&aws, "unread", Duration::from_mins(6))
                .await
                .unwrap(),
        ),
        (
            "SUPERDISPATCH_TASKS_PUBLIC_URL",
            market.operator.url.clone(),
        ),
    ]);
    let (api, worker) = (
        Lambda::start("task-api", &settings).await,
        Lambda::start("task-dispatch", &settings).await,
    );

    let mut request = sample("task-api");
    let body = text(&request["body"]).parse().unwrap();
    let payment = market.pay(5);
    let ours = json!({"pipelineId": market.pipeline, "transactionHash": payment});
    request["body"] = super::merged(body, ours).to_string().into();
    request["headers"]["authorization"] = format!("Bearer {}", market.payer.token).into();
    let answer = api.invoke(request).await;
    assert_eq!(answer["statusCode"], 202, "{answer}");
    let id = text(&text(&answer["body"]).parse::<Value>().unwrap()["task"]["id"]);

    let mut batch = sample("task-dispatch-message");
    let named = batch["Records"][0].clone();
    batch["Records"].as_array_mut().unwrap().extend([
        super::merged(
            named.clone(),
            json!({"messageId": "ours", "body": json!({"advance": id}).to_string()}),
        ),
        super::merged(named, json!({"messageId": "bad", "body": "not JSON"})),
    ]);
    assert_eq!(
        worker.invoke(batch).await,
        json!({"batchItemFailures": [{"itemIdentifier": "bad"}]})
    );
    let task = market.when(&id, |_| true).await;
    assert_eq!(
        (round_trip(&task), market.script.count()),
        ("> <503".into(), 0)
    );
    assert!(text(&task["logs"][1]["payload"]["error"]).contains("public address"));

    market.chain.drop_transaction(&payment);
    market.chain.grow(SimChain::FINAL_AFTER);
    assert_eq!(
        worker.invoke(sample("task-dispatch-schedule")).await,
        json!({"batchItemFailures": []})
    );
    let status = market.operator.get("/v1/status").await.json;
    assert_eq!(status["problems"][0]["kind"], "credit-reversed", "{status}");
    assert_eq!(market.balance().await, "0");
}
