//! Advice over 100,000 decisions: `cargo bench -p advice`.

#[path = "../src/fixtures.rs"]
mod fixtures;

#[path = "../../../tests/benches/figures/memory.rs"]
mod memory;

use std::time::{Duration, Instant};

use advice::{Digest, Present};
use placement::{Filter, NoChoice, Proof, Time};

const DECISIONS: u32 = 100_000;
const LANES: u32 = 20;
const MEMBERS: usize = 50;
const OUTSIDERS: usize = 950;
const FAILURES: [&[Filter]; 7] = [
    &[Filter::Model],
    &[Filter::Isolation, Filter::Tools],
    &[Filter::Capability],
    &[Filter::Health],
    &[Filter::Capacity, Filter::Idle],
    &[Filter::NoShow],
    &[Filter::Tools],
];

fn main() {
    let names: Vec<_> = (0..MEMBERS + OUTSIDERS)
        .map(|number| format!("agt_{number:04}"))
        .collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let (members, outsiders) = names.split_at(MEMBERS);
    let fleet = |shift| {
        let members: Vec<_> = members
            .iter()
            .copied()
            .zip(FAILURES.into_iter().cycle().skip(shift))
            .collect();
        fixtures::fleet(&members, outsiders)
    };
    let fleets: Vec<_> = (0..FAILURES.len()).map(fleet).collect();

    let started = Instant::now();
    let mut digest = Digest::default();
    for (number, fleet) in (0..DECISIONS).zip(fleets.iter().cycle()) {
        // A blocked decision is the dearest kind to digest.
        let mut decision = fixtures::decision(number, number, Some(NoChoice::NoneEligible));
        decision.stage_key = format!("stage-{}", number % LANES).as_str().into();
        digest.add(decision, fleet.clone());
    }
    let digested = started.elapsed();
    let advice = digest.advise(&Present {
        now: Time::from_millis(i64::from(DECISIONS) * 1000),
        waits: &[],
        stages: &[],
        registry: None,
        min_proof: Proof::Declared,
        stall_after: Duration::from_mins(30),
    });
    println!(
        "{DECISIONS} decisions digested in {digested:.2?}, {} pieces of advice {:.2?} later, peak memory {}",
        advice.len(),
        started.elapsed() - digested,
        memory::peak_memory(std::process::id()),
    );
}
