//! Who gets a card once its lane has records.

use placement::rules::seconds;
use placement::*;

use crate::past::{Past, run};
use crate::scene::{START, Scene, card_ref};

/// A cheap model that is nearly as good as a dear one, with two agents, and a cheap one that is poor.
const TIERED: [(&str, f64, f64); 4] = [
    ("dear", 0.75, 1.0),
    ("cheap1", 0.6, 0.03),
    ("cheap2", 0.6, 0.03),
    ("poor", 0.1, 0.05),
];

fn scene_after(past: &Past, agents: &[&str]) -> Scene {
    let mut scene = Scene::with(agents);
    scene.records = past.records();
    scene
}

fn tiered() -> Scene {
    scene_after(
        Past::new().work(60, &TIERED),
        &TIERED.map(|(name, ..)| name),
    )
}

fn failed_by(scene: &mut Scene, agent: &str) {
    scene.runs = vec![run(agent, "crashed", 0.1)];
    scene.card().attempt_count = 1;
}

/// The agent that a pass chooses, and on what basis.
fn winner(scene: &mut Scene) -> (String, Basis) {
    let (decision, _) = scene.pass_at(0).decisions.last().unwrap();
    let basis = decision.rationale.as_ref().unwrap().basis;
    (decision.chosen.as_ref().unwrap().to_string(), basis)
}

fn estimate_of(scene: &mut Scene, agent: &str) -> Estimate {
    let agents = scene.why(&card_ref(1, 1)).agents;
    let candidate = agents
        .into_iter()
        .find(|it| it.agent_id().as_str() == agent);
    candidate.unwrap().estimate.unwrap()
}

/// How many of 500 cards, each alone, would go to `agent`.
fn cards_for(scene: &mut Scene, agent: &str) -> usize {
    let goes_to_it = |id: &u128| {
        scene.cards.clear();
        scene.snapshot.cards.clear();
        scene.add_card(1, *id);
        let agent_id = agent.into();
        scene.why(&card_ref(1, *id)).state == Situation::Due { agent_id }
    };
    (0..500).filter(goes_to_it).count()
}

#[test]
fn the_first_try_goes_to_the_cheap_model_and_the_retry_to_the_strong_one() {
    let mut scene = tiered();
    assert_eq!(winner(&mut scene), ("cheap1".into(), Basis::Turn));
    assert_eq!(scene.decisions[0].0.policy, VALUE_POLICY);

    let mut scene = tiered();
    failed_by(&mut scene, "cheap1");
    assert_eq!(winner(&mut scene), ("dear".into(), Basis::Value));
    assert_eq!(
        scene.decisions[0].0.rationale.as_ref().unwrap().sentence,
        "After cheap1 failed, dear (58% likely, $1.00 a run) is the best value at $20 a finished card, \
         ahead of cheap2 (13% likely, $0.030 a run)."
    );
}

#[test]
fn a_greater_worth_buys_the_stronger_model() {
    let mut scene = tiered();
    scene.worth = Usd::new(1000.0);
    assert_eq!(winner(&mut scene), ("dear".into(), Basis::Value));
}

#[test]
fn an_urgent_card_gets_the_likeliest_agent_whatever_it_costs() {
    let urgencies: [fn(&mut Card); 2] =
        [|card| card.priority = 1.0, |card| card.due_at = Some(START)];
    for make_urgent in urgencies {
        let mut scene = tiered();
        make_urgent(scene.card());
        assert_eq!(winner(&mut scene), ("dear".into(), Basis::Urgent));
    }
    let mut scene = tiered();
    scene.records.usual_priority = 3.0;
    scene.card().priority = 3.0;
    scene.card().due_at = Some(START + seconds(86_400));
    assert_eq!(winner(&mut scene).0, "cheap1");
}

#[test]
fn cost_decides_only_where_failures_show_or_the_worth_was_set() {
    let unchecked = [("dear", 1.0, 1.0), ("cheap", 1.0, 0.03)];
    let mut past = Past::new();
    past.work(30, &unchecked);
    let mut scene = scene_after(&past, &["dear", "cheap"]);
    assert_eq!(winner(&mut scene), ("dear".into(), Basis::Turn));

    let mut scene = scene_after(&past, &["dear", "cheap"]);
    scene.worth = Usd::new(20.0);
    assert_eq!(winner(&mut scene), ("cheap".into(), Basis::Value));
}

