//! Whether the gate can be trusted, over seeded fleets. With `--nocapture` they print the figures of the manual.

use itertools::Itertools;

use super::fleet::{Fleet, Placer};
use crate::Standing;

const FLEETS: usize = 20;
const DECISIONS: u32 = 10_000;
const POSSIBLE_GAIN: f64 = 15.0;

/// `FIRST_FLEET` picks another twenty.
fn seeds() -> impl Iterator<Item = u64> {
    (std::env::var("FIRST_FLEET").map_or(0, |seed| seed.parse().unwrap())..).take(FLEETS)
}

/// The gap in skill at which knowing the skilled gains [`POSSIBLE_GAIN`] points in this fleet.
fn gap_for(seed: u64) -> f64 {
    let gain = |gap| {
        Fleet::new(seed, gap, Placer::Oracle).run(DECISIONS)
            - Fleet::new(seed, gap, Placer::Formula).run(DECISIONS)
    };
    let (narrow, wide) = (0.2, 0.5);
    let (least, most) = (gain(narrow), gain(wide));
    narrow + (wide - narrow) * (POSSIBLE_GAIN - least) / (most - least)
}

/// After how many decisions, counted from `start`, a model first came to `standing`.
fn first(fleet: &Fleet, standing: Standing, start: u32) -> Option<u32> {
    fleet
        .changes
        .iter()
        .find(|(at, change)| change.standing == standing && *at > start)
        .map(|(at, _)| at - start)
}

fn spread(values: impl IntoIterator<Item = impl Into<f64>>) -> String {
    let values = values
        .into_iter()
        .map(Into::into)
        .sorted_by(f64::total_cmp)
        .collect_vec();
    let (least, median, most) = (
        values[0],
        values[values.len() / 2],
        values[values.len() - 1],
    );
    format!(
        "{} fleets, median {median:.2} ({least:.2} to {most:.2})",
        values.len()
    )
}

#[test]
fn a_model_learns_earns_its_seat_and_loses_it_when_the_world_turns() {
    let mut fleet = Fleet::new(0, 0.4, Placer::Learning);
    assert!(fleet.run(5000) > Fleet::new(0, 0.4, Placer::Formula).run(5000) + 5.0);
    assert_eq!(first(&fleet, Standing::Closed, 0), None);
    fleet.success.reverse();
    fleet.run(4000);
    assert!(
        first(&fleet, Standing::Closed, 5000).is_some(),
        "{:?}",
        fleet.changes
    );
}

#[test]
#[ignore = "20 fleets are slow in a debug build: .ci/checks/learning.sh runs them"]
fn where_a_model_can_gain_the_gate_opens_and_the_whole_fleet_gains_until_the_world_turns() {
    let (mut gaps, mut opened, mut gains, mut closed) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for seed in seeds() {
        let gap = gap_for(seed);
        let mut fleet = Fleet::new(seed, gap, Placer::Learning);
        gains.push(fleet.run(DECISIONS) - Fleet::new(seed, gap, Placer::Formula).run(DECISIONS));
        gaps.push(100.0 * gap);
        let Some(opened_after) =
            first(&fleet, Standing::Champion, 0).filter(|_| fleet.has_champion())
        else {
            continue;
        };
        opened.push(opened_after);
        fleet.success.reverse();
        fleet.run(DECISIONS);
        closed.extend(first(&fleet, Standing::Closed, DECISIONS));
    }
    println!("points by which the skilled are better: {}", spread(gaps));
    println!(
        "decisions until the gate opened, where it is open at the end: {}",
        spread(opened.clone())
    );
    println!(
        "points that the whole fleet gained: {}",
        spread(gains.clone())
    );
    println!(
        "decisions from the turn until it closed: {}",
        spread(closed.clone())
    );
    assert!(opened.len() >= 18 && gains.iter().all(|gain| *gain > 0.0));
    assert_eq!(closed.len(), opened.len());
}

#[test]
#[ignore = "20 fleets are slow in a debug build: .ci/checks/learning.sh runs them"]
fn where_agents_are_alike_the_gate_stays_shut() {
    let opens = |seed: &u64| {
        let mut fleet = Fleet::new(*seed, 0.0, Placer::Learning);
        fleet.run(DECISIONS);
        assert!(fleet.placed_by_models > 100, "fleet {seed} held no trial");
        first(&fleet, Standing::Champion, 0).is_some()
    };
    let opened = seeds().filter(opens).count();
    println!("alike fleets whose gate opened: {opened} of {FLEETS}");
    assert!(opened <= 1);
}

#[test]
#[ignore = "20 fleets are slow in a debug build: .ci/checks/learning.sh runs them"]
fn where_the_lift_merely_vanishes_the_gate_closes_too() {
    let closes_after = |seed| {
        let mut fleet = Fleet::new(seed, gap_for(seed), Placer::Learning);
        fleet.run(DECISIONS);
        fleet.success = [fleet.success[1]; 2];
        fleet.run(5 * DECISIONS);
        first(&fleet, Standing::Closed, DECISIONS)
    };
    let closed = seeds().filter_map(closes_after).collect_vec();
    println!(
        "decisions from the lift's end until the gate closed: {}",
        spread(closed.clone())
    );
    assert!(closed.len() >= 18);
}
