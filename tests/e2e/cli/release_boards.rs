//! `superdispatch release-boards`, with no dispatcher and no table.

use sim::{Fault, Kind};

use super::*;

/// The boards "Web" and "Docs" as a dead dispatcher left them: each with a window and a held card.
struct Abandoned {
    sim: Sim,
    suite: Server,
    cards: [CardRef; 2],
}

impl Abandoned {
    fn new() -> Self {
        let sim = Sim::new(Clock::System, 1);
        let cards = ["Web", "Docs"].map(|name| {
            let mut world = sim.world();
            let board = world.add_simple_board(name);
            let agent = world.add_agent(Agent::new(name).on(&board));
            let card = world.add_card(&board, Card::titled("Fix the login page"));
            world.board_mut(&board).window_seconds = 10;
            world.hold(&card, &agent, 300, "pld_1").unwrap();
            card
        });
        Self {
            suite: sim.listen(0).unwrap(),
            sim,
            cards,
        }
    }

    async fn release(&self, words: &[&str]) -> Ran {
        ran(command("superdispatch")
            .arg("release-boards")
            .args(words)
            .envs(sim::settings(&self.suite.url)))
        .await
    }

    /// Each board's window, and whether its card is held.
    fn state(&self) -> [(u32, bool); 2] {
        let world = self.sim.world();
        self.cards.each_ref().map(|card| {
            (
                world.board(&card.board_id).window_seconds,
                world.holder(card).is_some(),
            )
        })
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_only_previews_until_told_yes_and_then_frees_the_boards_named_or_all() {
    let boards = Abandoned::new();
    assert_line(&boards.release(&[]).await.out, &["Docs", "10s", " 1 "]);
    assert_eq!(boards.release(&["--yes", "web", "Wbe"]).await.code, Some(5));
    assert_eq!(boards.state(), [(10, true), (10, true)]);

    assert_eq!(boards.release(&["--yes", "web"]).await.code, Some(0));
    assert_eq!(boards.state(), [(0, false), (10, true)]);
    assert_eq!(boards.release(&["--yes"]).await.code, Some(0));
    assert_eq!(boards.state(), [(0, false), (0, false)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn holds_that_another_principal_made_stay() {
    let boards = Abandoned::new();
    let ran = boards
        .release(&["--yes", "--json", "--principal", "prn_00000000000000000bad"])
        .await;
    assert_eq!(
        serde_json::from_str::<Value>(&ran.out).unwrap()["boards"][0]["otherHolds"],
        1
    );
    assert_eq!(boards.state(), [(0, true), (0, true)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_step_fails_the_command_and_stops_no_other() {
    let boards = Abandoned::new();
    boards
        .sim
        .set_faults(|call, _| (call.kind == Kind::SetWindow).then_some(Fault::Fail(500)));
    let ran = boards.release(&["--yes"]).await;
    assert_eq!(
        (ran.code, ran.err.as_str()),
        (Some(1), "error: 2 of 2 boards may still delay cards\n")
    );
    assert_line(&ran.out, &["Web", "cannot set the window"]);
    assert_eq!(boards.state(), [(10, false), (10, false)]);
}
