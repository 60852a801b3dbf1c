use itertools::Itertools;
use placement::Listed;
use serde_json::{Value, json};
use store::decisions::Listing;

use super::{A_FIRING, Shop, pages, rows};
use crate::rig::wait;

#[tokio::test(start_paused = true)]
async fn rows_say_how_runs_ended_and_pages_of_any_size_hold_each_once() {
    let shop = Shop::open(&[("SUPERDISPATCH_LEARNED", "shadow")]).await;
    shop.history(1).await;
    shop.one_card().await;
    wait(A_FIRING).await;
    shop.rig.ready_card(&shop.board).await;

    let whole = shop.rig.get("/v1/dataset?format=json").await;
    let all = whole["rows"].as_array().unwrap();
    let chosen = all.iter().filter(|row| row["chosen"] == true);
    assert_eq!(
        Value::from_iter(chosen.map(|row| json!([
            row["agentId"],
            row["target"],
            row["run"],
            row["success"]
        ]))),
        json!([
            ["agt_ada", 1, "failed", 0],
            ["agt_bob", 1, "succeeded", 1],
            ["agt_ada", 1, "failed", 0]
        ])
    );
    assert_eq!(
        (all.len(), &whole["schema"], whole.get("nextCursor")),
        (6, &json!(1), None)
    );
    for limit in 1..=7 {
        assert_eq!(
            &rows(&pages(&shop.rig, &format!("limit={limit}")).await),
            all,
            "limit {limit}"
        );
    }
    let since = format!("since={}", all[4]["createdAt"].as_str().unwrap());
    assert_eq!(rows(&pages(&shop.rig, &since).await), all[4..]);
}

#[tokio::test(start_paused = true)]
async fn a_dataset_too_large_for_one_answer_is_refused_with_the_way_to_get_all_of_it() {
    const AGENTS: usize = 6000;
    let shop = Shop::open(&[]).await;
    shop.one_card().await;
    let store = shop.rig.dispatcher().store;
    let mut records = store
        .decision_page(Listing::default(), 1)
        .await
        .unwrap()
        .records;
    let listed = |number| Listed {
        agent_id: format!("agt_{number}").as_str().into(),
        principal_id: None,
        capable: true,
    };
    records[0].candidates.workspace = (0..AGENTS).map(listed).collect();
    store.put_decisions(&records).await.unwrap();

    let (status, refusal) = shop.rig.call("GET", "/v1/dataset", Value::Null).await;
    assert!(
        status == 422 && refusal["error"].as_str().unwrap().contains("cursor=start"),
        "{status}"
    );
    let pages = pages(&shop.rig, "").await;
    assert!(
        pages.len() > 1
            && pages
                .iter()
                .all(|page| json!(page).to_string().len() < 5_000_000)
    );
    let agents = rows(&pages)
        .iter()
        .map(|row| row["agentId"].to_string())
        .collect_vec();
    assert_eq!((agents.len(), agents.iter().all_unique()), (AGENTS, true));
}
