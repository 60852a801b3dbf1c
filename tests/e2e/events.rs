//! The samples in `events/`, each fed to its function. They are about the simulated suite's first card.

use effects::Transport;
use http_body_util::BodyExt;
use placement::{CardRef, rules::seconds};
use serde_json::{Value, json};
use sweep::Sweeper;

use crate::architecture::root;
use crate::rig::{Rig, TOKEN, wait};

/// The sample `events/<name>.json`.
pub fn sample(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(root().join(format!("events/{name}.json"))).unwrap())
        .unwrap()
}

/// A ready card that only a sample can get placed.
async fn unplaced_card() -> (Rig, CardRef) {
    let rig = Rig::start_with(&[("SUPERDISPATCH_SWEEP_SECONDS", "3600")]).await;
    rig.cut_relay();
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    wait(5).await;
    let card = rig.ready_card(&board).await;
    assert_eq!(rig.holder(&card), None);
    (rig, card)
}

async fn answer_to(rig: &Rig, event: &Value) -> (u16, Value) {
    let (head, body) = lambda_http::request::from_str(&event.to_string())
        .unwrap()
        .into_parts();
    let request = effects::Request::from_parts(head, body.collect().await.unwrap().to_bytes());
    let answer = rig.workers.send(request).await.unwrap();
    (
        answer.status().as_u16(),
        serde_json::from_slice(answer.body()).unwrap(),
    )
}

#[tokio::test(start_paused = true)]
async fn the_relay_sample_is_accepted_and_its_card_is_held() {
    let (rig, card) = unplaced_card().await;
    assert_eq!(
        answer_to(&rig, &sample("relay")).await,
        (200, json!({"status": "accepted"}))
    );
    wait(1).await;
    assert!(rig.holder(&card).is_some());
}

#[tokio::test(start_paused = true)]
async fn the_api_sample_opts_a_board_in() {
    let rig = Rig::start().await;
    let board = rig.world().add_simple_board("Web");
    let event = sample("api");
    assert_eq!(event["headers"]["authorization"], format!("Bearer {TOKEN}"));
    let (status, answer) = answer_to(&rig, &event).await;
    assert_eq!((status, &answer["board"]["enabled"]), (200, &json!(true)));
    assert_eq!(rig.world().board(&board).window_seconds, 8);
}

#[tokio::test(start_paused = true)]
async fn the_card_ready_sample_holds_its_card() {
    let (rig, card) = unplaced_card().await;
    let event = serde_json::from_value(sample("card-ready")).unwrap();
    let answer = card_ready::handle(
        &rig.dispatcher(),
        event,
        rig.effects.clock.now() + seconds(30),
    )
    .await;
    assert_eq!(
        (answer.batch_item_failures, rig.holder(&card).is_some()),
        (vec![], true)
    );
}

#[tokio::test(start_paused = true)]
async fn each_sweep_sample_gets_a_card_held() {
    for name in ["sweep-schedule", "sweep-tick"] {
        // No host runs, so no other sweep has taken this one's turn.
        let rig = Rig::start().await;
        rig.cut_relay();
        let (board, _) = rig.staffed_board(["ada", "bob"]).await;
        let dispatcher = rig.dispatcher();
        rig.crash();
        wait(60).await;
        let card = rig.ready_card(&board).await;

        let aws = rig.cloud.embedded.aws(&rig.effects).await;
        let ticks = aws.queue(
            &embedded::make_queue(&aws, "ticks", seconds(60))
                .await
                .unwrap(),
        );
        let trigger = serde_json::from_value(sample(name)).unwrap();
        let answer = Sweeper::new(dispatcher, ticks)
            .handle(trigger, rig.effects.clock.now() + seconds(60))
            .await;
        assert_eq!(
            (
                answer.unwrap().batch_item_failures,
                rig.holder(&card).is_some()
            ),
            (vec![], true),
            "{name}"
        );
    }
}
