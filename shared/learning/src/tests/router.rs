use std::sync::Arc;

use placement::{CardRef, Choice, Filter, Ranker, Ranking, Terms};

use super::model;
use super::records::{NOON, WINNER, candidates};
use crate::{Entrant, Flaw, Router, Scorer, TrackRecords};

/// Each entrant is a weight on the claim rate, and a share. The formula likes `oak`, and `elm` is rejected.
fn rank(entrants: &[(f64, f64)], lot: f64) -> Option<Ranking> {
    let entrant = |(version, &(weight, share))| {
        let scorer = Scorer::new(
            model(version, "successRate", weight).body,
            TrackRecords::default(),
        );
        (Entrant { version, share }, Arc::new(scorer.unwrap()))
    };
    let claiming = |success_rate| Terms {
        success_rate,
        ..Terms::default()
    };
    let pool = candidates(
        &[("oak".into(), claiming(0.9)), ("ash".into(), claiming(0.6))],
        &[("elm".into(), Filter::Policy)],
    );
    let router = Router::new((1..).zip(entrants).map(entrant).collect(), move || lot);
    router.rank(&Choice::new(
        &CardRef::new(&1.into(), &1.into()),
        &"code".into(),
        WINNER,
        &pool,
        NOON,
    ))
}

#[test]
fn a_model_in_shadow_is_recorded_and_changes_nothing() {
    let Ranking { order, learned } = rank(&[(-1.0, 0.0)], 0.0).unwrap();
    assert_eq!((order, learned.policy_suffix()), (None, None));
    assert_eq!(
        (learned.formula.as_str(), learned.models[0].choice.as_str()),
        ("oak", "ash")
    );
    assert_eq!(learned.models[0].score, 0.3543);
}

#[test]
fn a_model_that_places_reorders_the_eligible_and_nobody_else() {
    let Ranking { order, learned } = rank(&[(-1.0, 0.9)], 0.5).unwrap();
    assert_eq!(order, Some(vec!["ash".into(), "oak".into()]));
    assert_eq!(learned.policy_suffix().as_deref(), Some("+learned:v1"));
}

#[test]
fn a_tie_goes_to_the_formula() {
    assert_eq!(
        rank(&[(0.0, 0.9)], 0.5).unwrap().order,
        Some(vec!["oak".into(), "ash".into()])
    );
}

#[test]
fn the_lot_splits_cards_by_the_shares_that_are_recorded() {
    let placed_by = |lot| {
        rank(&[(1.0, 0.5), (-1.0, 0.25)], lot)
            .unwrap()
            .learned
            .placed_by
    };
    assert_eq!(
        [0.0, 0.49, 0.5, 0.74, 0.75].map(placed_by),
        [Some(1), Some(1), Some(2), Some(2), None]
    );
    let learned = rank(&[(1.0, 0.5), (-1.0, 0.25)], 0.0).unwrap().learned;
    assert_eq!(
        [Some(1), Some(2), None].map(|arm| learned.share_of(arm)),
        [0.5, 0.25, 0.25]
    );
}

#[test]
fn a_model_that_cannot_score_leaves_the_card_to_the_formula() {
    assert_eq!(rank(&[(f64::NAN, 1.0)], 0.5), None);
    assert_eq!(
        model(1, "shoeSize", 1.0).flaw(),
        Some(Flaw::FeaturesChanged)
    );
    assert_eq!(
        Scorer::new(Default::default(), TrackRecords::default()).err(),
        Some(Flaw::Unreadable)
    );
}
