//! Many passes at once, with only the table's conditions between them.

use std::time::Duration;

use dispatch::Scope;
use placement::{AgentId, BoardId, CardRef, Limit};
use sim::{Agent, Card, Ending, Kind};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::rig::{Rig, wait};

const RACERS: usize = 32;
const QUICK_ROUNDS: usize = 3;
const MANY_ROUNDS: usize = 200;

/// Only the racers place cards: no event is delivered, and no sweep is due.
async fn quiet_rig(settings: &[(&str, &str)]) -> Rig {
    let rig =
        Rig::start_with(&[settings, &[("SUPERDISPATCH_SWEEP_SECONDS", "3600")]].concat()).await;
    rig.cut_relay();
    rig
}

/// Runs the passes at once. They start a few milliseconds apart, so that each round interleaves differently.
async fn race(rig: &Rig, scopes: impl IntoIterator<Item = Scope>) {
    let racers = scopes.into_iter().map(|scope| {
        let (dispatcher, head_start) = (rig.dispatcher(), rig.effects.chance.draw::<u64>() % 12);
        async move {
            sleep(Duration::from_millis(head_start)).await;
            dispatcher.run(scope).await.unwrap();
        }
    });
    JoinSet::from_iter(racers).join_all().await;
}

fn one(card: &CardRef) -> Scope {
    Scope {
        cards: vec![card.clone()],
        ..Scope::default()
    }
}

fn new_cards(rig: &Rig, board: &BoardId, count: usize) -> Vec<CardRef> {
    (0..count)
        .map(|_| rig.world().add_card(board, Card::titled("Contested")))
        .collect()
}

/// Ends the round: each held card is claimed and finished, and the others are archived.
async fn finish(rig: &Rig, cards: &[CardRef]) {
    for card in cards {
        let holder: Option<AgentId> = rig.holder(card);
        match holder {
            Some(agent) => {
                rig.world().claim(&agent, &card.board_id);
                rig.world().end_run(card, Ending::Completed);
            }
            None => rig.world().archive(card),
        }
    }
    rig.dispatcher()
        .run(Scope {
            cards: cards.to_vec(),
            ..Scope::default()
        })
        .await
        .unwrap();
    wait(10).await;
}

async fn race_for_one_agent(rounds: usize) {
    let rig = quiet_rig(&[]).await;
    let ([board], _) = rig.boards_of_one_agent().await;
    for round in 1..=rounds {
        let cards = new_cards(&rig, &board, RACERS);
        race(&rig, cards.iter().map(one)).await;
        assert_eq!(
            (rig.world().live_holds().len(), rig.sim.requests(Kind::Hold)),
            (1, round)
        );
        finish(&rig, &cards).await;
    }
    assert_eq!(rig.decisions_where("").await.len(), rounds);
}

async fn race_for_one_card(rounds: usize) {
    let rig = quiet_rig(&[]).await;
    let (board, _) = rig.staffed_board(["ada", "bob", "cyd"]).await;
    let sweep = Scope {
        boards: vec![board.clone()],
        ..Scope::default()
    };
    for round in 1..=rounds {
        let cards = new_cards(&rig, &board, 1);
        // Two of the racers are sweeps.
        race(
            &rig,
            (0..RACERS).map(|racer| {
                if racer < 2 {
                    sweep.clone()
                } else {
                    one(&cards[0])
                }
            }),
        )
        .await;
        assert_eq!(
            (rig.world().live_holds().len(), rig.sim.requests(Kind::Hold)),
            (1, round)
        );
        finish(&rig, &cards).await;
    }
    assert_eq!(rig.decisions_where("").await.len(), rounds);
}

#[tokio::test(start_paused = true)]
async fn of_32_passes_that_race_for_one_agent_one_wins() {
    race_for_one_agent(QUICK_ROUNDS).await;
}

#[tokio::test(start_paused = true)]
async fn of_32_passes_that_race_for_one_card_one_wins() {
    race_for_one_card(QUICK_ROUNDS).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes: .ci/checks/faults.sh runs it"]
async fn one_agent_has_one_winner_in_each_of_hundreds_of_races() {
    race_for_one_agent(MANY_ROUNDS).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes: .ci/checks/faults.sh runs it"]
async fn one_card_has_one_winner_in_each_of_hundreds_of_races() {
    race_for_one_card(MANY_ROUNDS).await;
}

#[tokio::test(start_paused = true)]
async fn passes_that_race_against_a_policy_limit_never_exceed_it_even_across_a_restart() {
    const LIMIT: u32 = 3;
    let rig = quiet_rig(&[("SUPERDISPATCH_POLICY", "on")]).await;
    rig.world().policy_version = Some(1);
    let board = rig.world().add_simple_board("Web");
    let limits = vec![Limit {
        id: "daily".into(),
        max_runs: LIMIT,
        window_hours: 24,
    }];
    rig.world().add_agent(Agent {
        limits,
        ..Agent::new("ada").on(&board)
    });
    rig.world()
        .add_agent(Agent::new("writer").can(&["docs"]).on(&board));
    rig.opt_in(&board).await;

    for round in 1..=LIMIT + 2 {
        let cards = new_cards(&rig, &board, 8);
        race(&rig, cards.iter().map(one)).await;
        assert_eq!(rig.world().hold_history().len(), round.min(LIMIT) as usize);
        finish(&rig, &cards).await;
        rig.restart().await;
    }
}
