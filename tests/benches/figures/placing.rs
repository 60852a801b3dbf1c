//! How soon cards are held, in real time, with the table on file.

use std::time::Duration;

use sim::Card;

use crate::fleet::{Fleet, median};

pub async fn events() {
    for agents in [5, 50, 1000] {
        let folder = tempfile::tempdir().unwrap();
        let mut fleet = Fleet::on_file(folder.path()).await;
        fleet.staff(1, agents, |agent| agent).await;
        let mut waits = Vec::new();
        for _ in 0..agents.min(41) {
            let card = fleet
                .sim
                .world()
                .add_card(&fleet.boards[0], Card::titled("Fix the login page"));
            let sent_at = fleet.clock.now();
            fleet.relay().await;
            tokio::time::sleep(Duration::from_millis(200)).await;
            let held_at = fleet
                .sim
                .world()
                .hold_history()
                .iter()
                .find(|span| span.card == card)
                .unwrap()
                .from;
            waits.push(held_at.since(sent_at));
        }
        println!(
            "card.ready to hold, {agents} agents on the board: median {:?}",
            median(waits)
        );
    }
}

pub async fn sweeps() {
    for (boards, cards, agents) in [
        (1, 10, 10),
        (10, 20, 20),
        (50, 40, 20),
        (125, 20, 20),
        (250, 20, 20),
        (500, 20, 20),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut fleet = Fleet::on_file(folder.path()).await;
        fleet.staff(boards, agents, |agent| agent).await;
        fleet.fill(cards);
        let mut parts = Vec::new();
        for boards in fleet.parts() {
            parts.push(fleet.sweep_part(boards).await);
            // Else this would time the looks at thousands of no-shows, which are another function's work.
            fleet.claim_all();
        }
        let holds = fleet.sim.world().hold_history().len();
        assert!(
            holds >= boards * cards.min(agents),
            "only {holds} holds were made"
        );
        println!(
            "{boards} boards, {} cards, {} agents: {:?} in all, longest invocation {:?}, peak memory so far {}",
            boards * cards,
            boards * agents,
            parts.iter().sum::<Duration>(),
            parts.iter().max().unwrap(),
            crate::memory::peak_memory(std::process::id()),
        );
    }
}
