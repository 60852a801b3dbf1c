//! What counts as a good run, that each counts once, and who is benched.

use placement::rules::seconds;
use placement::*;
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

use crate::past::{Past, at, outcome, run};
use crate::scene::START;

fn build(records: &BoardRecords) -> &LaneRecords {
    &records.lanes[&"build".into()]
}

/// Good runs and all runs, to the nearest whole one.
fn tally(tries: Mean) -> (u32, u32) {
    (tries.sum.round() as u32, tries.weight.round() as u32)
}

fn benched(records: &BoardRecords) -> Vec<&str> {
    records.benched().map(|(_, id, _)| id.as_str()).collect()
}

#[test]
fn runs_are_judged_by_their_outcome_and_by_where_the_card_went() {
    // Each run is `stage:outcome`. A verdict is good or bad, in capitals for a retry.
    for (runs, verdicts) in [
        ("build:completed review:submitted", "gg"),
        ("build:crashed build:reclaimed build:completed", "bBG"),
        ("build:blocked build:released build:completed", "bG"),
        ("build:moved build:vanished build:completed", "g"),
        ("build:submitted build:submitted", "bG"),
        (
            "build:completed review:completed build:completed review:completed",
            "bgGg",
        ),
        (
            "build:completed review:completed build:completed review:released review:completed",
            "bgGg",
        ),
        (
            "plan:completed build:completed review:completed plan:completed build:completed",
            "bggGg",
        ),
    ] {
        let parse = |text: &str| {
            let (stage, outcome) = text.split_once(':').unwrap();
            at(stage, run("oak", outcome, 1.0))
        };
        let parsed: Vec<_> = runs.split(' ').map(parse).collect();
        let letter = |judged: &JudgedRun| match (judged.good, judged.after) {
            (true, None) => 'g',
            (true, Some(_)) => 'G',
            (false, None) => 'b',
            (false, Some(_)) => 'B',
        };
        let judged: String = judge(&parsed).iter().map(letter).collect();
        assert_eq!(judged, verdicts, "{runs}");
    }
}

#[test]
fn a_good_run_is_taken_back_when_its_card_is_sent_back_or_rejected() {
    let mut past = Past::new();
    let sent_back = past.card("submitted", [run("oak", "completed", 1.0)]);
    let rejected = past.card("input-required", [run("oak", "submitted", 1.0)]);
    let mut records = past.records();
    assert_eq!(tally(build(&records).all.first_tries), (2, 2));

    let review = at("review", run("ivy", "completed", 1.0));
    past.go_on(
        sent_back,
        "submitted",
        [review, run("elm", "completed", 1.0)],
    );
    past.go_on(rejected, "rejected", []);
    past.count_into(&mut records);
    let lane = build(&records);
    assert_eq!(tally(lane.models["oak"].first_tries), (0, 2));
    assert_eq!(lane.agents[&"oak".into()].failures_in_a_row().len(), 2);
    assert_eq!(tally(lane.all.retries), (1, 1));
}

#[test]
fn totals_are_kept_apart_for_before_and_after_opting_in() {
    let mut past = Past::new();
    past.card(
        "completed",
        [run("oak", "crashed", 1.0), run("oak", "completed", 2.0)],
    );
    past.now = START;
    let parked = past.card(
        "input-required",
        [run("oak", "crashed", 0.5), run("oak", "crashed", 0.0)],
    );
    past.cards[parked].needs_human = Some("repeated-failure".into());
    let BoardRecords { before, since, .. } = past.records();
    let figures = |of: Totals| {
        (
            of.finished,
            of.parked,
            of.runs,
            of.spend_usd,
            of.unpriced_runs,
        )
    };
    assert_eq!(figures(before), (1, 0, 2, 3.0, 0));
    assert_eq!(figures(since), (0, 1, 2, 0.5, 1));
}

#[test]
fn a_bad_cost_or_a_missing_model_spoils_nothing() {
    let mut past = Past::new();
    past.work(10, &[("oak", 1.0, 0.5)]);
    for cost_usd in [None, Some(0.0), Some(-3.0), Some(1e12), Some(f64::NAN)] {
        let odd = Run {
            cost_usd,
            model: None,
            ..run("oak", "completed", 0.0)
        };
        past.card("completed", [odd]);
    }
    let of_model = build(&past.records()).models["oak"];
    assert_eq!(tally(of_model.first_tries), (15, 15));
    assert_eq!(of_model.cost_usd.value(), Some(0.5));

    past.try_once("oak", true, 900.0);
    let mean = build(&past.records()).models["oak"].cost_usd.value();
    assert_eq!(mean, Some(15.0 / 11.0));
}

