//! An agent's record at a stage, from past runs whose weight fades with age.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{HistoryRules, PrincipalId, Time};

const SECONDS_A_DAY: f64 = 86_400.0;
const NEUTRAL_RATE: f64 = 0.5;

/// A run that ended, as SuperWitness reports it.
#[derive(Clone, Debug, PartialEq)]
pub struct PastRun {
    /// Who ran it.
    pub executor: PrincipalId,
    pub succeeded: bool,
    /// Its end, else its start.
    pub at: Time,
    /// What its latest verdict gave it, from 0 to 1.
    pub mark: Option<f64>,
}

/// An agent's record at one stage, as a decision shows it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageHistory {
    /// Runs that ended.
    pub runs: u32,
    /// Those that succeeded.
    pub succeeded: u32,
    /// Those with a mark.
    pub verdicts: u32,
    /// The sum of the marks.
    pub passes: f64,
    /// The sum of the runs' weights.
    pub weight: f64,
    /// The weighted, smoothed share of successes.
    pub outcome_rate: f64,
    /// The weighted, smoothed mean mark.
    pub verdict_rate: f64,
    /// The mean of the two rates: the score's first term.
    pub stage_record: f64,
}

impl StageHistory {
    /// The record of an agent with no runs.
    pub const NEUTRAL: Self = Self {
        runs: 0,
        succeeded: 0,
        verdicts: 0,
        passes: 0.0,
        weight: 0.0,
        outcome_rate: NEUTRAL_RATE,
        verdict_rate: NEUTRAL_RATE,
        stage_record: NEUTRAL_RATE,
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sums {
    runs: u32,
    succeeded: u32,
    verdicts: u32,
    marks: f64,
    weight: f64,
    success_weight: f64,
    marked_weight: f64,
    weighted_marks: f64,
}

/// A stage's runs summed per agent. All weights fade at one rate, so the sums stay good as time passes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LaneHistory {
    weighed_at: Time,
    by_executor: BTreeMap<PrincipalId, Sums>,
}

fn fade(from: Time, to: Time, rules: HistoryRules) -> f64 {
    0.5_f64.powf(to.since(from).as_secs_f64() / (f64::from(rules.half_life_days) * SECONDS_A_DAY))
}

impl LaneHistory {
    /// Sums `runs` with the weights that they have at `now`.
    pub fn new(runs: &[PastRun], rules: HistoryRules, now: Time) -> Self {
        let mut by_executor = BTreeMap::<PrincipalId, Sums>::new();
        for run in runs {
            let sums = by_executor.entry(run.executor.clone()).or_default();
            let weight = fade(run.at, now, rules);
            sums.runs += 1;
            sums.weight += weight;
            if run.succeeded {
                sums.succeeded += 1;
                sums.success_weight += weight;
            }
            if let Some(mark) = run.mark {
                sums.verdicts += 1;
                sums.marks += mark;
                sums.marked_weight += weight;
                sums.weighted_marks += weight * mark;
            }
        }
        Self {
            weighed_at: now,
            by_executor,
        }
    }

    /// The record of `executor` at `now`.
    pub fn of(
        &self,
        executor: Option<&PrincipalId>,
        rules: HistoryRules,
        now: Time,
    ) -> StageHistory {
        let Some(sums) = executor.and_then(|id| self.by_executor.get(id)) else {
            return StageHistory::NEUTRAL;
        };
        let faded = fade(self.weighed_at, now, rules);
        let rate = |samples: u32, good: f64, all: f64| {
            if samples < rules.min_sample {
                NEUTRAL_RATE
            } else {
                (good * faded + 1.0) / (all * faded + 2.0)
            }
        };
        let outcome_rate = rate(sums.runs, sums.success_weight, sums.weight);
        let verdict_rate = rate(sums.verdicts, sums.weighted_marks, sums.marked_weight);
        StageHistory {
            runs: sums.runs,
            succeeded: sums.succeeded,
            verdicts: sums.verdicts,
            passes: sums.marks,
            weight: sums.weight * faded,
            outcome_rate,
            verdict_rate,
            stage_record: (outcome_rate + verdict_rate) / 2.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Rules;

    const NOW: Time = Time::from_millis(1_800_000_000_000);
    const WEEK: Duration = Duration::from_hours(7 * 24);

    fn record(runs: &[(bool, Option<f64>)], weighed_at: Time, asked_at: Time) -> StageHistory {
        let executor = PrincipalId::from("prn_1");
        let rules = Rules::default().history;
        let run = |&(succeeded, mark)| PastRun {
            executor: executor.clone(),
            succeeded,
            at: NOW,
            mark,
        };
        LaneHistory::new(&runs.iter().map(run).collect::<Vec<_>>(), rules, weighed_at).of(
            Some(&executor),
            rules,
            asked_at,
        )
    }

    #[test]
    fn the_record_is_the_mean_of_two_smoothed_rates() {
        assert_eq!(
            record(&[(true, None), (true, None), (false, None)], NOW, NOW).stage_record,
            0.55
        );
        let marked = record(
            &[(true, Some(1.0)), (true, Some(0.0)), (true, Some(0.0))],
            NOW,
            NOW,
        );
        assert_eq!((marked.outcome_rate, marked.verdict_rate), (0.8, 0.4));
    }

    #[test]
    fn too_few_runs_are_neutral() {
        assert_eq!(record(&[(true, Some(1.0)); 2], NOW, NOW).stage_record, 0.5);
    }

    #[test]
    fn a_cached_history_fades_as_a_fresh_one_would() {
        let runs = [(true, Some(1.0)); 4];
        let cached = record(&runs, NOW, NOW + WEEK);
        assert_eq!(cached, record(&runs, NOW + WEEK, NOW + WEEK));
        assert_eq!((cached.weight, cached.outcome_rate), (2.0, 0.75));
    }
}
