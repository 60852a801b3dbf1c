//! What a decision was worth in the end, which is what the gate compares.
//!
//! The success of one run will not do. A cheap first try fails more often on purpose, and leaves the card to a retry.

use itertools::Itertools;
use placement::{Candidates, Decision, Rules, Run, judge};

use crate::lesson::{RunEnd, claimed_run};

/// Runs count as at most this share of a card's worth, since the gate's bounds need payoffs of a known size.
pub(crate) const MAX_COST_SHARE: f64 = 0.5;
/// SuperPipeline parks a card on its second failure at a stage.
const TRIES: usize = 2;

/// What came of the claim that settled a decision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aftermath {
    /// How the claimant's run came out.
    pub run: RunEnd,
    /// 1 if that run or its retry was good, less what they cost as a share of the card's worth.
    /// Absent where the decision had no worth to go by, or the run cannot be judged.
    pub payoff: Option<f64>,
}

impl From<RunEnd> for Aftermath {
    fn from(run: RunEnd) -> Self {
        Self { run, payoff: None }
    }
}

impl Aftermath {
    /// Judges `decision` by all the `attempts` at its card.
    pub fn of(
        decision: &Decision,
        candidates: &Candidates,
        attempts: &[Run],
        rules: &Rules,
    ) -> Self {
        Self {
            run: RunEnd::of(decision, attempts),
            payoff: payoff(decision, candidates, attempts, rules),
        }
    }
}

fn payoff(
    decision: &Decision,
    candidates: &Candidates,
    attempts: &[Run],
    rules: &Rules,
) -> Option<f64> {
    let rationale = decision.rationale.as_ref()?;
    let worth = rationale.worth_usd?.get();
    let claimed = claimed_run(decision, attempts)?;
    let tries = (judge(attempts).into_iter())
        .skip_while(|judged| judged.run.run_id != claimed.run_id)
        .filter(|judged| judged.run.stage_key == claimed.stage_key)
        .take_while_inclusive(|judged| !judged.good)
        .take(TRIES)
        .collect_vec();
    let finished = f64::from(tries.last()?.good);
    if !rationale.counts_cost {
        return Some(finished);
    }

    let cost_of = |run: &Run| {
        let stated = rules.stated_cost(run.model.as_deref());
        stated
            .or(run.known_cost())
            .or_else(|| usual_cost(candidates))
    };
    let cost: f64 = tries.iter().filter_map(|judged| cost_of(judged.run)).sum();
    Some(finished - (cost / worth).min(MAX_COST_SHARE))
}

/// A run that reported no cost was not free, so it counts as the mean of what the candidates were expected to cost.
fn usual_cost(candidates: &Candidates) -> Option<f64> {
    let costs = (candidates.members())
        .filter_map(|member| member.estimate.as_ref()?.cost_usd)
        .collect_vec();
    (!costs.is_empty()).then(|| costs.iter().sum::<f64>() / costs.len() as f64)
}
