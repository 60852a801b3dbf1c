//! Fitting a million examples, and asking two models about a card: `cargo bench -p learning --features fit`.

#[path = "../src/tests/records.rs"]
mod records;

#[path = "../../../tests/benches/figures/memory.rs"]
mod memory;

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use learning::{Entrant, Fitted, Lesson, Router, RunEnd, Scorer, TrainingSet};
use placement::{AgentId, CardRef, Choice, Decision, Ranker, Status, Terms};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use records::{NOON, WINNER, candidates, decision};

const AGENTS: u32 = 200;
const BOARDS: u128 = 20;
const RANKINGS: u32 = 2000;

fn agent(index: u32, chance: &mut ChaCha8Rng) -> (AgentId, Terms) {
    let terms = Terms {
        stage_record: Some(chance.random()),
        success_rate: chance.random(),
        since_last_dispatch_s: chance.random_range(0..86_400),
    };
    (format!("agt_{index:016x}").as_str().into(), terms)
}

fn lesson(number: u32, chance: &mut ChaCha8Rng) -> Option<Lesson> {
    let index = chance.random_range(0..AGENTS);
    let (id, terms) = agent(index, chance);
    let succeeds = chance
        .random_bool(0.3 + 0.4 * f64::from(index) / f64::from(AGENTS) + 0.2 * terms.success_rate);
    let board_id = chance.random_range(0..BOARDS).into();
    let held = Decision {
        board_id,
        ..decision(number, &id, Status::Claimed, Some(&id))
    };
    Lesson::of(
        &held,
        &candidates(&[(id, terms)], &[]),
        if succeeds {
            RunEnd::Succeeded
        } else {
            RunEnd::Failed
        },
    )
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut chance, mut set) = (ChaCha8Rng::seed_from_u64(1), TrainingSet::default());
    let numbers = (0..u32::try_from(TrainingSet::CAPACITY)?).rev();
    numbers
        .filter_map(|number| lesson(number, &mut chance))
        .for_each(|lesson| set.add_older(lesson));
    let started = Instant::now();
    let Fitted { body, metrics } = set.fit(1)?;
    let (took, peak) = (started.elapsed(), memory::peak_memory(std::process::id()));
    println!(
        "fit {} examples in {took:.2?}; peak memory {peak}; holdout AUC {:.3?}",
        metrics.count, metrics.auc
    );

    let scorer = Arc::new(Scorer::new(body, Default::default())?);
    let entrants = [1, 2].map(|version| {
        (
            Entrant {
                version,
                share: 0.0,
            },
            scorer.clone(),
        )
    });
    let (card, stage) = (CardRef::new(&1.into(), &1.into()), "code".into());
    for eligible in [10, 200, 1000] {
        let pool = candidates(
            &(0..eligible)
                .map(|index| agent(index, &mut chance))
                .collect::<Vec<_>>(),
            &[],
        );
        let started = Instant::now();
        for _ in 0..RANKINGS {
            let ranking = Router::new(entrants.to_vec(), || 0.5).rank(&Choice::new(
                &card,
                &stage,
                WINNER,
                black_box(&pool),
                NOON,
            ));
            black_box(serde_json::to_string(
                &ranking.map(|ranking| ranking.learned),
            )?);
        }
        println!(
            "shadow by two models of {eligible} eligible agents: {:.1?} a card",
            started.elapsed() / RANKINGS
        );
    }
    Ok(())
}
