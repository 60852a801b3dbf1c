//! What settled decisions say about one model, as running sums.

use placement::{AgentId, Decision, Learned, ModelChoice, Status};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::bound::{Interval, Lift, Sample};
use crate::lesson::success;
use crate::payoff::{Aftermath, MAX_COST_SHARE};

/// Who ranks: a model's version, or `None` for the formula.
pub(crate) type Arm = Option<u32>;

/// One decision, from the side of one model that it asked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observation<'a> {
    pub(crate) decision: &'a Decision,
    pub(crate) learned: &'a Learned,
    pub(crate) model: &'a ModelChoice,
    pub(crate) aftermath: Aftermath,
}

impl Observation<'_> {
    fn status(&self) -> Option<Status> {
        self.decision.outcome.as_ref().map(|outcome| outcome.status)
    }

    fn is_informative(&self) -> bool {
        matches!(
            self.status(),
            Some(Status::Claimed | Status::ClaimedByOther | Status::Expired)
        )
    }

    /// What the hold was worth, as a share of the card's worth. One that its agent did not claim was worth nothing.
    fn payoff(&self) -> f64 {
        match self.aftermath.payoff {
            Some(payoff) if self.status() == Some(Status::Claimed) => payoff,
            _ => f64::from(success(self.decision, self.aftermath.run) == Some(true)),
        }
    }

    /// The least that this decision's payoff could have been, whoever got the card. The most is 1.
    fn least_payoff(&self) -> f64 {
        match &self.decision.rationale {
            Some(rationale) if rationale.counts_cost => -MAX_COST_SHARE,
            _ => 0.0,
        }
    }

    fn acted(&self) -> bool {
        self.learned.placed_by == Some(self.model.version)
    }

    fn is_claimant(&self, agent: &AgentId) -> bool {
        self.decision
            .outcome
            .as_ref()
            .is_some_and(|outcome| outcome.by.as_ref() == Some(agent))
    }

    /// Whether the model wanted the agent that was held, or the one that whoever placed wanted.
    fn agrees(&self) -> bool {
        let placer = self
            .learned
            .models
            .iter()
            .find(|model| Some(model.version) == self.learned.placed_by);
        let wanted = placer.map_or(&self.learned.formula, |model| &model.choice);
        self.model.choice == *wanted || self.decision.chosen.as_ref() == Some(&self.model.choice)
    }

    /// The inverse-probability estimate of the lift over `rival`, if chance could have given the card to either.
    ///
    /// A decision that came to nothing counts as a failure: leaving it out would undo the randomisation.
    pub(crate) fn trial_sample(&self, rival: Arm) -> Option<Sample> {
        let (own, theirs) = (self.model.share, self.learned.share_of(rival));
        let weight =
            f64::from(self.acted()) / own - f64::from(self.learned.placed_by == rival) / theirs;
        // Centring changes no expectation, and halves the reach.
        let centred = self.payoff() - 0.5;
        (own > 0.0 && theirs > 0.0).then(|| Sample {
            value: weight * centred,
            reach: (0.5 - self.least_payoff()) / own.min(theirs),
        })
    }

    /// The least and the most that the model would have gained. Mostly its agent never had the card.
    fn shadow_gains(&self) -> [f64; 2] {
        if self.agrees() {
            return [0.0; 2];
        }
        let own = if self.is_claimant(&self.model.choice) {
            let Aftermath { run, payoff } = self.aftermath;
            [payoff.unwrap_or(run.counts().into()); 2]
        } else {
            [self.least_payoff(), 1.0]
        };
        own.map(|own| own - self.payoff())
    }
}

/// A model against one rival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Duel {
    trial: Lift,
    shadow_least: Lift,
    shadow_most: Lift,
}

impl Duel {
    pub(crate) fn observe(&mut self, seen: Observation<'_>, rival: Arm) {
        if let Some(sample) = seen.trial_sample(rival) {
            self.trial.add(sample);
        }
        if seen.learned.placed_by == rival && seen.is_informative() {
            let reach = 1.0 - seen.least_payoff();
            let [least, most] = seen.shadow_gains().map(|value| Sample { value, reach });
            self.shadow_least.add(least);
            self.shadow_most.add(most);
        }
    }

    pub(crate) fn by_trial(&self) -> Option<Interval> {
        self.trial.interval()
    }

    /// The estimate and the bound below take every unknown against the model; the bound above, for it.
    pub(crate) fn by_shadow(&self) -> Option<Interval> {
        Some(Interval {
            high_pct: self.shadow_most.interval()?.high_pct,
            ..self.shadow_least.interval()?
        })
    }
}

/// Who was right when the model and the formula differed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Disagreements {
    /// The formula's agent claimed the card.
    pub formula_right: u64,
    /// The model's agent did, though it had no hold.
    pub learned_right: u64,
    /// Neither did.
    pub unknown: u64,
}

/// The decisions that asked a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ShadowTally)]
pub struct Counts {
    /// All of them.
    pub recorded: u64,
    /// Those that it placed, which count nowhere below.
    pub acted: u64,
    /// Those with an outcome.
    pub settled: u64,
    /// Those that the formula placed, and that ended in a claim or a no-show.
    pub informative: u64,
    /// The informative ones on which the two agreed.
    pub agree: u64,
    /// Those of them whose agent claimed the card.
    pub agree_claimed: u64,
    /// The other informative ones.
    pub disagreements: Disagreements,
}

impl Counts {
    pub(crate) fn observe(&mut self, seen: Observation<'_>) {
        self.recorded += 1;
        if seen.acted() {
            self.acted += 1;
            return;
        }
        self.settled += u64::from(seen.status().is_some());
        if seen.learned.placed_by.is_some() || !seen.is_informative() {
            return;
        }
        self.informative += 1;
        let claimed = seen.status() == Some(Status::Claimed);
        if seen.agrees() {
            self.agree += 1;
            self.agree_claimed += u64::from(claimed);
        } else if claimed {
            self.disagreements.formula_right += 1;
        } else if seen.is_claimant(&seen.model.choice) {
            self.disagreements.learned_right += 1;
        } else {
            self.disagreements.unknown += 1;
        }
    }
}

/// How often one side's agent claimed the card.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = ShadowSide)]
pub struct Side {
    /// The number of times.
    pub claimed: u64,
    /// As a share of the informative decisions.
    pub rate: Option<f64>,
}

/// The counts, with the claim rates that follow from them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShadowCounts {
    /// The counts.
    #[serde(flatten)]
    pub counts: Counts,
    /// The informative decisions on which the two differed.
    pub disagree: u64,
    /// The formula's claims.
    pub formula: Side,
    /// The model's.
    pub learned: Side,
    /// The difference in points. It is biased against the model, whose agent had no hold.
    pub lift_pct: Option<f64>,
}

impl From<Counts> for ShadowCounts {
    fn from(counts: Counts) -> Self {
        let per_decision =
            |total: f64| (counts.informative > 0).then(|| total / counts.informative as f64);
        let side = |right| {
            let claimed = counts.agree_claimed + right;
            Side {
                claimed,
                rate: per_decision(claimed as f64),
            }
        };
        let Disagreements {
            formula_right,
            learned_right,
            ..
        } = counts.disagreements;
        Self {
            counts,
            disagree: counts.informative - counts.agree,
            formula: side(formula_right),
            learned: side(learned_right),
            lift_pct: per_decision(100.0 * (learned_right as f64 - formula_right as f64)),
        }
    }
}
