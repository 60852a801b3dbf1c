//! One live hold per agent, when answers are lost, writes land late and workers die.
//!
//! The rig fails any test in which an agent had two. Each test here keeps a second card waiting for the agent.

use std::time::Duration;

use placement::{AgentId, BoardId, CardRef};
use serde_json::Value;
use sim::{Agent, Card, Ending, Fault, Kind, Stage};
use wire::queue::Work;

use crate::rig::{AwsCall, AwsFault, Rig, wait, within};

const LATE: Duration = Duration::from_secs(12);

/// Sweeps are frequent, so that the waiting card takes any chance that it is given.
async fn contended() -> (Rig, [BoardId; 2], AgentId) {
    let rig = Rig::start_with(&[("SUPERDISPATCH_SWEEP_SECONDS", "5")]).await;
    let (boards, ada) = rig.boards_of_one_agent().await;
    (rig, boards, ada)
}

fn held_cards(rig: &Rig) -> Vec<CardRef> {
    rig.world()
        .hold_history()
        .iter()
        .map(|span| span.card.clone())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_lands_unanswered_is_recognised_and_no_second_card_is_held() {
    for fault in [
        Fault::SlowReply(Duration::from_mins(1)),
        Fault::LandAndFail(502),
        Fault::LandLate(LATE),
    ] {
        let (rig, [board, other], ada) = contended().await;
        rig.sim.fail_next(Kind::Hold, fault.clone());
        let card = rig.ready_card(&board).await;
        rig.ready_card(&other).await;
        wait(30).await;
        assert_eq!(
            (held_cards(&rig), rig.sim.requests(Kind::Hold)),
            (vec![card.clone()], 1),
            "{fault:?}"
        );

        rig.world().claim(&ada, &board);
        wait(10).await;
        assert_eq!(rig.story(&card).await, ["agt_ada claimed"], "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_comes_just_before_the_move_is_recorded_as_the_winners() {
    let rig = Rig::start().await;
    let (board, [ada, _]) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    rig.sim.set_faults(move |call, world| {
        if call.kind == Kind::Hold {
            world.claim(&ada, &board);
        }
        None
    });
    wait(90).await;
    assert_eq!(
        rig.story(&card).await,
        ["agt_ada claimed", "agt_bob not-reserved refused"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_dies_between_commit_and_hold_leaves_agent_and_card_free_once_the_doubt_ends()
{
    let (rig, [board, _], _) = contended().await;
    rig.cloud
        .fail_next(AwsCall::commits_placement, AwsFault::SlowReply(LATE));
    let card = rig.ready_card(&board).await;
    rig.restart().await;
    wait(15).await;
    assert_eq!(rig.sim.requests(Kind::Hold), 0);
    wait(15).await;
    assert_eq!(
        rig.story(&card).await,
        ["agt_ada not-reserved unconfirmed", "agt_ada open"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_hold_is_never_sent_after_its_deadline() {
    let (rig, [board, _], _) = contended().await;
    rig.cloud.fail_next(
        AwsCall::commits_placement,
        AwsFault::SlowReply(Duration::from_millis(2500)),
    );
    let card = rig.ready_card(&board).await;
    wait(30).await;
    let decisions = rig.decisions(&card).await;
    assert_eq!(
        (
            decisions.len(),
            decisions[0].reservation,
            rig.sim.requests(Kind::Hold)
        ),
        (2, None, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn every_write_whose_reply_is_lost_is_recognised_on_its_retry() {
    let (rig, [board, _], ada) = contended().await;
    let mut seen = std::collections::HashSet::new();
    rig.cloud.set_faults(move |call| {
        (call.writes_table() && seen.insert(call.body.clone())).then_some(AwsFault::DropReply)
    });
    let card = rig.ready_card(&board).await;
    assert_eq!(rig.world().claim(&ada, &board), Some(card.clone()));
    wait(10).await;
    assert_eq!(rig.story(&card).await, ["agt_ada claimed"]);
    let agents = rig
        .dispatcher()
        .store
        .agents(std::slice::from_ref(&ada))
        .await
        .unwrap();
    assert_eq!(agents[&ada].tally(&board).claimed, 1);
}

#[tokio::test(start_paused = true)]
async fn a_slow_copy_of_a_timer_leaves_the_agents_next_lease_alone() {
    let (rig, [board, other], ada) = contended().await;
    let first = rig.ready_card(&board).await;
    rig.world().claim(&ada, &board);
    rig.world().end_run(&first, Ending::Completed);

    // This copy has read the state, and gets its sight of the claim only once the agent is leased again.
    rig.sim
        .fail_next(Kind::Card, Fault::SlowReply(Duration::from_secs(4)));
    let timer = Work::Timer {
        card: first.clone(),
        due: rig.effects.clock.now(),
    };
    for _ in 0..2 {
        rig.dispatcher()
            .queue
            .send(timer.clone().into(), Duration::ZERO)
            .await
            .unwrap();
        wait(1).await;
    }
    let second = rig.ready_card(&other).await;
    assert_eq!(rig.holder(&second), Some(ada));
    wait(3).await;
    rig.ready_card(&board).await;
    assert_eq!(held_cards(&rig), [first, second]);
}

#[tokio::test(start_paused = true)]
async fn the_lease_outlasts_a_hold_that_is_on_its_way_when_its_board_is_opted_out() {
    let (rig, [board, other], ada) = contended().await;
    rig.sim.fail_next(Kind::Hold, Fault::LandLate(LATE));
    let (late, waiting) = (rig.ready_card(&board).await, rig.ready_card(&other).await);
    rig.ok("DELETE", &format!("/v1/boards/{board}"), Value::Null)
        .await;
    within(45, || rig.holder(&waiting).as_ref() == Some(&ada)).await;
    assert_eq!(held_cards(&rig), [late, waiting]);
}

#[tokio::test(start_paused = true)]
async fn the_lease_lasts_as_long_as_a_hold_that_lands_at_the_cards_next_stage() {
    let (rig, [other, _], ada) = contended().await;
    let board = rig.world().add_board(
        "Two lanes",
        [Stage::lane("build", "code"), Stage::lane("test", "code")],
    );
    rig.world().set_row(&board, &ada, sim::Row::Enabled);
    let puller = rig.world().add_agent(Agent::new("zed").on(&board));
    rig.opt_in(&board).await;

    rig.sim
        .fail_next(Kind::Hold, Fault::LandLate(Duration::from_secs(14)));
    let card = rig.ready_card(&board).await;
    let waiting = rig.ready_card(&other).await;
    wait(9).await;
    assert_eq!(rig.world().claim(&puller, &board), Some(card.clone()));
    rig.world().end_run(&card, Ending::Completed);
    within(5, || rig.holder(&card).as_ref() == Some(&ada)).await;
    within(120, || rig.holder(&waiting).as_ref() == Some(&ada)).await;
}

#[tokio::test(start_paused = true)]
async fn the_lease_lasts_through_a_hold_that_revives_when_its_card_is_moved_back() {
    let (rig, [board, other], ada) = contended().await;
    let (card, waiting) = (rig.ready_card(&board).await, rig.ready_card(&other).await);
    rig.world().move_card(&card, "done");
    wait(30).await;
    rig.world().move_card(&card, "build");
    assert_eq!(rig.holder(&card), Some(ada.clone()));
    rig.world().archive(&card);
    // The table never deletes an expired item, so this also takes a lease that has merely run out.
    within(60, || rig.holder(&waiting).as_ref() == Some(&ada)).await;
}

#[tokio::test(start_paused = true)]
async fn an_agent_whose_hold_a_person_clears_is_freed_without_blame() {
    let (rig, [board, other], ada) = contended().await;
    let card = rig.ready_card(&board).await;
    let waiting = rig.world().add_card(&other, Card::titled("Next"));
    rig.world().clear_hold(&card);
    within(15, || rig.holder(&waiting).as_ref() == Some(&ada)).await;
    assert_eq!(rig.story(&card).await[0], "agt_ada superseded hold-cleared");
}

#[tokio::test(start_paused = true)]
async fn items_expire_by_a_time_in_seconds() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_RETENTION_DAYS", "30")]).await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    rig.ready_card(&board).await;
    let bodies = rig
        .cloud
        .take_calls()
        .into_iter()
        .map(|call| call.body)
        .collect::<String>();
    let number = |rest: &str| {
        rest.split('"').next().unwrap().parse::<i64>().unwrap() - sim::EPOCH.as_seconds()
    };
    let lives: Vec<_> = bodies
        .split(r#""expires":{"N":""#)
        .skip(1)
        .map(number)
        .collect();
    assert!(
        !lives.is_empty() && lives.iter().all(|life| (30..400 * 86_400).contains(life)),
        "{lives:?}"
    );
}
