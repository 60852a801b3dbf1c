use placement::{CardFacts, Decision, Estimate, Status, Terms};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::records::{candidates, decision};
use crate::{Case, Features, FitError, Fitted, Lesson, RunEnd, Scorer, TrainingSet};

/// Each hold is a card, its agent, and whether the run succeeded. All agents look alike.
fn fit(holds: impl Iterator<Item = (u32, String, bool)>) -> Result<Fitted, FitError> {
    let lesson = |(number, (card, agent, succeeded)): (u32, (u32, String, bool))| {
        let agent = agent.as_str().into();
        let held = Decision {
            card_id: u128::from(card).into(),
            ..decision(number, &agent, Status::Claimed, Some(&agent))
        };
        let run = if succeeded {
            RunEnd::Succeeded
        } else {
            RunEnd::Failed
        };
        Lesson::of(&held, &candidates(&[(agent, Terms::default())], &[]), run).unwrap()
    };
    let mut set = TrainingSet::default();
    (0..)
        .zip(holds)
        .map(lesson)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
        .for_each(|lesson| set.add_older(lesson));
    set.fit(1)
}

fn two_agents(rates: [f64; 2]) -> impl Iterator<Item = (u32, String, bool)> {
    let mut chance = ChaCha8Rng::seed_from_u64(1);
    (0..2000).map(move |card| {
        (
            card,
            (card % 2).to_string(),
            chance.random_bool(rates[card as usize % 2]),
        )
    })
}

/// The model's chance for an agent that has never run, to which the records give `chance`.
fn score(fitted: &Fitted, agent: &str, chance: f64, card: &CardFacts) -> f64 {
    let features = Features {
        stage_record: 0.5,
        success_rate: 0.5,
        recency: 1e9_f64.ln_1p(),
        never_dispatched: 1.0,
        ..Features::default()
    };
    let estimate = Estimate {
        model: None,
        chance,
        cost_usd: None,
        value_usd: 0.0,
    };
    let scorer = Scorer::new(fitted.body.clone(), Default::default()).unwrap();
    scorer.score(Case {
        agent: &agent.into(),
        board: &1.into(),
        stage: &"code".into(),
        card,
        features: &features,
        estimate: Some(&estimate),
    })
}

#[test]
fn a_model_trained_on_decisions_without_records_still_follows_the_records() {
    for rates in [[0.9, 0.5], [0.1, 0.4]] {
        let fitted = fit(two_agents(rates)).unwrap();
        for rate in rates {
            let score = score(&fitted, "stranger", rate, &CardFacts::default());
            assert!((score - rate).abs() < 0.06, "{score} for {rate}");
        }
    }
}

#[test]
fn a_model_learns_who_suits_a_label_and_that_retries_are_harder() {
    let card = |label: &str, tries| CardFacts {
        labels: vec![label.to_owned()],
        tries,
        ..CardFacts::default()
    };
    let truth = |agent: &str, card: &CardFacts| {
        let suits = (agent == "oak") == (card.labels[0] == "ui");
        [0.4, 0.8][usize::from(suits)] - 0.25 * f64::from(card.tries)
    };
    let cases: Vec<_> = itertools::iproduct!(["oak", "ivy"], ["ui", "api"], [0, 1])
        .map(|(agent, label, tries)| (agent, card(label, tries)))
        .collect();
    let mut chance = ChaCha8Rng::seed_from_u64(1);
    let mut set = TrainingSet::default();
    for number in (0..4000).rev() {
        let (agent, facts) = &cases[chance.random_range(0..cases.len())];
        let run = if chance.random_bool(truth(agent, facts)) {
            RunEnd::Succeeded
        } else {
            RunEnd::Failed
        };
        let agent = (*agent).into();
        let held = Decision {
            card_facts: facts.clone(),
            ..decision(number, &agent, Status::Claimed, Some(&agent))
        };
        let pool = candidates(&[(agent, Terms::default())], &[]);
        set.add_older(Lesson::of(&held, &pool, run).unwrap());
    }
    let fitted = set.fit(1).unwrap();
    for (agent, facts) in &cases {
        let score = score(&fitted, agent, 0.475, facts);
        assert!(
            (score - truth(agent, facts)).abs() < 0.06,
            "{score} for {agent} at {facts:?}"
        );
    }
}

#[test]
fn the_same_examples_give_the_same_model() {
    assert_eq!(
        fit(two_agents([0.9, 0.5])).unwrap(),
        fit(two_agents([0.9, 0.5])).unwrap()
    );
}

#[test]
fn no_feature_reveals_the_label() {
    // With two holds an agent, a record that counted an example's own label would all but give it away.
    let coin_tosses = two_agents([0.5, 0.5])
        .map(|(card, _, succeeded)| (card, (card % 1000).to_string(), succeeded));
    let metrics = fit(coin_tosses).unwrap().metrics;
    assert!(
        [metrics.train_auc, metrics.auc]
            .iter()
            .all(|auc| (auc.unwrap() - 0.5).abs() < 0.1),
        "{metrics:?}"
    );
}

#[test]
fn the_newest_fifth_is_held_out_with_every_earlier_hold_of_its_cards() {
    let metrics = fit((0..100).map(|number| (number % 97, "oak".into(), number % 3 == 0)))
        .unwrap()
        .metrics;
    assert_eq!((metrics.train_count, metrics.holdout_count), (77, 23));
    assert_eq!(
        metrics.holdout_from,
        Some(decision(80, &"oak".into(), Status::Expired, None).created_at)
    );
}

#[test]
fn too_little_is_refused_and_the_least_that_will_do_is_fitted_whole() {
    let holds = |labels: &'static [bool]| {
        (0..)
            .zip(labels)
            .map(|(card, label)| (card, "oak".to_owned(), *label))
    };
    assert_eq!(fit(holds(&[])), Err(FitError::NoRows));
    assert_eq!(fit(holds(&[true; 9])), Err(FitError::OneLabel));
    for labels in [&[true, false][..], &[true, true, true, true, false]] {
        let metrics = fit(holds(labels)).unwrap().metrics;
        assert_eq!(
            (metrics.train_count, metrics.holdout_count, metrics.auc),
            (labels.len(), 0, None)
        );
    }
}
