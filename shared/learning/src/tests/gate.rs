use placement::{Decision, Learned, ModelChoice, Status};
use serde_json::json;

use super::model;
use super::records::decision;
use crate::{Closed, League, LearnedRules, Mode, Model, Pin, Report, RunEnd, Standing};

/// A league in which the formula always wants `oak`, and every model `ash`.
struct Season {
    league: League,
    rules: LearnedRules,
}

impl Season {
    fn new(trial_pct: u32) -> Self {
        let mut league = League::default();
        league.admit(&model(1, "recency", 1.0));
        Self {
            league,
            rules: LearnedRules {
                mode: Mode::On,
                trial_pct,
                ..LearnedRules::default()
            },
        }
    }

    fn count(&mut self, placed_by: Option<u32>, choice: &str, claimant: Option<&str>, run: RunEnd) {
        let entrants = self.league.lineup(&self.rules).entrants.into_iter();
        let models = entrants.map(|it| ModelChoice {
            version: it.version,
            choice: choice.into(),
            score: 0.5,
            share: it.share,
        });
        let learned = Some(Learned {
            formula: "oak".into(),
            models: models.collect(),
            placed_by,
        });
        let chosen = placed_by.map_or("oak", |_| choice);
        let status = claimant.map_or(Status::Expired, |by| {
            if by == chosen {
                Status::Claimed
            } else {
                Status::ClaimedByOther
            }
        });
        let settled = decision(0, &chosen.into(), status, claimant.map(Into::into).as_ref());
        self.league
            .observe(&Decision { learned, ..settled }, run.into(), &self.rules);
    }

    fn shadow(
        &mut self,
        times: usize,
        choice: &str,
        claimant: Option<&str>,
        run: RunEnd,
    ) -> &mut Self {
        (0..times).for_each(|_| self.count(None, choice, claimant, run));
        self.league.review(&self.rules);
        self
    }

    /// Rounds of 100 cards, dealt exactly by the lineup's shares. `tenths` says how often an arm's runs succeed.
    fn play(&mut self, rounds: usize, tenths: impl Fn(Option<u32>) -> usize) -> &mut Self {
        for _ in 0..rounds {
            let entrants = self.league.lineup(&self.rules).entrants.into_iter();
            let mut arms: Vec<_> = entrants
                .flat_map(|it| vec![Some(it.version); (it.share * 100.0).round() as usize])
                .collect();
            arms.resize(100, None);
            for (card, arm) in arms.into_iter().enumerate() {
                let run = if card % 10 < tenths(arm) {
                    RunEnd::Succeeded
                } else {
                    RunEnd::Failed
                };
                self.count(arm, "ash", Some(arm.map_or("oak", |_| "ash")), run);
            }
            self.league.review(&self.rules);
        }
        self
    }

    fn report(&self, version: u32) -> Report {
        self.league
            .report(&model(version, "recency", 1.0), None, &self.rules)
    }

    fn summary(&self) -> String {
        self.league.lineup(&self.rules).summary
    }

    fn with_champion() -> Self {
        let mut season = Self::new(20);
        season.play(20, |arm| if arm.is_some() { 7 } else { 4 });
        assert_eq!(season.summary(), "on, model v1 places");
        season
    }
}

#[test]
fn a_lift_over_the_margin_that_could_be_chance_keeps_the_gate_shut_and_the_report_says_what_to_do()
{
    let mut season = Season::new(0);
    season
        .shadow(170, "oak", Some("oak"), RunEnd::Succeeded)
        .shadow(6, "ash", Some("oak"), RunEnd::Succeeded);
    season
        .shadow(20, "ash", Some("ash"), RunEnd::Succeeded)
        .shadow(4, "ash", None, RunEnd::Unknown);
    let report = season.report(1);
    assert_eq!(
        json!(report.report),
        json!({
            "recorded": 200, "acted": 0, "settled": 200, "informative": 200, "agree": 170, "agreeClaimed": 170,
            "disagreements": {"formulaRight": 6, "learnedRight": 20, "unknown": 4}, "disagree": 30,
            "formula": {"claimed": 176, "rate": 0.88}, "learned": {"claimed": 190, "rate": 0.95}, "liftPct": 7.0,
        })
    );
    assert_eq!(season.summary(), "on, formula places (within-chance)");
    assert!(
        report
            .gate
            .explanation
            .contains("shadow alone cannot decide"),
        "{}",
        report.gate.explanation
    );
}

