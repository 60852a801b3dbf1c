//! Agents that cost more and succeed less than another of their lane.

use itertools::Itertools;
use placement::{AgentId, AgentRecord, LaneRecords, Mean, Record, dollars};

use super::board::{Proposal, Results, percent};
use crate::lane::named;
use crate::{Content, Kind, Target};

/// With fewer first tries than this, an agent is compared with nobody.
const LEAST_FIRST_TRIES: f64 = 20.0;
/// The gap in success must be this many standard errors. Every pair of a lane is compared, every minute, so the
/// usual two would soon name a sound agent by chance.
const STANDARD_ERRORS: f64 = 3.0;
/// The worse agent must cost at least this many times what the better does.
const DEARER_BY: f64 = 1.2;

/// An agent, and the runs that it is judged by.
#[derive(Clone, Copy)]
struct Showing<'a> {
    id: &'a AgentId,
    agent: &'a AgentRecord,
    first_tries: Mean,
    success: f64,
    cost_usd: f64,
}

impl<'a> Showing<'a> {
    fn of(
        results: &Results,
        id: &'a AgentId,
        agent: &'a AgentRecord,
        record: &Record,
    ) -> Option<Self> {
        if record.first_tries.weight < LEAST_FIRST_TRIES {
            return None;
        }
        let stated = results.rules.stated_cost(agent.model.as_deref());
        Some(Self {
            id,
            agent,
            first_tries: record.first_tries,
            success: record.first_tries.value()?,
            cost_usd: stated.or(record.cost_usd.value())?,
        })
    }

    /// Whether it is cheaper than `other`, and more successful beyond chance by the two-proportion z-test.
    fn outperforms(&self, other: &Self) -> bool {
        let [own, others] = [self.first_tries, other.first_tries];
        let pooled = (own.sum + others.sum) / (own.weight + others.weight);
        let error = (pooled * (1.0 - pooled) * (own.weight.recip() + others.weight.recip())).sqrt();
        self.success - other.success > STANDARD_ERRORS * error
            && other.cost_usd > DEARER_BY * self.cost_usd
    }

    fn in_words(&self) -> String {
        let model = self.agent.model.as_ref().map(|model| format!(" ({model})"));
        format!(
            "{}{} gets {} of about {:.0} first tries right, at {} a run",
            self.id,
            model.unwrap_or_default(),
            percent(self.success),
            self.first_tries.weight,
            dollars(self.cost_usd),
        )
    }
}

/// Each agent that is outperformed, with the most successful of those that do it.
///
/// An agent is judged first by its model's runs in the lane, which are many, and then by its own, which show a
/// fault of its station.
fn pairs<'a>(results: &Results, lane: &'a LaneRecords) -> Vec<(Showing<'a>, Showing<'a>)> {
    let mut by_model = Vec::new();
    let mut by_agent = Vec::new();
    for (id, agent) in &lane.agents {
        let of_model = agent
            .model
            .as_ref()
            .and_then(|model| lane.models.get(model));
        by_model.extend(Showing::of(
            results,
            id,
            agent,
            of_model.unwrap_or(&agent.record),
        ));
        by_agent.extend(Showing::of(results, id, agent, &agent.record));
    }
    let mut pairs = Vec::new();
    for mut showings in [by_model, by_agent] {
        showings.sort_by(|one, other| other.success.total_cmp(&one.success));
        let working = showings
            .iter()
            .filter(|it| results.has_run_within(results.window, it.agent));
        for worse in working {
            let better = showings.iter().find(|it| it.outperforms(worse));
            pairs.extend(better.map(|better| (*worse, *better)));
        }
    }
    pairs.into_iter().unique_by(|(worse, _)| worse.id).collect()
}

pub(super) fn advise(results: &Results, lane: &LaneRecords) -> Option<Proposal> {
    let mut pairs = pairs(results, lane);
    let cost_of_a_success = |it: &Showing| it.cost_usd / it.success;
    pairs.sort_by(|(one, _), (other, _)| {
        cost_of_a_success(other).total_cmp(&cost_of_a_success(one))
    });
    let ((worst, better), others) = pairs.split_first()?;

    let mut rationale = format!("{}. {}.", worst.in_words(), better.in_words());
    if !others.is_empty() {
        let names = named(others.iter().map(|(worse, _)| worse.id));
        rationale += &format!(" Others that cost more and succeed less: {names}.");
    }
    let other_model = better
        .agent
        .model
        .clone()
        .filter(|model| worst.agent.model.as_ref() != Some(model));
    let mend = match &other_model {
        Some(model) => format!("Set the model of {} to {model}", worst.id),
        None => format!(
            "Compare the station of {} with that of {}",
            worst.id, better.id
        ),
    };
    let content = Content {
        rationale: Some(rationale),
        how_to_apply: Some(format!(
            "{mend} in AgentPod, or switch off its roster row. Placing passes it over, but it still gets cards \
             when the others are busy."
        )),
        target: Some(Target {
            agent: Some(worst.id.clone()),
            model: other_model,
            ..Target::default()
        }),
        ..Content::default()
    };
    Some((Kind::ReplaceAgent, content))
}
