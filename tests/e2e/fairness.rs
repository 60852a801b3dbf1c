//! No card is kept waiting by the cards around it.

use sim::{Agent, Card, Ending, Stage};

use crate::rig::{Rig, wait, within};

#[tokio::test(start_paused = true)]
async fn a_card_behind_many_that_nobody_can_do_is_placed_in_the_same_pass() {
    let rig = Rig::start().await;
    let board = rig.world().add_board(
        "Web",
        [Stage::lane("rare", "cobol"), Stage::lane("build", "code")],
    );
    let [ada, _] = ["ada", "bob"].map(|name| rig.world().add_agent(Agent::new(name).on(&board)));
    for _ in 0..40 {
        rig.world()
            .add_card(&board, Card::titled("Port the ledger"));
    }
    let card = rig
        .world()
        .add_card(&board, Card::titled("Fix a typo").at("build"));
    rig.opt_in(&board).await;
    assert_eq!(rig.holder(&card), Some(ada));
}

#[tokio::test(start_paused = true)]
async fn a_board_with_one_card_is_served_in_the_first_round_beside_a_board_with_a_thousand() {
    let rig = Rig::start().await;
    rig.cut_relay();
    let (crowded, agents) = rig.staffed_board(["ada", "bob"]).await;
    let quiet = rig.world().add_simple_board("Quiet");
    for agent in &agents {
        rig.world().set_row(&quiet, agent, sim::Row::Enabled);
    }
    rig.opt_in(&quiet).await;
    for _ in 0..1000 {
        rig.world().add_card(&crowded, Card::titled("One of many"));
    }
    wait(1).await;
    let lone = rig.ready_card(&quiet).await;
    within(35, || rig.world().live_holds().len() == 2).await;
    assert!(rig.holder(&lone).is_some());
}

#[tokio::test(start_paused = true)]
async fn a_quiet_boards_card_gets_its_turn_while_a_busy_board_streams_events_and_agents_free_up_one_by_one()
 {
    let rig = Rig::start().await;
    let [busy, quiet] = ["Busy", "Quiet"].map(|name| rig.world().add_simple_board(name));
    let agents = ["ada", "bob", "cyd"]
        .map(|name| rig.world().add_agent(Agent::new(name).on(&busy).on(&quiet)));
    rig.opt_in(&busy).await;
    rig.opt_in(&quiet).await;
    let mut running = Vec::new();
    for agent in &agents {
        rig.ready_card(&busy).await;
        running.push(rig.world().claim(agent, &busy).unwrap());
    }
    // All that follows lies between two sweeps, so only events place cards.
    wait(26).await;
    let patient = rig.ready_card(&quiet).await;
    assert_eq!(rig.holder(&patient), None);

    for card in &running[..2] {
        rig.world().end_run(card, Ending::Completed);
        for _ in 0..10 {
            rig.ready_card(&busy).await;
        }
    }
    assert!(
        rig.holder(&patient).is_some(),
        "the busy board got both agents: {:#?}",
        rig.world().live_holds()
    );
}
