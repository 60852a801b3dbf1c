//! Opting out, pausing and draining while a card is held.

use serde_json::{Value, json};

use crate::rig::{Rig, wait};

#[tokio::test(start_paused = true)]
async fn stopping_a_board_clears_its_hold_closes_its_window_and_makes_no_new_hold_until_it_resumes()
{
    for (stop, path, resume) in [
        ("DELETE", "/v1/boards/ID", "PUT"),
        ("PUT", "/v1/boards/ID/pause", "DELETE"),
        ("PUT", "/v1/pause", "DELETE"),
    ] {
        let rig = Rig::start().await;
        let (board, _) = rig.staffed_board(["ada", "bob"]).await;
        let path = path.replace("ID", board.as_str());
        let card = rig.ready_card(&board).await;
        let state = || {
            (
                rig.holder(&card).is_some(),
                rig.world().board(&board).window_seconds,
            )
        };
        assert_eq!(state(), (true, 10));

        rig.ok(stop, &path, Value::Null).await;
        wait(5).await;
        assert_eq!(state(), (false, 0), "{stop} {path}");
        wait(100).await;
        assert_eq!(
            rig.story(&card).await,
            ["agt_ada superseded board-stopped"],
            "{stop} {path}"
        );

        rig.ok(resume, &path, Value::Null).await;
        wait(5).await;
        assert_eq!(state(), (true, 10), "{resume} {path}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_ends_by_itself() {
    let rig = Rig::start().await;
    let (board, [ada, _]) = rig.staffed_board(["ada", "bob"]).await;
    let until = rig.effects.clock.now() + placement::rules::seconds(60);
    rig.ok("PUT", "/v1/pause", json!({"until": until})).await;
    let card = rig.ready_card(&board).await;
    wait(55).await;
    assert_eq!(rig.holds(&card), []);
    wait(40).await;
    assert_eq!(
        (rig.holder(&card), rig.world().board(&board).window_seconds),
        (Some(ada), 10)
    );
}

#[tokio::test(start_paused = true)]
async fn an_agent_drained_during_its_hold_is_not_blamed_and_gets_no_other_until_the_drain_ends() {
    let rig = Rig::start().await;
    let ([board], ada) = rig.boards_of_one_agent().await;
    let (held, next) = (rig.ready_card(&board).await, rig.ready_card(&board).await);
    let drain = format!("/v1/agents/{ada}/drain");
    rig.ok("PUT", &drain, Value::Null).await;
    wait(120).await;
    assert_eq!(
        rig.story(&held).await[0],
        "agt_ada superseded agent-drained"
    );
    assert_eq!(rig.world().hold_history().len(), 1);

    rig.ok("DELETE", &drain, Value::Null).await;
    wait(35).await;
    assert_eq!(rig.holder(&next), Some(ada));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_board_settles_its_hold_and_stops_no_other_board() {
    let rig = Rig::start().await;
    let ([doomed, other], ada) = rig.boards_of_one_agent().await;
    let (held, waiting) = (rig.ready_card(&doomed).await, rig.ready_card(&other).await);
    rig.world().board_mut(&doomed).deleted = true;
    wait(100).await;
    assert_eq!(rig.story(&held).await, ["agt_ada superseded card-gone"]);
    assert_eq!(rig.holder(&waiting), Some(ada));
}