#[test]
fn the_checks_fail_in_order_and_plain_evidence_in_shadow_opens_the_gate() {
    let mut season = Season::new(0);
    for (challenger, reason) in [
        (
            Model {
                body: Default::default(),
                ..model(2, "", 0.0)
            },
            Closed::NoModel,
        ),
        (model(3, "shoeSize", 1.0), Closed::FeaturesChanged),
        (
            Model {
                rows: 499,
                ..model(4, "recency", 1.0)
            },
            Closed::TooFewRows,
        ),
        (model(5, "recency", 1.0), Closed::TooFewShadow),
    ] {
        season.league.admit(&challenger);
        assert_eq!(season.report(challenger.version).gate.reason, Some(reason));
        assert_eq!(
            season.league.wants_a_challenger(&season.rules),
            reason != Closed::TooFewShadow
        );
    }
    assert_eq!(
        season
            .shadow(99, "ash", Some("ash"), RunEnd::Succeeded)
            .summary(),
        "on, formula places (too-few-shadow)"
    );
    assert_eq!(
        season
            .shadow(1, "ash", Some("ash"), RunEnd::Succeeded)
            .summary(),
        "on, model v5 places"
    );
}

#[test]
fn a_fast_poller_whose_runs_fail_earns_a_model_nothing() {
    let report = Season::new(0)
        .shadow(1000, "ash", Some("ash"), RunEnd::Failed)
        .report(1);
    assert_eq!(report.report.lift_pct, Some(100.0));
    assert_eq!(
        (report.gate.reason, report.standing),
        (Some(Closed::NoLift), Standing::Failed)
    );
}

#[test]
fn a_trial_starts_only_after_the_shadow_decisions_and_never_in_shadow_mode() {
    let mut season = Season::new(20);
    let share = |season: &Season| season.league.lineup(&season.rules).entrants[0].share;
    assert_eq!(
        share(season.shadow(99, "ash", Some("oak"), RunEnd::Succeeded)),
        0.0
    );
    assert_eq!(
        share(season.shadow(1, "ash", Some("oak"), RunEnd::Succeeded)),
        0.2
    );
    season.rules.mode = Mode::Shadow;
    assert_eq!(share(&season), 0.0);
}

#[test]
fn a_challenger_takes_the_seat_only_by_beating_the_champion_too() {
    for (tenths, standing, champion) in [(6, Standing::Failed, 1), (9, Standing::Champion, 2)] {
        let mut season = Season::with_champion();
        season.league.admit(&model(2, "recency", 1.0));
        assert_eq!(season.summary(), "on, model v1 places");
        season.play(60, |arm| {
            arm.map_or(4, |version| if version == 1 { 7 } else { tenths })
        });
        assert_eq!(
            (season.report(2).standing, season.league.seats.champion),
            (standing, Some(champion))
        );
    }
}

#[test]
fn a_champion_leaves_a_share_to_the_formula_and_falls_when_that_does_better() {
    let mut season = Season::with_champion();
    assert_eq!(season.league.lineup(&season.rules).entrants[0].share, 0.9);
    season.play(15, |arm| if arm.is_some() { 4 } else { 7 });
    assert_eq!(season.summary(), "on, formula places (lift-gone)");
    assert!(season.league.wants_a_challenger(&season.rules));
}

#[test]
fn a_pin_overrides_the_gate_either_way_and_suspends_trials() {
    let mut season = Season::with_champion();
    season.league.admit(&model(2, "recency", 1.0));
    season.play(11, |arm| if arm.is_some() { 7 } else { 4 });
    for (pin, summary, shares) in [
        (
            None,
            "on, model v1 places; model v2 is on trial with 20%",
            vec![0.7, 0.2],
        ),
        (
            Some(Pin::Formula),
            "on, formula places (pinned)",
            vec![0.0, 0.0],
        ),
        (
            Some(Pin::Version(1)),
            "on, model v1 places (pinned)",
            vec![0.9, 0.0],
        ),
        (
            Some(Pin::Version(2)),
            "on, model v2 places (pinned)",
            vec![0.9],
        ),
    ] {
        season.league.pin = pin;
        let lineup = season.league.lineup(&season.rules);
        assert_eq!(
            (
                &*lineup.summary,
                lineup.entrants.iter().map(|it| it.share).collect()
            ),
            (summary, shares)
        );
    }
}
