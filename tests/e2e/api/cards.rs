//! Why a card waits, what a sweep would do, and the live cards.

use serde_json::{Value, json};
use sim::{Card, Kind};

use super::each;
use crate::rig::{Rig, wait};

#[tokio::test(start_paused = true)]
async fn why_and_the_live_cards_agree_on_a_held_card_and_on_one_that_waits_with_no_decision() {
    let rig = Rig::start().await;
    let ([board], ada) = rig.boards_of_one_agent().await;
    let (held, waiting) = (rig.ready_card(&board).await, rig.ready_card(&board).await);
    let why = async |card: &placement::CardRef| {
        rig.get(&format!("/v1/boards/{board}/cards/{}/why", card.card_id))
            .await
    };
    let (why_held, why_waiting, live) = (
        why(&held).await,
        why(&waiting).await,
        rig.get("/v1/cards").await,
    );

    assert_eq!(
        (&why_held["state"]["kind"], &why_held["state"]["agentId"]),
        (&json!("held"), &json!(ada))
    );
    assert_eq!(why_waiting["state"]["on"], "waiting-on-holds");
    assert_eq!(why_waiting["agents"].as_array().unwrap().len(), 2);
    assert_eq!(rig.decisions(&waiting).await, []);
    for (list, card, why) in [("holds", held, why_held), ("waiting", waiting, why_waiting)] {
        assert_eq!(each(&live[list], "cardId"), [card.card_id.as_str()]);
        assert_eq!(live[list][0]["state"], why["state"]);
    }

    let unknown = format!("/v1/boards/{board}/cards/card_ffffffffffffffff/why");
    assert_eq!(rig.call("GET", &unknown, Value::Null).await.0, 404);
}

#[tokio::test(start_paused = true)]
async fn the_plan_writes_nothing_and_is_what_the_next_sweep_does() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.cut_relay();
    let cards = [0; 3].map(|_| rig.world().add_card(&board, Card::titled("Unannounced")));
    rig.cloud.take_calls();

    let plan = rig.get(&format!("/v1/plan?board={board}")).await;
    assert_eq!(each(&plan["steps"], "action"), ["hold", "hold", "wait"]);
    assert!(
        !rig.cloud
            .take_calls()
            .iter()
            .any(|call| call.changes_anything())
    );
    assert_eq!(rig.sim.requests(Kind::Hold), 0);

    wait(35).await;
    for step in plan["steps"].as_array().unwrap() {
        let card = cards
            .iter()
            .find(|card| step["cardId"] == card.card_id.as_str())
            .unwrap();
        assert_eq!(json!(rig.holder(card)), step["agentId"]);
    }
}
