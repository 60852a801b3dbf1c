use std::time::Duration;

use learning::{Training, TrainingStatus};
use placement::rules::seconds;
use serde_json::{Value, json};
use sim::{Fault, Kind};
use train::{TrainSettings, Trainer};

use super::{A_FIRING, Shop, pages, rows};
use crate::events::sample;
use crate::rig::wait;

const SHADOW: (&str, &str) = ("SUPERDISPATCH_LEARNED", "shadow");
const SHORT_WAIT: (&str, &str) = ("SUPERDISPATCH_TRAIN_RUN_WAIT_MINUTES", "20");
const FEW_ROWS: (&str, &str) = ("SUPERDISPATCH_LEARNED_MIN_ROWS", "2");

/// How each claimed run ended, as the dataset has it.
async fn runs(shop: &Shop) -> Value {
    rows(&pages(&shop.rig, "").await)
        .iter()
        .filter(|row| row["chosen"] == true)
        .map(|row| row["run"].clone())
        .collect()
}

/// A `train` function of the test's own, in place of the host.
async fn lone_trainer(shop: &Shop) -> Trainer {
    let (rig, dispatcher) = (&shop.rig, shop.rig.dispatcher());
    rig.crash();
    let aws = rig.cloud.embedded.aws(&rig.effects).await;
    Trainer {
        settings: rig.environment.read(TrainSettings::read).unwrap(),
        queue: aws.queue(
            &embedded::make_queue(&aws, "spare", seconds(60))
                .await
                .unwrap(),
        ),
        store: dispatcher.store,
        suite: dispatcher.suite,
        effects: dispatcher.effects,
        metrics: dispatcher.metrics,
    }
}

async fn invoke(trainer: &Trainer, name: &str) {
    let deadline = trainer.effects.clock.now() + Duration::from_mins(10);
    let answer = trainer
        .handle(serde_json::from_value(sample(name)).unwrap(), deadline)
        .await
        .unwrap();
    assert_eq!(answer.batch_item_failures, []);
}

#[tokio::test(start_paused = true)]
async fn counting_waits_for_a_run_but_not_for_ever() {
    let shop = Shop::open(&[SHADOW, SHORT_WAIT]).await;
    let slow = shop.start().await;
    shop.one_card().await;
    wait(A_FIRING).await;
    assert_eq!(runs(&shop).await, json!(["unknown", "unknown"]));
    shop.finish(&slow);
    shop.start().await;
    wait(A_FIRING).await;
    assert_eq!(runs(&shop).await, json!(["failed", "succeeded", "unknown"]));
    wait(20 * 60).await;
    assert_eq!(runs(&shop).await, json!(["failed", "succeeded", "running"]));
}

#[tokio::test(start_paused = true)]
async fn an_outage_turns_no_failure_into_a_success_and_an_unreadable_card_is_passed_in_the_end() {
    let shop = Shop::open(&[SHADOW, SHORT_WAIT]).await;
    let outage = || {
        shop.rig
            .sim
            .set_faults(|call, _| (call.kind == Kind::Attempts).then_some(Fault::Fail(503)))
    };
    shop.one_card().await;
    outage();
    wait(A_FIRING).await;
    shop.rig.sim.clear_faults();
    wait(A_FIRING).await;
    assert_eq!(runs(&shop).await, json!(["failed"]));

    let unreadable = shop.one_card().await;
    outage();
    wait(35 * 60).await;
    assert_eq!(
        shop.rig.get("/v1/routing").await["asOf"],
        json!(unreadable.created_at)
    );
}

#[tokio::test(start_paused = true)]
async fn the_schedule_does_not_displace_a_challenger_that_is_still_being_judged() {
    let shop = Shop::open(&[SHADOW, FEW_ROWS, ("SUPERDISPATCH_TRAIN_EVERY_HOURS", "1")]).await;
    shop.history(1).await;
    wait(A_FIRING).await;
    shop.history(1).await;
    let trainer = lone_trainer(&shop).await;
    wait(2 * 3600).await;
    invoke(&trainer, "train-schedule").await;
    let ledger = trainer.store.ledger().await.unwrap();
    assert_eq!(
        (ledger.progress.examples, ledger.league.seats.challenger),
        (4, Some(1))
    );
}

#[tokio::test(start_paused = true)]
async fn each_sample_delivered_twice_at_once_counts_each_decision_once_and_trains_one_model() {
    let shop = Shop::open(&[SHADOW, FEW_ROWS]).await;
    shop.history(1).await;
    let trainer = lone_trainer(&shop).await;
    wait(A_FIRING).await;
    tokio::join!(
        invoke(&trainer, "train-schedule"),
        invoke(&trainer, "train-schedule")
    );
    let ledger = trainer.store.ledger().await.unwrap();
    assert_eq!(
        (ledger.progress.examples, ledger.league.seats.newest),
        (2, Some(1))
    );

    let message: Value = sample("train-request")["Records"][0]["body"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let (id, requested_at) = (
        message["training"].as_str().unwrap().parse().unwrap(),
        trainer.effects.clock.now(),
    );
    let training = Training {
        id,
        since: None,
        seed: 1,
        requested_at,
        status: TrainingStatus::Pending,
    };
    trainer.store.put_training(&training).await.unwrap();
    tokio::join!(
        invoke(&trainer, "train-request"),
        invoke(&trainer, "train-request")
    );
    let newest = trainer.store.models(None, 1).await.unwrap().remove(0);
    assert_eq!((newest.version, newest.id), (2, training.id));
}
