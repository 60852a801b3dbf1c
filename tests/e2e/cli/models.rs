//! `superdispatch models` and `superdispatch dataset`.

use sim::Ending;

use super::*;

/// Has two cards held and claimed. One run succeeds, and the other crashes.
async fn two_runs(desk: &Desk) {
    let cards = [
        desk.held_card("Fix the login page").await,
        desk.held_card("Fix the logout page").await,
    ];
    for (card, ending) in cards.iter().zip([Ending::Completed, Ending::Crashed]) {
        let holder = desk.sim.world().holder(card).unwrap();
        desk.sim.world().claim(&holder, &desk.board);
        desk.sim.world().end_run(card, ending);
        desk.sim.world().archive(card);
    }
    eventually(async || {
        desk.ok("boards add web").await;
        (desk.ok("dataset").await.lines().count() == 4).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_is_trained_inspected_and_pinned() {
    let desk = Desk::start_with(&[("SUPERDISPATCH_LEARNED", "on")]).await;
    assert_line(&desk.ok("models").await, &["No models"]);
    assert_eq!(desk.ok("dataset").await, "");
    for (words, code, said) in [
        ("models train", 1, "no-training-rows (0 examples)"),
        ("models show v1", 5, "no such model"),
        ("models pin 1", 5, "no such model"),
        ("models pin best", 2, "a version such as v3"),
    ] {
        let ran = desk.run(words).await;
        assert!(
            ran.code == Some(code) && ran.err.contains(said),
            "{words}: {ran:?}"
        );
    }

    two_runs(&desk).await;
    let rows = desk.ok("dataset --since 1h").await;
    assert!(
        rows.lines()
            .all(|line| line.parse::<Value>().unwrap()["schema"] == 1)
            && rows.lines().count() == 4
    );
    assert_line(
        &desk.ok("models train").await,
        &["Examples", "2: 1 succeeded"],
    );
    assert_line(&desk.ok("models").await, &["v1", "mdl_"]);
    assert_eq!(desk.json("models show V1").await["model"]["version"], 1);
    assert_line(
        &desk.ok("models report 1").await,
        &["Why", "2 examples and needs 500"],
    );
    assert_line(
        &desk.ok("models pin v1").await,
        &["on, model v1 places (pinned)"],
    );
    assert_line(
        &desk.ok("models pin Formula").await,
        &["on, formula places (pinned)"],
    );
    assert_line(
        &desk.ok("models unpin").await,
        &["on, formula places (too-few-rows)"],
    );
    assert_line(&desk.ok("models status").await, &["Challenger", "v1"]);
}
