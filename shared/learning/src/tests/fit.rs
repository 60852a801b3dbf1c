use placement::{Decision, Status, Terms};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::records::{candidates, decision};
use crate::{Features, FitError, Fitted, Lesson, RunEnd, Scorer, TrainingSet};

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

#[test]
fn a_model_learns_whose_runs_succeed_whichever_label_is_the_commoner() {
    for rates in [[0.9, 0.5], [0.1, 0.4]] {
        let Fitted { body, records, .. } = fit(two_agents(rates)).unwrap();
        let scorer = Scorer::new(body, records).unwrap();
        let features = Features {
            stage_record: 0.5,
            success_rate: 0.5,
            recency: 1e9_f64.ln_1p(),
            never_dispatched: 1.0,
            ..Features::default()
        };
        for (agent, rate) in ["0", "1"].into_iter().zip(rates) {
            let score = scorer.score(&agent.into(), &1.into(), &"code".into(), &features);
            assert!((score - rate).abs() < 0.06, "{score} for {rate}");
        }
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
            .all(|auc| (auc.unwrap() - 0.5).abs() < 0.06),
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