#[test]
fn an_agents_record_follows_its_new_model() {
    let mut past = Past::new();
    past.work(10, &[("oak", 0.5, 1.0)]);
    let upgraded = Run {
        model: Some("teak".into()),
        ..run("oak", "completed", 2.0)
    };
    past.card("completed", [upgraded]);
    let records = past.records();
    let agent = &build(&records).agents[&"oak".into()];
    assert_eq!(agent.model.as_deref(), Some("teak"));
    assert_eq!(tally(agent.record.first_tries), (1, 1));
    assert_eq!(tally(build(&records).models["oak"].first_tries), (5, 10));
}

#[test]
fn a_run_weighs_half_after_thirty_days() {
    let mut past = Past::new();
    let mut records = past.work(20, &[("oak", 1.0, 1.0)]).records();
    past.now = past.now + seconds(30 * 86_400);
    past.try_once("oak", false, 1.0);
    past.count_into(&mut records);
    assert_eq!(tally(build(&records).all.first_tries), (10, 11));
    assert_eq!(tally(build(&past.records()).all.first_tries), (10, 11));
}

#[test]
fn only_the_newest_cards_of_a_long_past_are_read() {
    let mut past = Past::new();
    let records = past.work(600, &[("oak", 1.0, 1.0)]).records();
    assert_eq!(records.before.finished, PAST_CARDS as u64);
    assert!(records.uncounted(&past.cards).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// After each run somebody may count: from a board read that is some runs old, and with one card unread.
    #[test]
    fn each_run_counts_once_whatever_is_read_when(
        steps in prop::collection::vec((0..5_usize, any::<bool>(), prop::option::of((0..4_usize, 0..10_usize))), 1..40)
    ) {
        let mut past = Past::new();
        let mut records = BoardRecords::default();
        let mut reads = Vec::new();
        for _ in 0..5 {
            past.card("submitted", []);
        }
        for &(card, good, counter) in &steps {
            past.go_on(card, "submitted", [run("oak", outcome(good), 1.0)]);
            reads.push(past.cards.clone());
            if let Some((age, unread)) = counter {
                let mut attempts = past.attempts.clone();
                attempts.remove(&(1000 + unread as u128).into());
                let cards = reads[reads.len().saturating_sub(age + 1)].clone();
                Past { cards, attempts, ..past }.count_into(&mut records);
            }
        }
        past.count_into(&mut records);
        let at_once = past.records();
        prop_assert_eq!(records.before.runs, steps.len() as u64);
        prop_assert_eq!(build(&records).all, build(&at_once).all);
    }
}

#[test]
fn an_agent_that_breaks_is_benched_until_it_has_a_good_run() {
    let mut past = Past::new();
    past.work(40, &[("oak", 0.9, 1.0), ("ivy", 0.9, 1.0)]);
    past.work(2, &[("oak", 0.0, 1.0), ("ivy", 1.0, 1.0)]);
    assert!(benched(&past.records()).is_empty());
    past.work(2, &[("oak", 0.0, 1.0), ("ivy", 1.0, 1.0)]);
    assert_eq!(benched(&past.records()), ["oak"]);
    past.try_once("oak", true, 1.0);
    assert!(benched(&past.records()).is_empty());
}

#[test]
fn an_agent_that_crashes_through_a_backlog_is_benched_at_anothers_first_success() {
    let mut past = Past::new();
    past.work(30, &[("oak", 0.0, 0.0)])
        .try_once("ivy", true, 1.0);
    assert_eq!(benched(&past.records()), ["oak"]);
}

#[test]
fn nobody_is_benched_for_a_failure_that_all_share() {
    let mut past = Past::new();
    past.work(
        40,
        &[("oak", 0.9, 1.0), ("ivy", 0.9, 1.0), ("elm", 0.9, 1.0)],
    );
    past.work(12, &[("oak", 0.0, 1.0), ("ivy", 0.0, 1.0)]);
    past.work(20, &[("elm", 1.0, 1.0)]);
    assert!(benched(&past.records()).is_empty());
}

#[test]
fn a_healthy_agent_is_benched_less_than_once_in_a_thousand_runs() {
    const RUNS: usize = 20_000;
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for rate in [0.35, 0.65, 0.9] {
        let mut past = Past::new();
        let mut records = BoardRecords::default();
        let mut benchings = 0;
        for turn in 0..RUNS {
            let before = benched(&records).len();
            past.try_once(
                ["oak", "ivy", "elm"][turn % 3],
                random.random_bool(rate),
                1.0,
            );
            past.count_into(&mut records);
            past.cards.clear();
            past.attempts.clear();
            benchings += benched(&records).len().saturating_sub(before);
        }
        assert_eq!(records.before.runs + records.since.runs, RUNS as u64);
        assert!(benchings * 1000 <= RUNS, "{benchings} at {rate}");
    }
}
