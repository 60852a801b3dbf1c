//! Whether read routes slow down as decisions pile up.

use std::time::{Duration, Instant};

use effects::Chance;
use placement::{CardRef, Decision};
use store::decisions::Record;

use crate::fleet::{Fleet, median};

const SAMPLES: usize = 21;

/// Stores copies of `originals`, each for a card of its own and a second older than the last.
pub async fn pile_up(fleet: &Fleet, originals: &[Record], numbers: std::ops::Range<u64>) {
    let ids = Chance::seeded(numbers.start);
    let copy = |(number, original): (u64, &Record)| {
        let created_at = original.decision.created_at - Duration::from_secs(number);
        let decision = Decision {
            id: ids.id(),
            card_id: ids.id(),
            created_at,
            ..original.decision.clone()
        };
        Record {
            decision,
            ..original.clone()
        }
    };
    for part in &itertools::Itertools::chunks(numbers.zip(originals.iter().cycle()).map(copy), 1000)
    {
        fleet
            .host
            .dispatcher
            .store
            .put_decisions(&part.collect::<Vec<_>>())
            .await
            .unwrap();
    }
}

async fn time(fleet: &Fleet, paths: &[String]) -> Vec<Duration> {
    let mut medians = Vec::new();
    for path in paths {
        let mut samples = Vec::new();
        for _ in 0..SAMPLES {
            let started = Instant::now();
            fleet.get(path).await;
            samples.push(started.elapsed());
        }
        medians.push(median(samples));
    }
    medians
}

pub async fn routes() {
    let folder = tempfile::tempdir().unwrap();
    let mut fleet = Fleet::on_file(folder.path()).await;
    fleet.staff(2, 5, |agent| agent).await;
    fleet.fill(5);
    fleet.sweep().await;
    fleet.claim_all();
    fleet.fill(5);
    fleet.sweep().await;

    let listed: serde_json::Value =
        serde_json::from_slice(fleet.get("/v1/decisions").await.body()).unwrap();
    let mut originals = Vec::new();
    for decision in listed["decisions"].as_array().unwrap() {
        let id = decision["id"].as_str().unwrap().parse().unwrap();
        originals.extend(fleet.host.dispatcher.store.decision(&id).await.unwrap());
    }
    let Decision { id, chosen, .. } = &originals[0].decision;
    let (CardRef { board_id, card_id }, agent) =
        (originals[0].decision.card(), chosen.as_ref().unwrap());
    let other_board = fleet
        .boards
        .iter()
        .find(|board| **board != board_id)
        .unwrap();
    let paths = [
        "/v1/boards".to_owned(),
        "/v1/decisions".to_owned(),
        format!("/v1/decisions/{id}"),
        format!("/v1/decisions?board={board_id}"),
        format!("/v1/decisions?board={board_id}&card={card_id}"),
        format!("/v1/decisions?agent={agent}"),
        format!("/v1/decisions?agent={agent}&outcome=expired"),
        format!("/v1/decisions?board={board_id}&outcome=claimed"),
        format!("/v1/decisions?board={other_board}&agent={agent}"),
        "/v1/decisions?outcome=claimed".to_owned(),
        "/v1/decisions?reason=none-eligible".to_owned(),
        format!("/v1/boards/{board_id}/cards/{card_id}/why"),
        "/v1/plan".to_owned(),
        "/v1/cards".to_owned(),
        "/v1/status".to_owned(),
        "/v1/stats".to_owned(),
        "/v1/suggestions".to_owned(),
        "/v1/models".to_owned(),
        "/v1/dataset?limit=500".to_owned(),
    ];

    pile_up(&fleet, &originals, originals.len() as u64..1000).await;
    let few = time(&fleet, &paths).await;
    pile_up(&fleet, &originals, 1000..100_000).await;
    let many = time(&fleet, &paths).await;
    for ((path, few), many) in paths.iter().zip(few).zip(many) {
        println!(
            "{few:>9.1?} with 1,000, {many:>9.1?} with 100,000, {:.1}x: {path}",
            many.div_duration_f64(few)
        );
    }
}
