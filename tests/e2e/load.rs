//! Limits under races, and what many requests or many events may cost the rest.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use itertools::Itertools;
use placement::{Board, BoardId};
use serde_json::{Value, json};
use sim::{Card, Fault, Kind};

use crate::rig::{AwsCall, AwsFault, Rig, wait, within};

/// How many answers had each status.
fn statuses(answers: Vec<(u16, Value)>) -> BTreeMap<u16, usize> {
    answers
        .into_iter()
        .map(|(status, _)| status)
        .counts()
        .into_iter()
        .collect()
}

async fn make_token(rig: &Rig, number: usize) -> (u16, Value) {
    rig.call(
        "POST",
        "/v1/tokens",
        json!({"name": format!("token-{number}")}),
    )
    .await
}

#[tokio::test(start_paused = true)]
async fn tokens_that_are_made_at_once_stop_at_the_limit() {
    let rig = Rig::start().await;
    let answers = join_all((0..160).map(|number| make_token(&rig, number))).await;
    assert_eq!(statuses(answers), [(201, 100), (409, 60)].into());
    let listed = rig.get("/v1/tokens").await;
    assert_eq!(listed["tokens"].as_array().unwrap().len(), 100);
    let first = format!(
        "/v1/tokens/{}",
        listed["tokens"][0]["name"].as_str().unwrap()
    );

    // The last place is taken for a while by a ticket that could not be returned, and is then free again.
    rig.ok("DELETE", &first, Value::Null).await;
    let returns_ticket =
        |call: &AwsCall| call.operation == "DeleteItem" && call.body.contains("tickets#");
    rig.cloud
        .set_faults(move |call| returns_ticket(call).then_some(AwsFault::DropRequest));
    assert_eq!(make_token(&rig, 200).await.0, 201);
    rig.cloud.clear_faults();
    rig.ok("DELETE", "/v1/tokens/token-200", Value::Null).await;
    assert_eq!(make_token(&rig, 201).await.0, 503);
    wait(35).await;
    assert_eq!(make_token(&rig, 201).await.0, 201);
}

#[tokio::test(start_paused = true)]
async fn boards_that_are_opted_in_at_once_stop_at_the_limit() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_SWEEP_SECONDS", "3600")]).await;
    wait(1).await;
    // These are stored with nothing beside them, as an import or an earlier release leaves them.
    let (store, now) = (rig.dispatcher().store, rig.effects.clock.now());
    let earlier = (1..=990)
        .map(|number| BoardId::from(number << 32))
        .collect_vec();
    let add = |id| store.change_board(id, move |_| Some(Board::new(BoardId::clone(id), now)));
    try_join_all(earlier.iter().map(add)).await.unwrap();

    let paths = (0..16)
        .map(|_| format!("/v1/boards/{}", rig.world().add_simple_board("Web")))
        .collect_vec();
    let answers = join_all(paths.iter().map(|path| rig.call("PUT", path, Value::Null))).await;
    assert_eq!(statuses(answers), [(200, 10), (409, 6)].into());
    assert_eq!(store.boards().await.unwrap().len(), 1_000);
}

#[tokio::test(start_paused = true)]
async fn costly_requests_queue_or_are_refused_and_others_pass_them() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let path = format!("/v1/plan?board={board}");
    let plans = || join_all((0..40).map(|_| rig.call("GET", &path, Value::Null)));
    assert_eq!(statuses(plans().await), [(200, 40)].into());

    wait(60).await;
    rig.sim.set_faults(|call, _| {
        (call.kind == Kind::Board).then_some(Fault::SlowReply(Duration::from_secs(9)))
    });
    rig.sim.take_requests();
    let meanwhile = async {
        wait(1).await;
        let asked = tokio::time::Instant::now();
        rig.get("/v1/boards").await;
        (asked.elapsed().as_secs(), rig.sim.requests(Kind::Board))
    };
    let (answers, (waited, reads)) = tokio::join!(plans(), meanwhile);
    assert_eq!(waited, 0);
    assert!(
        reads <= 5,
        "{reads} snapshots were read at once, where four plans and a sweep may be"
    );
    assert_eq!(statuses(answers).into_keys().collect_vec(), [200, 429]);
}

#[tokio::test(start_paused = true)]
async fn every_card_message_names_its_board_as_its_group() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.ready_card(&board).await;
    let sends = rig
        .cloud
        .take_calls()
        .into_iter()
        .filter(|call| call.sends_messages() && call.body.contains("card-ready"));
    let mut senders = Vec::new();
    for call in sends {
        let body: Value = call.body.parse().unwrap();
        assert!(
            body["Entries"]
                .as_array()
                .unwrap()
                .iter()
                .all(|entry| entry["MessageGroupId"] == board.as_str()),
            "{body}"
        );
        senders.extend(call.function);
    }
    assert!(
        senders.contains(&"relay") && senders.contains(&"card-ready"),
        "{senders:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_large_idle_board_is_read_less_often_and_its_cards_are_still_placed() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let old = rig
        .world()
        .add_card(&board, Card::titled(&"x".repeat(4 << 20)));
    rig.world().archive(&old);
    wait(12 * 60).await;
    rig.sim.take_requests();
    wait(6 * 60).await;
    assert_eq!(rig.sim.requests(Kind::Board), 4);

    // Just after a read is the worst time for an event to be lost.
    rig.cut_relay();
    within(90, || rig.sim.requests(Kind::Board) == 5).await;
    wait(1).await;
    let unannounced = rig.ready_card(&board).await;
    within(90, || rig.holder(&unannounced).is_some()).await;
    rig.world().archive(&unannounced);

    // Just before one is when its stages are oldest.
    wait(12 * 60).await;
    rig.sim.take_requests();
    within(90, || rig.sim.requests(Kind::Board) == 1).await;
    wait(85).await;
    let announced = rig.ready_card(&board).await;
    rig.deliver("card.ready", &announced).await;
    within(1, || rig.holder(&announced).is_some()).await;
    assert_eq!(rig.sim.requests(Kind::Board), 1);
}
