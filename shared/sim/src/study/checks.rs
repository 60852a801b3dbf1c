//! What a scenario must be as a whole: within the limits, and free of slips that would quietly skew its figures.

use std::ops::Range;

use itertools::Itertools;
use toml::Spanned;

use super::Scenario;
use super::scenario::{Group, MAX_AGENTS, MAX_CARDS, Stream};

const MAX_WORTHS: usize = 10;
const MODELS_NAMED: usize = 30;

/// A problem, and the part of the text that has it.
type Fault = (Option<Range<usize>>, String);

/// The first problem that `check` finds with any of `tables`.
fn each<T>(tables: &[Spanned<T>], check: impl Fn(&T) -> Result<(), String>) -> Result<(), Fault> {
    tables.iter().try_for_each(|table| {
        check(table.get_ref()).map_err(|problem| (Some(table.span()), problem))
    })
}

impl Scenario {
    pub(super) fn check(&self) -> Result<(), Fault> {
        self.check_fleet().map_err(|problem| (None, problem))?;
        each(&self.cards, |stream| self.check_stream(stream))?;
        each(&self.agents, |group| self.check_group(group))?;
        each(&self.agents, |group| self.check_model(group))?;
        self.check_cards().map_err(|problem| (None, problem))
    }

    fn check_fleet(&self) -> Result<(), String> {
        match self.agent_count() {
            0 => Err("there are no agents: add an [[agents]] table with a count".into()),
            agents if agents > MAX_AGENTS.into() => Err(format!(
                "{agents} agents are more than the {MAX_AGENTS} allowed: lower count or boards"
            )),
            _ if self.cards.is_empty() => Err("no cards arrive: add a [[cards]] table".into()),
            _ if self.worths.len() > MAX_WORTHS => {
                Err(format!("try at most {MAX_WORTHS} worths at a time"))
            }
            _ => Ok(()),
        }
    }

    fn check_cards(&self) -> Result<(), String> {
        if self.streams().all(|stream| stream.rate() == 0.0)
            || self.load.is_some_and(|load| load.0 == 0.0)
        {
            return Err("no cards arrive: per_hour, and any load, must be above 0".into());
        }
        if self.duration.is_some() && self.live_cards.is_some() {
            return Err("duration and live_cards both say how long a trial is: keep one".into());
        }
        let size = self.size();
        let cards = size.past_cards + size.live_cards;
        if cards > MAX_CARDS.into() {
            return Err(format!(
                "{cards:.0} cards are more than the {MAX_CARDS} allowed: lower per_hour or duration"
            ));
        }
        Ok(())
    }

    /// A skill that only one side names is most likely misspelt.
    fn check_stream(&self, stream: &Stream) -> Result<(), String> {
        if stream.per_hour.is_none() && self.load.is_none() {
            return Err("missing field `per_hour`: add it, or a `load` at the top".into());
        }
        let is_staffed = |skill: &String| {
            let mut groups = self.groups();
            groups.any(|group| group.no_show_after.is_none() && group.skills.contains(skill))
        };
        if let Some(skill) = stream.route().find(|skill| !is_staffed(skill)) {
            return Err(format!(
                "no agent that turns up has the skill {skill:?}: add it to a group's skills"
            ));
        }
        if let Some(skill) = stream.route().duplicates().next() {
            return Err(format!(
                "these cards need the skill {skill:?} twice: give each stage its own"
            ));
        }
        let Some(review) = &stream.review else {
            return Ok(());
        };
        let reviews_alike =
            |other: &Stream| other.review == stream.review && other.reviewed() == stream.reviewed();
        let mut others = self
            .streams()
            .filter(|other| other.route().contains(review));
        if !others.all(reviews_alike) {
            return Err(format!(
                "a review sends cards back to one stage, and other cards use {review:?} otherwise: give each its own skill"
            ));
        }
        Ok(())
    }

    fn check_group(&self, group: &Group) -> Result<(), String> {
        let is_needed = |skill: &String| self.streams().flat_map(Stream::route).contains(skill);
        if let Some(skill) = group.skills.iter().find(|skill| !is_needed(skill)) {
            return Err(format!(
                "no cards need the skill {skill:?}: spell it as [[cards]] does, or drop it"
            ));
        }
        if let Some(skill) = group.at.keys().find(|skill| !group.skills.contains(skill)) {
            return Err(format!(
                "`at` names {skill:?}, which is not among these agents' skills"
            ));
        }
        if group.capacity.0 > 1 && self.settings.candidates.is_none() {
            return Err("agents with a capacity above 1 have no roster row, so they get no holds by default: \
                under [settings], set candidates to \"all\", or to \"roster\" to see that default"
                .into());
        }
        Ok(())
    }

    fn check_model(&self, group: &Group) -> Result<(), String> {
        let states_results =
            group.success_rate.is_some() || group.cost_usd.is_some() || !group.at.is_empty();
        match (&group.draw_model, &group.model, &self.trace) {
            (Some(_), _, None) => {
                Err("draw_model needs a trace: name one at the top, or with --trace".into())
            }
            (Some(_), ..) if states_results || group.model.is_some() => Err(
                "a drawn model brings its own results: drop model, success_rate, cost_usd and at"
                    .into(),
            ),
            (Some(draw), _, Some(trace)) if !trace.models.iter().any(|it| draw.admits(it)) => Err(
                "no model of the trace fits draw_model: lower min_success, or raise max_cost_usd"
                    .into(),
            ),
            (None, Some(model), Some(trace)) => match (trace.model(model), group.success_rate) {
                (Some(_), _) if states_results => Err(format!(
                    "the trace gives the results of {model:?}: drop success_rate, cost_usd and at"
                )),
                (None, None) => {
                    let mut names = trace.models.iter().take(MODELS_NAMED).map(|it| &it.name);
                    Err(format!(
                        "the trace has no model {model:?}: give its success_rate, or use one of {}",
                        names.join(", ")
                    ))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}
