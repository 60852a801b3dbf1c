//! Every message may come twice, late or never, and some cannot be read.

use std::time::Duration;

use aws_lambda_events::sqs::SqsEvent;
use placement::CardRef;
use serde_json::json;
use sim::{Fault, Kind};
use wire::queue::{Message, Work};

use crate::rig::{AwsCall, AwsFault, Rig, wait, within};

fn ready(card: &CardRef) -> Work {
    Work::Ready {
        card: card.clone(),
        stage_key: "build".into(),
        ready_at: sim::EPOCH,
    }
}

/// The ids that `card-ready` reports as failed, of a batch of these ids and bodies.
async fn failed_of(rig: &Rig, batch: &[(&str, String)], time_left: Duration) -> Vec<String> {
    let records: Vec<_> = batch
        .iter()
        .map(|(id, body)| json!({"messageId": id, "body": body}))
        .collect();
    let event: SqsEvent = serde_json::from_value(json!({"Records": records})).unwrap();
    let answer = card_ready::handle(
        &rig.dispatcher(),
        event,
        rig.effects.clock.now() + time_left,
    )
    .await;
    answer
        .batch_item_failures
        .into_iter()
        .map(|failure| failure.item_identifier)
        .collect()
}

fn body(work: Work) -> String {
    serde_json::to_string(&Message::from(work)).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_card_whose_event_never_arrives_is_placed_by_the_next_sweep() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    assert_eq!(rig.holder(&card), None);
    within(31, || rig.holder(&card).is_some()).await;
}

#[tokio::test(start_paused = true)]
async fn the_sweep_alone_takes_a_card_through_its_ladder_when_the_queue_drops_every_timer() {
    let rig = Rig::start().await;
    rig.cloud.set_faults(|call| {
        (call.sends_messages() && call.body.contains("timer")).then_some(AwsFault::Lose)
    });
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    wait(200).await;
    let chosen: Vec<_> = rig
        .decisions(&card)
        .await
        .into_iter()
        .map(|decision| decision.chosen)
        .collect();
    assert_eq!(
        chosen,
        [Some("agt_ada".into()), Some("agt_bob".into()), None]
    );
}

#[tokio::test(start_paused = true)]
async fn messages_that_all_come_twice_change_nothing() {
    let rig = Rig::start().await;
    rig.cloud.set_faults(|call| {
        call.sends_messages()
            .then_some(AwsFault::Repeat(Duration::ZERO))
    });
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    wait(100).await;
    assert_eq!(
        rig.story(&card).await,
        [
            "agt_ada expired no-show",
            "agt_bob expired no-show",
            "any-match"
        ]
    );
    assert_eq!(rig.sim.requests(Kind::Hold), 2);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_cannot_be_queued_is_not_acknowledged() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    rig.cloud
        .set_faults(|call: &AwsCall| call.sends_messages().then_some(AwsFault::DropRequest));
    assert_eq!(rig.deliver("card.ready", &card).await, 503);
    rig.cloud.clear_faults();
    assert_eq!(rig.deliver("card.ready", &card).await, 200);
    within(1, || rig.holder(&card).is_some()).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_not_json_fails_alone() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let (first, second) = (rig.ready_card(&board).await, rig.ready_card(&board).await);
    let batch = [
        ("first", body(ready(&first))),
        ("bad", "{not json".into()),
        ("second", body(ready(&second))),
    ];
    assert_eq!(
        failed_of(&rig, &batch, Duration::from_secs(30)).await,
        ["bad"]
    );
    assert_eq!(rig.world().live_holds().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_cannot_be_read_ends_in_the_dead_letter_queue() {
    let rig = Rig::start().await;
    let aws = rig.cloud.embedded.aws(&rig.effects).await;
    aws.queue(rig.dispatcher().queue.url())
        .send("no message", Duration::ZERO)
        .await
        .unwrap();
    wait(200).await;
    let dead = embedded::dead_letter_queue(&aws, "superdispatch-card-ready")
        .await
        .unwrap();
    let received = aws
        .sqs()
        .receive_message()
        .queue_url(dead)
        .send()
        .await
        .unwrap();
    assert_eq!(
        received
            .messages()
            .iter()
            .map(|message| message.body())
            .collect::<Vec<_>>(),
        [Some(r#""no message""#)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_runs_out_of_time_reports_its_unhandled_message_before_the_deadline() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    rig.sim
        .fail_next(Kind::Card, Fault::SlowReply(Duration::from_mins(1)));
    let (started, time_left) = (rig.effects.clock.now(), Duration::from_secs(5));
    assert_eq!(
        failed_of(&rig, &[("slow", body(ready(&card)))], time_left).await,
        ["slow"]
    );
    assert!(rig.effects.clock.now() < started + time_left);
}
