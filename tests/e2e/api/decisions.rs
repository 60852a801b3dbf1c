//! Reading decisions.

use itertools::Itertools;
use serde_json::json;
use sim::{Agent, Card};

use super::each;
use crate::rig::{AwsFault, Rig, wait};

#[tokio::test(start_paused = true)]
async fn paging_through_one_pass_shows_each_decision_once_while_new_ones_arrive_and_reads_fall_short()
 {
    let rig = Rig::start().await;
    let board = rig.world().add_simple_board("Web");
    for number in 0..30 {
        rig.world()
            .add_agent(Agent::new(&format!("a{number}")).on(&board));
    }
    let cards = (0..20)
        .map(|_| {
            rig.world()
                .add_card(&board, Card::titled("Old"))
                .card_id
                .to_string()
        })
        .collect_vec();
    rig.opt_in(&board).await;
    wait(2).await;
    let mut short = false;
    rig.cloud.set_faults(move |call| {
        let is_page = call.operation == "BatchGetItem" && call.function == Some("api");
        short ^= is_page;
        (is_page && short).then_some(AwsFault::Unprocessed)
    });

    let (mut seen, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = rig.get(&format!("/v1/decisions?limit=7{cursor}")).await;
        seen.extend(
            each(&page["decisions"], "cardId")
                .into_iter()
                .map(str::to_owned),
        );
        let Some(next) = page["nextCursor"].as_str() else {
            break;
        };
        cursor = format!("&cursor={next}");
        rig.ready_card(&board).await;
    }
    assert_eq!(
        seen.iter().sorted().collect_vec(),
        cards.iter().sorted().collect_vec()
    );
}

#[tokio::test(start_paused = true)]
async fn a_decision_shows_its_hold_both_while_open_and_once_settled() {
    let rig = Rig::start().await;
    let (board, [ada, _]) = rig.staffed_board(["ada", "bob"]).await;
    rig.world().add_agent(Agent::new("outsider"));
    let card = rig.ready_card(&board).await;
    let open = rig.get("/v1/decisions").await["decisions"][0].take();
    assert!(
        open["reservation"]["reservedUntil"].is_string() && open["outcome"].is_null(),
        "{open}"
    );
    assert_eq!(
        open["candidates"][2]["filters"][0]["reason"],
        "not-on-roster"
    );
    let path = format!("/v1/decisions/{}", open["id"].as_str().unwrap());
    assert_eq!(rig.get(&path).await["decision"], open);

    assert_eq!(rig.world().claim(&ada, &board), Some(card));
    wait(10).await;
    let settled = rig.get(&path).await["decision"].take();
    assert_eq!(
        (&settled["outcome"]["status"], &settled["reservation"]),
        (&json!("claimed"), &open["reservation"])
    );
}

#[tokio::test(start_paused = true)]
async fn each_filter_is_served_by_an_index_and_read_as_people_type_it() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.ready_card(&board).await;
    wait(120).await;
    rig.cloud.take_calls();

    for (query, wanted) in [
        ("order=oldest", json!(["agt_ada", "agt_bob", null])),
        ("agent=agt_bob", json!(["agt_bob"])),
        ("reason=Any-Match&candidates=none", json!([null])),
        (
            "outcome=expired&before=2027-01-04T11:00:30+02:00",
            json!(["agt_ada"]),
        ),
        ("stage=elsewhere", json!([])),
        ("since=2027-01-04%2009:00:30", json!([null, "agt_bob"])),
        ("since=2028-01-01&before=2027-01-01", json!([])),
    ] {
        let page = rig.get(&format!("/v1/decisions?{query}")).await;
        let chosen = page["decisions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["chosen"])
            .collect_vec();
        assert_eq!(json!(chosen), wanted, "{query}");
    }
    assert!(
        rig.cloud
            .take_calls()
            .iter()
            .all(|call| call.operation != "Scan")
    );
}
