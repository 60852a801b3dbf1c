//! Turns a scenario's groups into agents.

use std::time::Duration;

use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use super::Scenario;
use super::scenario::{AtSkill, Group};
use super::trace::TracedModel;
use crate::{Ability, Agent};

const USUAL_SUCCESS_RATE: f64 = 0.9;

/// A group, with the model that one seed gives it.
pub(super) struct Crew<'a> {
    pub group: &'a Group,
    /// What the figures call it.
    pub name: String,
    traced: Option<&'a TracedModel>,
}

impl Scenario {
    /// Groups that draw their model get different ones, as far as the trace has enough.
    pub(super) fn crews(&self, dice: &mut Xoshiro256PlusPlus) -> Vec<Crew<'_>> {
        let models = self.trace.iter().flat_map(|trace| &trace.models);
        let mut crews: Vec<Crew> = Vec::new();
        for (number, group) in (1..).zip(self.groups()) {
            let traced = match &group.draw_model {
                Some(draw) => {
                    let users = |model: &&TracedModel| {
                        let taken = crews.iter().filter_map(|crew| crew.traced);
                        taken.filter(|taken| taken.name == model.name).count()
                    };
                    let least_used = models
                        .clone()
                        .filter(|it| draw.admits(it))
                        .min_set_by_key(users);
                    least_used.choose(dice).copied()
                }
                None => (self.trace.as_ref().zip(group.model.as_ref()))
                    .and_then(|(trace, name)| trace.model(name)),
            };
            let name = group.name.clone().or(group.model.clone());
            crews.push(Crew {
                group,
                name: name.unwrap_or_else(|| format!("group {number}")),
                traced,
            });
        }
        crews
    }
}

impl Crew<'_> {
    /// One of its agents, with no name and on no board yet.
    pub fn agent(&self) -> Agent {
        let group = self.group;
        let abilities = group
            .skills
            .iter()
            .map(|skill| (skill.as_str().into(), self.ability(skill)));
        Agent {
            capabilities: group.skills.clone(),
            model: self
                .traced
                .map(|it| it.name.clone())
                .or(group.model.clone()),
            abilities: abilities.collect(),
            concurrency: group.capacity.0,
            poll_every: group.poll_every.0,
            run_spread: group.run_spread.0,
            ..Agent::new("").pulling()
        }
    }

    /// The runs an hour of one of its agents that is never idle.
    pub fn runs_per_hour(&self) -> f64 {
        let skills = &self.group.skills;
        let one_of_each: Duration = skills
            .iter()
            .map(|skill| self.ability(skill).run_time)
            .sum();
        let rounds =
            Duration::from_hours(1).div_duration_f64(one_of_each.max(Duration::from_secs(1)));
        rounds * skills.len() as f64 * f64::from(self.group.capacity.0)
    }

    fn ability(&self, skill: &str) -> Ability {
        let group = self.group;
        if let Some(model) = self.traced {
            return Ability {
                success_rate: model.success_rate,
                cost_usd: model.mean_cost_usd,
                run_time: model.mean_length.unwrap_or(group.run_time.0),
                recording: Some(model.runs.clone()),
            };
        }
        let AtSkill {
            success_rate,
            cost_usd,
            run_time,
        } = group.at.get(skill).cloned().unwrap_or_default();
        Ability {
            success_rate: success_rate
                .or(group.success_rate)
                .map_or(USUAL_SUCCESS_RATE, |it| it.0),
            cost_usd: cost_usd.or(group.cost_usd).map_or(0.0, |it| it.0),
            run_time: run_time.unwrap_or(group.run_time).0,
            recording: None,
        }
    }
}