#[test]
fn a_stated_cost_replaces_the_reported_one_and_an_unknown_cost_is_the_lanes() {
    let mut past = Past::new();
    past.work(30, &[("dear", 0.7, 1.0), ("local", 0.7, 0.0)]);
    let mut scene = scene_after(&past, &["dear", "local"]);
    assert_eq!(estimate_of(&mut scene, "local").cost_usd, Some(1.0));
    scene.rules.model_costs = [("Local".to_owned(), Usd::new(0.0).unwrap())].into();
    assert_eq!(winner(&mut scene), ("local".into(), Basis::Value));
}

#[test]
fn with_no_records_the_retry_still_goes_elsewhere_unless_nobody_else_is_free() {
    let mut scene = Scene::with(&["a", "b"]);
    failed_by(&mut scene, "a");
    assert_eq!(winner(&mut scene), ("b".into(), Basis::Terms));

    let mut scene = Scene::with(&["a", "b"]);
    failed_by(&mut scene, "a");
    scene.agents[1].row().busy = true;
    assert_eq!(winner(&mut scene), ("a".into(), Basis::OnlyOne));
}

#[test]
fn between_equal_models_the_retry_goes_to_the_other_model() {
    let equals = [("oak1", 0.6, 0.5), ("oak2", 0.6, 0.5), ("ivy", 0.6, 0.5)];
    let mut scene = scene_after(Past::new().work(40, &equals), &["oak1", "oak2", "ivy"]);
    failed_by(&mut scene, "oak1");
    assert_eq!(winner(&mut scene).0, "ivy");
}

#[test]
fn claimed_holds_earn_nothing_and_missed_ones_count_against() {
    let mut past = Past::new();
    past.work(20, &[("oak1", 0.7, 0.5), ("oak2", 0.7, 0.5)]);
    for (agent, claimed, expired, wins) in [("oak2", 50, 0, "oak1"), ("oak1", 5, 2, "oak2")] {
        let mut scene = scene_after(&past, &["oak1", "oak2"]);
        let holds = Tally {
            claimed,
            expired,
            last_held_at: Some(START - seconds(2000)),
        };
        scene.state_of(agent).tallies.insert(1.into(), holds);
        assert_eq!(winner(&mut scene).0, wins);
    }
}

#[test]
fn a_newcomer_gets_a_fifth_of_the_ordinary_cards_and_a_stale_agent_a_few() {
    let mut past = Past::new();
    past.now = START - seconds(5 * 86_400);
    past.work(30, &[("poor", 0.1, 0.5)]);
    past.now = START - seconds(86_400);
    past.work(30, &[("cheap", 0.7, 0.03)]);
    let mut scene = scene_after(&past, &["cheap", "poor", "new"]);
    assert!((80..=120).contains(&cards_for(&mut scene, "new")));
    assert!((3..=20).contains(&cards_for(&mut scene, "poor")));
}

#[test]
fn a_model_brings_its_record_from_other_boards() {
    let elsewhere = Past::new().work(60, &TIERED).records();
    let mut past = Past::new();
    past.work(20, &[("oak", 0.5, 0.5)])
        .try_once("dear", false, 0.0);
    let mut scene = scene_after(&past, &["oak", "dear"]);
    let alone = estimate_of(&mut scene, "dear");
    scene.priors = ModelPriors::of([&elsewhere, &scene.records]);
    let informed = estimate_of(&mut scene, "dear");
    assert!(
        alone.chance < 0.4 && informed.chance > 0.5,
        "{alone:?} {informed:?}"
    );
    assert_eq!((alone.cost_usd, informed.cost_usd), (Some(0.5), Some(1.0)));
}

#[test]
fn the_last_good_agent_stays_free_for_a_retry_while_others_are_at_work() {
    let agents = [
        ("dear", 0.8, 0.3),
        ("cheap1", 0.55, 0.03),
        ("cheap2", 0.55, 0.03),
        ("cheap3", 0.55, 0.03),
    ];
    let with_busy = |busy: usize| {
        let mut scene = scene_after(
            Past::new().work(60, &agents),
            &agents.map(|(name, ..)| name),
        );
        scene.worth = Usd::new(100.0);
        for agent in scene.agents.iter_mut().rev().take(busy) {
            agent.row().busy = true;
        }
        scene
    };
    assert_eq!(winner(&mut with_busy(0)).0, "dear");

    let mut scene = with_busy(2);
    assert_eq!(winner(&mut scene), ("cheap1".into(), Basis::Value));
    let sentence = &scene.decisions[0].0.rationale.as_ref().unwrap().sentence;
    assert!(
        sentence.ends_with("dear, the best free agent for a retry, stays free for one."),
        "{sentence}"
    );

    let mut urgent = with_busy(2);
    urgent.card().priority = 9.0;
    assert_eq!(winner(&mut urgent).0, "dear");
}

