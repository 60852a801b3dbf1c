//! An agent that holds one card: when that hold gives way to another card, and how soon the agent is free again.

use placement::{BoardId, CardRef};
use sim::{Agent, Card, Ending, Kind};

use crate::rig::{Rig, wait, within};

async fn card_of_priority(rig: &Rig, board: &BoardId, priority: f64) -> CardRef {
    let card = rig.world().add_card(
        board,
        Card {
            priority,
            ..Card::titled("Work")
        },
    );
    wait(1).await;
    card
}

#[tokio::test(start_paused = true)]
async fn a_hold_gives_way_without_blame_to_a_card_that_pull_would_take_first() {
    let rig = Rig::start().await;
    let ([board], ada) = rig.boards_of_one_agent().await;
    let routine = card_of_priority(&rig, &board, 0.0).await;
    let urgent = card_of_priority(&rig, &board, 100.0).await;
    assert_eq!(rig.story(&routine).await, ["agt_ada superseded gave-way"]);
    assert_eq!(rig.world().claim(&ada, &board), Some(urgent.clone()));

    // The agent has not had its turn at the routine card, so that is held for it again.
    rig.world().end_run(&urgent, Ending::Completed);
    within(10, || rig.holder(&routine) == Some(ada.clone())).await;
    assert_eq!(rig.decisions(&routine).await[1].tier.unwrap().step, 1);
}

#[tokio::test(start_paused = true)]
async fn a_hold_stands_if_the_urgent_card_has_another_agent_or_comes_later_in_pulls_order() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let routine = card_of_priority(&rig, &board, 0.0).await;
    let urgent = card_of_priority(&rig, &board, 100.0).await;
    let later = card_of_priority(&rig, &board, 0.0).await;
    let holders = [&routine, &urgent, &later].map(|card| rig.holder(card).is_some());
    assert_eq!(
        (holders, rig.sim.requests(Kind::Release)),
        ([true, true, false], 0)
    );
}

#[tokio::test(start_paused = true)]
async fn the_least_urgent_hold_is_the_one_that_gives_way() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let mut cards = Vec::new();
    for priority in [1.0, 5.0, 9.0] {
        cards.push(card_of_priority(&rig, &board, priority).await);
    }
    let held: Vec<_> = cards
        .iter()
        .map(|card| rig.holder(card).is_some())
        .collect();
    assert_eq!(held, [false, true, true]);
}

#[tokio::test(start_paused = true)]
async fn a_hold_gives_way_to_another_boards_card_only_under_priority_fairness() {
    for (fairness, gives_way) in [("round-robin", false), ("priority", true)] {
        let rig = Rig::start_with(&[("SUPERDISPATCH_FAIRNESS", fairness)]).await;
        let ([first, second], _) = rig.boards_of_one_agent().await;
        card_of_priority(&rig, &first, 0.0).await;
        let urgent = card_of_priority(&rig, &second, 100.0).await;
        assert_eq!(rig.holder(&urgent).is_some(), gives_way, "{fairness}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_has_claimed_and_finished_is_free_before_its_holds_look() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let ([first, second], ada) = rig.boards_of_one_agent().await;
    let announced = async |board| {
        let card = rig.world().add_card(board, Card::titled("Work"));
        rig.deliver("card.ready", &card).await;
        wait(1).await;
        card
    };
    let quick = announced(&first).await;
    rig.world().claim(&ada, &first);
    rig.world().end_run(&quick, Ending::Completed);
    let next = announced(&second).await;
    assert_eq!(rig.holder(&next), Some(ada));
    assert_eq!(rig.story(&quick).await, ["agt_ada claimed"]);
}

#[tokio::test(start_paused = true)]
async fn no_hold_is_looked_at_while_an_agent_that_is_as_good_is_free() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob", "cyd"]).await;
    rig.ready_card(&board).await;
    rig.sim.take_requests();
    rig.ready_card(&board).await;
    assert_eq!(rig.sim.requests(Kind::Card), 1);
}

#[tokio::test(start_paused = true)]
async fn an_agent_with_room_for_four_is_held_for_each_card_soon_after_it_claims_the_last() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_CANDIDATES", "all")]).await;
    let board = rig.world().add_simple_board("Web");
    let ada = rig.world().add_agent(Agent {
        concurrency: 4,
        ..Agent::new("ada")
    });
    rig.world().add_agent(Agent::new("writer").can(&["docs"]));
    // An agent off the roster is healthy only once it has run.
    rig.world()
        .add_past_card(&board, Card::default(), &[(&ada, Ending::Completed)]);
    rig.opt_in(&board).await;
    let cards = [(); 4].map(|()| rig.world().add_card(&board, Card::titled("Work")));
    for card in cards {
        within(4, || rig.holder(&card).is_some()).await;
        assert_eq!(rig.world().claim(&ada, &board), Some(card));
    }
}
