//! `suggestions` and `stats`.

use std::time::Duration;

use effects::{Chance, Clock, Effects};
use placement::{CardEvent, EventKind, Totals};
use serde_json::json;
use store::Store;

use super::{Desk, assert_line};

/// The desk's table, so that a test need not wait a minute for advice or a sweep for a count.
async fn store(desk: &Desk) -> Store {
    let effects = Effects {
        clock: Clock::System,
        chance: Chance::seeded(2),
        http: desk.sim.transport(),
    };
    Store::new(
        desk.cloud.aws(&effects).await.table(local::TABLE),
        effects.chance,
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_suggestion_is_listed_shown_and_dismissed() {
    let desk = Desk::start().await;
    let found = json!([{"kind": "add-station", "stageKey": "build", "rationale": "No gpu.", "howToApply": "Buy one."}]);
    let found = serde_json::from_value(found).unwrap();
    store(&desk)
        .await
        .refresh_suggestions(&desk.board, found, Clock::System.now())
        .await
        .unwrap();

    assert_line(
        &desk.ok("suggestions --board web").await,
        &["add-station", "/ build", "open", "No gpu."],
    );
    let listed = desk.json("suggestions --kind ADD-STATION").await;
    let id = listed["suggestions"][0]["id"].as_str().unwrap();
    assert_line(
        &desk.ok(&format!("suggestions show {id}")).await,
        &["To do", "Buy one."],
    );
    assert!(
        desk.ok(&format!("suggestions --json dismiss {id}"))
            .await
            .contains(r#""dismissedAt":""#)
    );
    assert_eq!(desk.ok("suggestions").await, "No suggestions.\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn stats_take_a_span_and_a_boards_name() {
    let desk = Desk::start().await;
    let what = EventKind::Pulled {
        by: Some("agt_ada".into()),
        defeated: Vec::new(),
        ready_for: Some(Duration::from_secs(2)),
    };
    let at = Clock::System.now() - Duration::from_hours(50);
    let pulled = CardEvent {
        card: desk.add_card("Fix the login page"),
        stage: "build".into(),
        at,
        what,
    };
    let work = Totals {
        finished: 3,
        parked: 1,
        runs: 5,
        spend_usd: 1.5,
        unpriced_runs: 1,
        from: None,
    };
    let store = store(&desk).await;
    store.count(&[pulled]).await.unwrap();
    store.count_work(&desk.board, &[(at, work)]).await.unwrap();

    assert_line(
        &desk.ok("stats --board web --since 3d").await,
        &["this period", "75%", "$1.50+", "$0.50+"],
    );
    assert_line(
        &desk.ok("stats --board web --since 3d --by agent").await,
        &["agt_ada", "2.0 s / 2.0 s"],
    );
    assert_eq!(
        desk.json("stats --board web").await["total"]["pulledFirst"],
        0
    );
}
