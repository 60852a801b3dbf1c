//! How soon cards are held, in real time, with the table on file.

use std::sync::Arc;
use std::time::Duration;

use effects::{Clock, Request, Response, Transport, TransportError};
use embedded::Embedded;
use futures::future::BoxFuture;
use serde_json::Value;
use sim::Card;

use crate::fleet::{Fleet, median, suite};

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

/// Puts every message off for as long as SQS allows. Timers are `card-ready`'s work, and a sweep that outlasts the
/// first of them would otherwise be timed together with it.
#[derive(Debug)]
struct WithoutTimers(Embedded);

impl Transport for WithoutTimers {
    fn send(&self, mut request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        if embedded::target(&request).1 == "SendMessageBatch" {
            let mut input: Value = serde_json::from_slice(request.body()).unwrap();
            for entry in input["Entries"].as_array_mut().unwrap() {
                entry["DelaySeconds"] = 900.into();
            }
            *request.body_mut() = input.to_string().into();
        }
        self.0.send(request)
    }
}

/// The processor time of this process so far, as Linux tells it.
fn processor_time() -> Duration {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let user_and_system = stat.split(' ').skip(13).take(2);
    Duration::from_millis(10)
        * user_and_system
            .filter_map(|ticks| ticks.parse::<u32>().ok())
            .sum()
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
        let aws = Arc::new(WithoutTimers(Embedded::on_file(folder.path()).unwrap()));
        let sim = suite(Clock::System);
        let mut fleet = Fleet::start(sim.transport(), sim, aws, Clock::System, "3600").await;
        fleet.staff(boards, agents, |agent| agent).await;
        if boards > 250 {
            // Opting in has used much of this minute's budget of roster reads.
            tokio::time::sleep(Duration::from_secs(75)).await;
        }
        fleet.fill(cards);
        let before = processor_time();
        let mut parts = Vec::new();
        for boards in fleet.parts() {
            parts.push(fleet.sweep_part(boards).await);
        }
        let computed = processor_time() - before;
        let holds = fleet.sim.world().hold_history().len();
        assert!(
            holds >= boards * cards.min(agents),
            "only {holds} holds were made"
        );
        println!(
            "{boards} boards, {} cards, {} agents: {:?} in all, {computed:?} of processor time, longest invocation {:?}, peak memory so far {}",
            boards * cards,
            boards * agents,
            parts.iter().sum::<Duration>(),
            parts.iter().max().unwrap(),
            crate::memory::peak_memory(std::process::id()),
        );
    }
}
