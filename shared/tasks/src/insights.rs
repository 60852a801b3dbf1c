//! How a pipeline has done in each role: the feed that a self-improving pipeline reads.

use std::collections::BTreeMap;

use aws::{Consistency, Item};
use effects::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::life::{Phase, TaskRecord};
use crate::table::{BODY, Kind};
use crate::{Amount, Listing, PipelineId, Role, TaskError, TaskVerdict, Tasks, Viewer};

/// How many of the newest tasks are summed up.
const MAX_TASKS: usize = 2000;

/// A pipeline's record.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Insights {
    pub pipeline_id: PipelineId,
    /// Whether there are more tasks than the newest 2,000, which are all that is counted.
    pub truncated: bool,
    /// Each role that it offers or had a task for.
    pub roles: Vec<RoleInsights>,
}

/// A pipeline's record in one role.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoleInsights {
    pub role: Role,
    /// All its tasks.
    pub tasks: usize,
    /// Those that were completed.
    pub completed: usize,
    /// Those that failed.
    pub failed: usize,
    /// The failed ones, by the status code of the log that ended them.
    #[schema(value_type = BTreeMap<String, usize>)]
    pub failures_by_status: BTreeMap<u16, usize>,
    /// From funding to completion, if any task was completed.
    pub duration_ms: Option<Durations>,
    /// What the completed tasks were funded with.
    pub earned_fnd: Amount,
    /// That, over the sum of their durations.
    pub fnd_per_second: Option<Amount>,
}

/// Nearest-rank percentiles, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = TaskDurations)]
pub struct Durations {
    /// The median.
    pub p50: u64,
    /// The 90th percentile.
    pub p90: u64,
    /// The 99th.
    pub p99: u64,
}

impl Durations {
    fn of(mut millis: Vec<u64>) -> Option<Self> {
        millis.sort_unstable();
        let rank = |percent: usize| {
            millis
                .get((millis.len() * percent).div_ceil(100).checked_sub(1)?)
                .copied()
        };
        Some(Self {
            p50: rank(50)?,
            p90: rank(90)?,
            p99: rank(99)?,
        })
    }
}

fn sum_up((role, tasks): (Role, Vec<TaskRecord>)) -> RoleInsights {
    let mut millis = Vec::new();
    let mut earned_fnd = Amount::ZERO;
    let mut failures_by_status = BTreeMap::new();
    for task in &tasks {
        match task.progress.phase {
            Phase::Ended {
                verdict: TaskVerdict::Completed,
                at,
                ..
            } => {
                millis.push(at.since(task.created_at).as_millis() as u64);
                earned_fnd = earned_fnd
                    .checked_add(task.dispatch.amount_fnd)
                    .unwrap_or(earned_fnd);
            }
            Phase::Ended { code, .. } => *failures_by_status.entry(code).or_default() += 1,
            _ => {}
        }
    }
    RoleInsights {
        role,
        tasks: tasks.len(),
        completed: millis.len(),
        failed: failures_by_status.values().sum(),
        failures_by_status,
        earned_fnd,
        fnd_per_second: earned_fnd.per_second(millis.iter().sum()),
        duration_ms: Durations::of(millis),
    }
}

impl Tasks {
    /// The record of a pipeline of the viewer's, over its tasks from `since` on.
    pub async fn insights(
        &self,
        viewer: &Viewer,
        id: PipelineId,
        since: Option<Time>,
    ) -> Result<Insights, TaskError> {
        let pipeline = self.owned_pipeline(viewer, id).await?.shown;
        let listing = Listing {
            pipeline_id: Some(id),
            since,
            ..Listing::default()
        };
        let keys = self
            .newest(viewer, Kind::Tasks, &listing, MAX_TASKS + 1)
            .await?;
        let wanted: Vec<_> = keys.iter().take(MAX_TASKS).map(Item::key).collect();
        let mut by_role: BTreeMap<_, _> = pipeline
            .roles
            .into_iter()
            .map(|role| (role, Vec::new()))
            .collect();
        for item in self
            .table
            .get_many(wanted, Consistency::Eventual)
            .await?
            .values()
        {
            let task: TaskRecord = item.json(BODY)?;
            by_role.entry(task.dispatch.role).or_default().push(task);
        }
        Ok(Insights {
            pipeline_id: id,
            truncated: keys.len() > MAX_TASKS,
            roles: by_role.into_iter().map(sum_up).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_durations_that_really_occurred() {
        assert_eq!(
            Durations::of((1..=200).rev().collect()),
            Some(Durations {
                p50: 100,
                p90: 180,
                p99: 198
            })
        );
        assert_eq!(
            Durations::of(vec![7]),
            Some(Durations {
                p50: 7,
                p90: 7,
                p99: 7
            })
        );
        assert_eq!(Durations::of(Vec::new()), None);
    }

    #[test]
    fn the_rate_is_exact_to_the_last_decimal() {
        let rate = |fnd: &str, millis| {
            fnd.parse::<Amount>()
                .unwrap()
                .per_second(millis)
                .map(|rate| rate.to_string())
        };
        assert_eq!(rate("1", 3000).as_deref(), Some("0.333333333333333333"));
        assert_eq!(rate("1", 0), None);
    }
}