#[test]
fn two_failures_in_a_row_put_an_agent_behind_its_equals_and_not_behind_a_worse_one() {
    let mut past = Past::new();
    past.work(
        60,
        &[
            ("good1", 0.75, 0.1),
            ("good2", 0.75, 0.1),
            ("poor", 0.2, 0.1),
        ],
    );
    past.now = START - seconds(600);
    past.try_once("good1", true, 0.1);
    past.work(2, &[("good1", 0.0, 0.1)])
        .try_once("good2", true, 0.1);
    assert_eq!(
        winner(&mut scene_after(&past, &["good1", "good2"])).0,
        "good2"
    );
    assert_eq!(
        winner(&mut scene_after(&past, &["good1", "poor"])).0,
        "good1"
    );
}

#[test]
fn more_failures_in_a_row_put_an_agent_last_for_half_an_hour() {
    for (ago, wins) in [(600, "dear"), (3600, "cheap")] {
        let mut past = Past::new();
        past.work(60, &[("dear", 0.75, 1.0), ("cheap", 0.7, 0.03)]);
        past.now = START - seconds(ago);
        past.work(4, &[("cheap", 0.0, 0.03)]);
        assert_eq!(winner(&mut scene_after(&past, &["cheap", "dear"])).0, wins);
    }
}

#[test]
fn a_benched_agent_gets_nothing_but_an_ordinary_card_as_a_trial_after_a_rest() {
    let benched_for = |minutes: u32| {
        let mut past = Past::new();
        past.work(40, &[("oak", 0.9, 1.0), ("ivy", 0.9, 1.0)]);
        past.now = START - seconds(60 * (minutes + 5));
        past.work(5, &[("oak", 0.0, 1.0)])
            .try_once("ivy", true, 1.0);
        scene_after(&past, &["oak", "ivy"])
    };
    let mut resting = benched_for(5);
    assert_eq!(winner(&mut resting), ("ivy".into(), Basis::OnlyOne));
    let oak = resting.decisions[0].1.members().next().unwrap();
    assert!(oak.failed().eq([Filter::Bench]));

    assert_eq!(winner(&mut benched_for(11)), ("oak".into(), Basis::Trial));
    let mut urgent = benched_for(11);
    urgent.card().priority = 9.0;
    assert_eq!(winner(&mut urgent).0, "ivy");
}

#[test]
fn the_outlook_shows_what_a_worth_would_buy() {
    let records = Past::new().work(60, &TIERED).records();
    let at = |worth| {
        let lane = &records.lanes[&"build".into()];
        lane.outlook(Usd::new(worth).unwrap(), &Rules::default())
            .unwrap()
    };
    let (thrifty, lavish) = (at(1.0), at(1000.0));
    assert_eq!(
        (thrifty.first.as_str(), lavish.first.as_str()),
        ("cheap", "dear")
    );
    assert!(thrifty.spend_usd < lavish.spend_usd && thrifty.finished < lavish.finished);
}

#[test]
fn a_learned_models_chances_are_ranked_by_value_like_the_records_own() {
    struct Believes(f64);
    impl Ranker for Believes {
        fn rank(&self, choice: &Choice) -> Option<Ranking> {
            let chance = |agent: &AgentId| {
                if agent.as_str() == "dear" {
                    0.75
                } else {
                    self.0
                }
            };
            let agents = choice.eligible().map(Candidate::agent_id);
            let chances: Vec<_> = agents.map(|agent| (agent, chance(agent))).collect();
            let learned = Learned {
                formula: "cheap1".into(),
                models: Vec::new(),
                placed_by: Some(1),
            };
            let order = Some(choice.order_by_chances(&chances));
            Some(Ranking { order, learned })
        }
    }
    // The dear agent is the likeliest both times, but is worth its price only for a card that the cheap ones would fail.
    for (cheap_chance, wins) in [(0.6, "cheap1"), (0.05, "dear")] {
        let mut scene = tiered();
        scene.why(&card_ref(1, 1));
        let plan = scene.snapshot.plan(&Believes(cheap_chance), START);
        let action = &plan.steps[0].action;
        assert!(
            matches!(action, Action::Hold { agent_id, .. } if agent_id.as_str() == wins),
            "{action:?}"
        );
    }
}
