use learning::{Body, Metrics, Model};
use placement::VALUE_POLICY;
use serde_json::{Value, json};
use sim::{Card, Ending};

use super::{A_FIRING, Shop};
use crate::rig::{AwsFault, log, wait};

const ON: (&str, &str) = ("SUPERDISPATCH_LEARNED", "on");
/// The roster is then read afresh for each card, so both agents are seen to be free.
const FRESH: (&str, &str) = ("SUPERDISPATCH_SWEEP_SECONDS", "30");

/// A shop whose records favour `bob`, with a model that favours `ada`.
async fn with_a_model(settings: &[(&str, &str)]) -> (Shop, Model) {
    let shop = Shop::open(&[&[FRESH], settings].concat()).await;
    for number in 0..40 {
        let of_ada = [Ending::Blocked, Ending::Completed][number % 2];
        for run in [(&shop.ada, of_ada), (&shop.bob, Ending::Completed)] {
            shop.rig
                .world()
                .add_past_card(&shop.board, Card::default(), &[run]);
        }
        wait(1).await;
    }
    let body = Body {
        features: vec!["recordChance".into(), format!("label:ui@{}", shop.ada)],
        weights: vec![0.1, 3.0],
        bias: 0.0,
        means: vec![0.0; 2],
        scales: vec![1.0; 2],
    };
    let model = Model {
        id: 1.into(),
        version: 1,
        kind: "logistic@3".into(),
        dataset_schema: 1,
        rows: 16,
        since: None,
        metrics: Metrics::default(),
        body,
        created_at: sim::EPOCH,
    };
    let store = shop.rig.dispatcher().store;
    store.import_models(vec![model.clone()]).await.unwrap();
    (shop, model)
}

async fn pin(shop: &Shop, pin: Value) {
    shop.rig
        .ok("PUT", "/v1/routing/pin", json!({"pin": pin}))
        .await;
}

#[tokio::test(start_paused = true)]
async fn shadow_records_the_models_choice_and_changes_nothing_even_when_it_is_pinned() {
    let (shop, _) = with_a_model(&[
        ("SUPERDISPATCH_LEARNED", "shadow"),
        ("SUPERDISPATCH_LEARNED_TRIAL_PCT", "50"),
    ])
    .await;
    pin(&shop, json!({"version": 1})).await;
    let decision = shop.one_card().await;
    let learned = decision.learned.unwrap();
    assert_eq!(
        (decision.chosen.as_ref(), decision.policy.as_str()),
        (Some(&shop.bob), VALUE_POLICY)
    );
    assert_eq!(
        (
            &learned.models[0].choice,
            learned.models[0].share,
            learned.placed_by
        ),
        (&shop.ada, 0.0, None)
    );

    wait(A_FIRING).await;
    let counts = shop.report(1).await["report"].take();
    assert_eq!(
        json!([
            counts["recorded"],
            counts["disagreements"]["formulaRight"],
            counts["liftPct"]
        ]),
        json!([1, 1, -100.0])
    );
}

#[tokio::test(start_paused = true)]
async fn off_reads_no_model() {
    let shop = Shop::open(&[]).await;
    let (sender, reads) = std::sync::mpsc::channel();
    shop.rig.cloud.set_faults(move |call| {
        let _ = sender.send(call.body.contains("learning"));
        None
    });
    assert_eq!(shop.one_card().await.learned, None);
    wait(A_FIRING).await;
    assert_eq!(reads.try_iter().max(), Some(false));
}

#[tokio::test(start_paused = true)]
async fn a_pin_acts_at_once_and_a_model_that_cannot_be_read_stops_no_placement() {
    let (shop, model) = with_a_model(&[ON, ("SUPERDISPATCH_LEARNED_CONTROL_PCT", "1")]).await;
    assert_eq!(shop.one_card().await.chosen.as_ref(), Some(&shop.bob));
    assert_eq!(
        log::lines_with("learned: on, formula places (too-few-rows)").len(),
        1
    );

    pin(&shop, json!({"version": 1})).await;
    let decision = shop.one_card().await;
    assert_eq!(
        (decision.chosen.as_ref(), decision.policy),
        (Some(&shop.ada), format!("{VALUE_POLICY}+learned:v1"))
    );

    pin(&shop, json!("formula")).await;
    assert_eq!(shop.one_card().await.policy, VALUE_POLICY);
    assert_eq!(
        shop.rig.ok("DELETE", "/v1/routing/pin", Value::Null).await["pin"],
        Value::Null
    );

    pin(&shop, json!({"version": 1})).await;
    shop.rig.cloud.set_faults(|call| {
        call.body
            .contains(r#""learning""#)
            .then_some(AwsFault::DropRequest)
    });
    assert_eq!(shop.one_card().await.learned, None);
    shop.rig.cloud.clear_faults();

    let broken = Model {
        id: 2.into(),
        version: 2,
        body: Body::default(),
        ..model
    };
    assert_eq!(
        shop.rig
            .dispatcher()
            .store
            .import_models(vec![broken])
            .await
            .unwrap(),
        1
    );
    assert_eq!(shop.report(2).await["gate"]["reason"], "no-model");
    assert_eq!(
        shop.rig
            .call("PUT", "/v1/routing/pin", json!({"pin": {"version": 2}}))
            .await
            .0,
        422
    );
    shop.rig.ok("DELETE", "/v1/routing/pin", Value::Null).await;
    assert_eq!(shop.one_card().await.learned, None);
}

#[tokio::test(start_paused = true)]
async fn left_to_itself_the_dispatcher_learns_who_suits_a_label_proves_it_in_a_trial_and_lets_the_model_place()
 {
    let small = [
        ("SUPERDISPATCH_LEARNED_MIN_ROWS", "110"),
        ("SUPERDISPATCH_LEARNED_MIN_SHADOW", "3"),
    ];
    let shop = Shop::open(&[
        ON,
        FRESH,
        ("SUPERDISPATCH_LEARNED_TRIAL_PCT", "50"),
        small[0],
        small[1],
    ])
    .await;
    // The labels come in pairs, so that agents who take turns meet both.
    for label in ["ui", "ui", "api", "api"].iter().cycle().take(400) {
        shop.one_labelled(label).await;
        if !log::lines_with("learned: on, model v1 places").is_empty() {
            break;
        }
    }
    let report = shop.report(1).await;
    assert_eq!(
        json!([report["gate"]["use"], report["standing"], report["basis"]]),
        json!([true, "champion", "trial"]),
        "{report}"
    );
    assert!(!log::lines_with("model v1 is on trial with 50%").is_empty());
    assert_eq!(
        shop.rig.get("/v1/routing").await["lineup"]["entrants"],
        json!([{"version": 1, "share": 0.9}])
    );
}
