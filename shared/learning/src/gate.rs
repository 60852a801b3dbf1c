//! Whether a model has earned the right to place, and if not, what it still needs.

use placement::{ModelId, Time};
use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use crate::bound::{Interval, Watch};
use crate::evidence::{Counts, Duel, Observation, ShadowCounts};
use crate::rules::fraction;
use crate::{Flaw, LearnedRules, Mode, Model, Pin};

/// A challenger that so many decisions have not settled makes way for a newer one.
const PATIENCE_DECISIONS: u64 = 50_000;
/// So does one whose trial has measured it this closely, and finds it under the margin. Failing a good model by
/// mistake costs little, since its successor learns from the trial; keeping a middling one keeps that successor out.
const MEASURED_WITHIN_PCT: f64 = 10.0;

/// Where a model is in its career.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schema(as = ModelStanding)]
pub enum Standing {
    /// It is being judged.
    Challenger,
    /// It has proved itself.
    Champion,
    /// It was shown not to clear the margin, or could not be shown to clear it.
    Failed,
    /// It was the champion, and its lift went.
    Closed,
    /// A newer model took its seat.
    Retired,
}

/// What a lift was measured on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schema(as = LiftBasis)]
pub enum Basis {
    /// Cards that chance gave to the model or to its rival.
    Trial,
    /// Cards that its rival placed.
    Shadow,
}

/// The first check that a model fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schema(as = GateReason)]
pub enum Closed {
    /// There is none, or its body cannot be read.
    NoModel,
    /// It needs features that this release does not compute.
    FeaturesChanged,
    /// It learnt from too few examples.
    TooFewRows,
    /// It has shadowed too few decisions.
    TooFewShadow,
    /// Its lift is under the margin.
    NoLift,
    /// Its lift could be chance.
    WithinChance,
    /// It beats the formula, and has yet to beat the champion.
    ChampionStands,
    /// It placed, and its lift went.
    LiftGone,
    /// A newer model took its seat.
    Retired,
}

type Refusal = (Closed, String);

/// The verdict on a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    /// Whether it has earned the right to place.
    #[serde(rename = "use")]
    pub open: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Closed>,
    /// The examples that it needs.
    pub min_rows: u32,
    /// The informative shadow decisions that it needs.
    pub min_shadow: u32,
    /// The points of lift that it needs.
    pub margin_pct: u32,
    /// The verdict in words, with what is still needed.
    pub explanation: String,
}

/// All that is known of how a model does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ShadowReport)]
pub struct Report {
    /// The model.
    pub model_id: ModelId,
    /// Its number.
    pub version: u32,
    /// How far models are trusted.
    pub mode: Mode,
    /// Its claims in shadow, against the formula's.
    pub report: ShadowCounts,
    /// The verdict.
    pub gate: Gate,
    /// Where it is in its career.
    pub standing: Standing,
    /// What `lift` was measured on.
    pub basis: Basis,
    /// Its lift in value over the formula.
    pub lift: Option<Interval>,
    /// Its lift over the champion that it last met.
    pub lift_over_champion: Option<Interval>,
    /// The operator's pin, which overrides every gate.
    pub pin: Option<Pin>,
    /// When the newest decision that has been counted was made.
    pub as_of: Option<Time>,
}

/// One model's standing, and the evidence about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contender {
    /// The model.
    pub version: u32,
    /// Where it is in its career.
    pub standing: Standing,
    rows: usize,
    pub(crate) flaw: Option<Flaw>,
    counts: Counts,
    against_formula: Duel,
    against_champion: Option<(u32, Duel)>,
    watch: Watch,
}

impl Contender {
    /// `model`, with no evidence yet.
    pub fn new(model: &Model, standing: Standing) -> Self {
        Self {
            version: model.version,
            standing,
            rows: model.rows,
            flaw: model.flaw(),
            counts: Counts::default(),
            against_formula: Duel::default(),
            against_champion: None,
            watch: Watch::default(),
        }
    }

    pub(crate) fn observe(
        &mut self,
        seen: Observation<'_>,
        champion: Option<u32>,
        rules: &LearnedRules,
    ) {
        self.counts.observe(seen);
        self.against_formula.observe(seen, None);
        match (self.standing, champion, seen.trial_sample(None)) {
            (Standing::Champion, _, Some(sample)) => {
                self.watch.add(sample, fraction(rules.margin_pct))
            }
            (Standing::Challenger, Some(rival), _) => {
                self.against_champion
                    .get_or_insert((rival, Duel::default()))
                    .1
                    .observe(seen, champion);
            }
            _ => {}
        }
    }

    fn basis(&self, rules: &LearnedRules) -> Basis {
        let tried = rules.runs_trials() || self.against_formula.by_trial().is_some();
        if tried { Basis::Trial } else { Basis::Shadow }
    }

    fn lift(&self, duel: &Duel, rules: &LearnedRules) -> Option<Interval> {
        match self.basis(rules) {
            Basis::Trial => duel.by_trial(),
            Basis::Shadow => duel.by_shadow(),
        }
    }

    fn lift_over_champion(&self, rules: &LearnedRules) -> Option<Interval> {
        self.lift(&self.against_champion?.1, rules)
    }

