//! Exports what `.ci/checks/learning_agreement.py` checks: a simulated fleet's dataset, model and scores.

use std::path::PathBuf;

use learning::Case;
use placement::Estimate;
use serde_json::{Value, from_value, json};
use sim::{Agent, Card};

use super::{A_FIRING, Shop, pages, rows};
use crate::rig::wait;

#[tokio::test(start_paused = true)]
#[ignore = "its files are for scikit-learn: .ci/checks/learning.sh runs both"]
async fn a_fleets_dataset_has_exactly_the_examples_that_its_model_learnt_from() {
    let Shop { rig, board, .. } = &Shop::open(&[
        ("SUPERDISPATCH_SWEEP_SECONDS", "30"),
        ("SUPERDISPATCH_LEARNED", "shadow"),
    ])
    .await;
    let boards = vec![board.clone(), rig.world().add_simple_board("Docs")];
    for (name, success_rate) in [("cy", 0.95), ("di", 0.8), ("ed", 0.6), ("flo", 0.3)] {
        let agent = Agent {
            boards: boards.clone(),
            success_rate,
            run_spread: 0.5,
            ..Agent::new(name).pulling()
        };
        rig.world().add_agent(agent);
    }
    rig.opt_in(&boards[1]).await;
    for (number, board) in boards.iter().cycle().take(400).enumerate() {
        let card = Card {
            labels: vec![["ui", "api", "db"][number % 3].to_owned()],
            priority: f64::from(number % 7 == 0),
            ..Card::titled("Fix the login page")
        };
        rig.world().add_card(board, card);
        wait(30).await;
    }
    wait(3 * A_FIRING).await;

    let model = rig.ok("POST", "/v1/models/train", Value::Null).await["model"].take();
    let scorer = rig
        .dispatcher()
        .store
        .scorer(from_value(model["version"].clone()).unwrap())
        .await
        .unwrap();
    let pages = pages(rig, "").await;
    let score = |row: &Value| {
        let (agent, board, stage, features, card) = from_value(json!([
            row["agentId"],
            row["boardId"],
            row["stageKey"],
            row["features"],
            row["card"]
        ]))
        .unwrap();
        let estimate: Option<Estimate> = from_value(row["estimate"].clone()).unwrap();
        scorer.score(Case {
            agent: &agent,
            board: &board,
            stage: &stage,
            card: &card,
            features: &features,
            estimate: estimate.as_ref(),
        })
    };
    let scores: Vec<_> = rows(&pages)
        .iter()
        .filter(|row| !row["success"].is_null())
        .map(score)
        .collect();
    assert_eq!(model["rows"], scores.len());

    let Some(folder) = std::env::var_os("LEARNING_EXPORT").map(PathBuf::from) else {
        return;
    };
    for (name, text) in [
        ("dataset.jsonl", pages.concat()),
        ("model.json", model.to_string()),
        ("scores.json", json!(scores).to_string()),
    ] {
        std::fs::write(folder.join(name), text).unwrap();
    }
}
