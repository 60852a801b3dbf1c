//! Several dispatchers in a storm of faults, from a seed, and then a check of the six promises.
//!
//! `FAULT_SEEDS=17` replays one seed (`--nocapture` shows its log), and `FAULT_SEEDS=0..5000` runs many:
//! `cargo test -p end-to-end the_promises_hold`.

mod dice;
mod people;
mod promises;
mod stalls;
mod weather;

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::thread;

use self::dice::Dice;
use self::people::People;
use self::stalls::StallWatch;
use self::weather::Weather;
use crate::rig::{Rig, log, wait};

const QUICK_SEEDS: Range<u64> = 0..2;
const STORM_SECONDS: u64 = 120;
/// A blackout takes half as long again as the rest of a seed, so only one seed in this many has one.
const BLACKOUT_EVERY: u64 = 4;

/// Plays one seed, and gives the dispatchers' log. It panics if a promise is broken.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn play(seed: u64) -> Vec<String> {
    let dice = Dice::seeded(seed);
    let settings = [
        (
            "SUPERDISPATCH_SWEEP_SECONDS",
            *dice.pick(&["5", "15", "30"]),
        ),
        (
            "SUPERDISPATCH_RESERVATION_SECONDS",
            *dice.pick(&["10", "20", "60"]),
        ),
        (
            "SUPERDISPATCH_FAIRNESS",
            *dice.pick(&["round-robin", "priority"]),
        ),
        ("SUPERDISPATCH_RUNNER_UP_SECONDS", *dice.pick(&["10", "30"])),
        (
            "SUPERDISPATCH_PLACEMENT_WINDOW_SECONDS",
            *dice.pick(&["2", "10"]),
        ),
    ];
    let rig = Rig::idle(seed, &settings);
    let weather = Weather::new(&dice);
    weather.revive_hosts(&rig).await;
    let mut people = People::move_in(&rig, &dice).await;

    let mut stalls = StallWatch::new(&rig).await;

    weather.begin(&rig);
    for _ in 0..STORM_SECONDS {
        people.act(&rig);
        wait(1).await;
        weather.revive_hosts(&rig).await;
        stalls.look(&rig).await;
    }
    weather.end(&rig);
    weather.revive_hosts(&rig).await;

    let calm = promises::recover(&rig).await;
    if seed % BLACKOUT_EVERY == 1 {
        stalls.through_a_blackout(&rig, &dice).await;
    }
    let broken = promises::broken(&rig, &people, calm, stalls.breaches).await;
    assert!(
        broken.is_empty(),
        "seed {seed}, with {settings:?}:\n{}",
        broken.join("\n")
    );
    log::lines_with("")
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("FAULT_SEEDS") else {
        return QUICK_SEEDS;
    };
    let number = |text: &str| {
        text.trim()
            .parse::<u64>()
            .expect("FAULT_SEEDS is a seed, or FIRST..PAST_THE_LAST")
    };
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn the_promises_hold_under_faults() {
    let (unplayed, failed) = (Mutex::new(seeds()), Mutex::new(Vec::new()));
    let next = || unplayed.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    match catch_unwind(|| play(seed)) {
                        Ok(log) => {
                            let holds = log.iter().filter(|line| line.contains("held for")).count();
                            println!("seed {seed} passed, with {holds} holds");
                            if seeds().count() == 1 {
                                println!("{}", log.join("\n"));
                            }
                        }
                        Err(_) => failed.lock().unwrap().push(seed),
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(
        failed.is_empty(),
        "seeds {failed:?} broke a promise: replay one with FAULT_SEEDS={}",
        failed[0]
    );
}

#[test]
#[ignore = "plays each seed twice: .ci/checks/faults.sh runs it"]
fn a_seed_replays_line_for_line() {
    for seed in seeds() {
        let (first, second) = (play(seed), play(seed));
        let difference = first
            .iter()
            .zip(&second)
            .find(|(first, second)| first != second);
        assert_eq!(
            (difference, first.len()),
            (None, second.len()),
            "seed {seed}"
        );
    }
}