    /// The checks that no further evidence can mend.
    pub(crate) fn check_model(&self, rules: &LearnedRules) -> Result<(), Refusal> {
        if let Some(flaw) = self.flaw {
            let reason = if flaw == Flaw::Unreadable {
                Closed::NoModel
            } else {
                Closed::FeaturesChanged
            };
            return Err((reason, format!("{flaw}: train a new model")));
        }
        let (rows, needed) = (self.rows, rules.min_rows);
        require(rows >= needed as usize, Closed::TooFewRows, || {
            format!(
                "it learnt from {rows} examples and needs {needed}: train again when there are more"
            )
        })
    }

    /// The checks that a model must pass to place any card, in a trial too.
    pub(crate) fn check_readiness(&self, rules: &LearnedRules) -> Result<(), Refusal> {
        self.check_model(rules)?;
        let (seen, needed) = (self.counts.informative, rules.min_shadow);
        require(seen >= needed.into(), Closed::TooFewShadow, || {
            format!("it has {seen} informative shadow decisions and needs {needed}")
        })
    }

    fn check_lift(&self, rules: &LearnedRules) -> Result<(), Refusal> {
        let (basis, margin) = (self.basis(rules), f64::from(rules.margin_pct));
        let Some(lift) = self.lift(&self.against_formula, rules) else {
            return Err((
                Closed::NoLift,
                "no decision of its trial has been counted yet".into(),
            ));
        };
        let next = match basis {
            _ if self.standing == Standing::Failed => "it has failed, and a newer model may try",
            Basis::Trial if rules.runs_trials() => "its trial needs more decisions",
            _ => {
                "shadow alone cannot decide, since its agents had no hold: \
                 set SUPERDISPATCH_LEARNED=on and SUPERDISPATCH_LEARNED_TRIAL_PCT"
            }
        };
        // In shadow the margin must also show in claims alone.
        let in_claims = ShadowCounts::from(self.counts)
            .lift_pct
            .filter(|_| basis == Basis::Shadow);
        let estimate = in_claims.map_or(lift.estimate_pct, |claims| claims.min(lift.estimate_pct));
        let found = || {
            format!(
                "its lift in {basis} is {}",
                Interval {
                    estimate_pct: estimate,
                    ..lift
                }
            )
        };
        require(estimate >= margin, Closed::NoLift, || {
            format!("{} and must reach {margin}; {next}", found())
        })?;
        require(lift.low_pct > 0.0, Closed::WithinChance, || {
            format!("{}, which could be chance; {next}", found())
        })
    }

    /// Every check, given who the champion is.
    pub(crate) fn check(&self, champion: Option<u32>, rules: &LearnedRules) -> Result<(), Refusal> {
        self.check_readiness(rules)?;
        match self.standing {
            Standing::Champion => Ok(()),
            Standing::Closed => Err((
                Closed::LiftGone,
                "its lift fell under the margin while it placed".into(),
            )),
            Standing::Retired => Err((Closed::Retired, "a newer model took its seat".into())),
            Standing::Failed => {
                self.check_lift(rules)?;
                Err((
                    Closed::ChampionStands,
                    "it beat the formula, but not the champion of its day".into(),
                ))
            }
            Standing::Challenger => {
                self.check_lift(rules)?;
                let Some(champion) = champion else {
                    return Ok(());
                };
                let lift = self.lift_over_champion(rules);
                require(
                    lift.is_some_and(|lift| lift.low_pct > 0.0),
                    Closed::ChampionStands,
                    || {
                        let found =
                            lift.map_or_else(|| "not measured yet".into(), |lift| lift.to_string());
                        format!(
                            "it must also beat v{champion} beyond chance, and its lift over that is {found}"
                        )
                    },
                )
            }
        }
    }

    /// Whether a challenger is shown not to be worth the margin, or has had its time.
    pub(crate) fn has_failed(&self, champion: Option<u32>, rules: &LearnedRules) -> bool {
        let lifts = [
            self.lift(&self.against_formula, rules),
            champion.and(self.lift_over_champion(rules)),
        ];
        let is_measured = |lift: Interval| {
            self.basis(rules) == Basis::Trial
                && lift.high_pct - lift.estimate_pct <= MEASURED_WITHIN_PCT
        };
        let at_best = |lift: Interval| {
            if is_measured(lift) {
                lift.estimate_pct
            } else {
                lift.high_pct
            }
        };
        lifts
            .into_iter()
            .flatten()
            .any(|lift| at_best(lift) < rules.margin_pct.into())
            || self.counts.recorded >= PATIENCE_DECISIONS + 100 * u64::from(rules.min_shadow)
    }

    pub(crate) fn has_lost_its_lift(&self) -> bool {
        self.watch.is_alarmed()
    }

    pub(crate) fn report(
        &self,
        id: &ModelId,
        champion: Option<u32>,
        rules: &LearnedRules,
    ) -> Report {
        let (reason, explanation) = self.check(champion, rules).err().unzip();
        Report {
            model_id: id.clone(),
            version: self.version,
            mode: rules.mode,
            report: self.counts.into(),
            gate: Gate {
                open: reason.is_none(),
                reason,
                min_rows: rules.min_rows,
                min_shadow: rules.min_shadow,
                margin_pct: rules.margin_pct,
                explanation: explanation
                    .unwrap_or_else(|| "it beat the formula by the margin, beyond chance".into()),
            },
            standing: self.standing,
            basis: self.basis(rules),
            lift: self.lift(&self.against_formula, rules),
            lift_over_champion: self.lift_over_champion(rules),
            pin: None,
            as_of: None,
        }
    }
}

fn require(holds: bool, reason: Closed, explain: impl FnOnce() -> String) -> Result<(), Refusal> {
    if holds {
        Ok(())
    } else {
        Err((reason, explain()))
    }
}
