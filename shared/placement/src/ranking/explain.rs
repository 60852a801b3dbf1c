//! Says why an agent won a card.

use super::forecast::{Estimate, Forecast};
use super::order::{Contest, Placed, Precedence};
use super::prospect::Form;
use super::rationale::{Basis, Rationale};
use crate::{AgentId, Card, CardFacts, Decision, Learned, POLICY, VALUE_POLICY, Yielded, dollars};

impl Contest {
    /// Says in `decision`, which has chosen one of the contenders, by which rules and why.
    pub(crate) fn explain(&self, decision: &mut Decision, card: &Card) {
        decision.card_facts = CardFacts::of(card, self.job.failures.len());
        let policy = if self.forecast.is_some() {
            VALUE_POLICY
        } else {
            POLICY
        };
        let learned = decision.learned.as_ref();
        let suffix = learned.and_then(Learned::policy_suffix).unwrap_or_default();
        decision.policy = format!("{policy}{suffix}");

        let yielded = decision.yielded.as_ref();
        let chosen = decision.chosen.as_ref();
        decision.rationale = chosen.and_then(|agent| self.rationale(agent, yielded, learned));
    }

    /// Why `agent` gets the card. It need not be this contest's first, if the card yielded or a model placed it.
    pub(crate) fn rationale(
        &self,
        agent: &AgentId,
        yielded: Option<&Yielded>,
        learned: Option<&Learned>,
    ) -> Option<Rationale> {
        let overruled = match (yielded, learned.and_then(|it| it.placed_by)) {
            (Some(yielded), _) => Some(format!(
                "gets it because {}, which ranks higher, is needed for {}",
                yielded.agent_id, yielded.to.card_id
            )),
            (None, Some(version)) => Some(format!("is ranked first by learned model v{version}")),
            (None, None) => None,
        };
        let order = &self.order();
        let winner = order.iter().find(|it| it.contender.agent == *agent)?;
        let forecast = self.forecast.as_deref();
        let (basis, reason) = match (overruled, forecast) {
            (Some(reason), _) => (Basis::Overruled, reason),
            _ if order[0].contender.agent != *agent => {
                let reason = "is the best that the cards ahead of this one leave free";
                (Basis::Overruled, reason.to_owned())
            }
            _ if order.len() == 1 && winner.precedence != Precedence::Trial => {
                (Basis::OnlyOne, "is the only agent free for it".to_owned())
            }
            (_, Some(forecast)) => self.by_results(order, winner, forecast),
            (_, None) => {
                let reason = "comes first by stage history, claimed holds and idle time, \
                    since this lane has no runs on record yet";
                (Basis::Terms, reason.to_owned())
            }
        };
        let figures = winner.estimate.as_ref().map(figures).unwrap_or_default();
        let sentence = match self.job.failures.first() {
            Some(failure) if failure.agent != *agent => {
                format!("After {} failed, {agent}{figures} {reason}.", failure.agent)
            }
            _ => format!("{agent}{figures} {reason}."),
        };
        Some(Rationale {
            basis,
            worth_usd: forecast.map(|forecast| forecast.worth),
            counts_cost: forecast.is_some_and(|forecast| self.goes_by_value(forecast)),
            sentence,
        })
    }

    fn by_results(
        &self,
        order: &[Placed],
        winner: &Placed,
        forecast: &Forecast,
    ) -> (Basis, String) {
        let form = forecast.prospects[winner.contender.member].form;
        let value = |it: &Placed| it.estimate.as_ref().map(|estimate| estimate.value_usd);
        let is_kept_back = |it: &&Placed| {
            it.is_reserved && it.precedence == winner.precedence && value(it) > value(winner)
        };
        let mut unlike_the_winner = order.iter().skip(winner.alike + 1);
        if let Some(kept) = unlike_the_winner.find(is_kept_back) {
            let reason = format!(
                "gets it so that {}, the best free agent for a retry, stays free for one",
                kept.contender.agent
            );
            return (Basis::Value, reason);
        }
        let (basis, reason) = match winner.precedence {
            Precedence::Trial => (Basis::Trial, "is benched, and gets this card as a trial"),
            Precedence::Explored if form == Form::Stale => (
                Basis::Exploring,
                "has not run here for days, and is tried to refresh its record",
            ),
            Precedence::Explored => (
                Basis::Exploring,
                "is new here, and is tried so that it gets a record",
            ),
            _ if self.job.urgent => (
                Basis::Urgent,
                "is the likeliest to succeed, and the card is urgent, so cost does not count",
            ),
            _ if winner.alike > 0 => {
                let among = winner.alike + 1;
                let like = if forecast.cost_decides {
                    "best for their cost"
                } else {
                    "likeliest to succeed"
                };
                let reason = format!("has been idle longest of the {among} agents that are {like}");
                return (Basis::Turn, reason);
            }
            _ => return self.against_runner_up(order, winner, forecast),
        };
        (basis, reason.to_owned())
    }

    fn against_runner_up(
        &self,
        order: &[Placed],
        winner: &Placed,
        forecast: &Forecast,
    ) -> (Basis, String) {
        let by_value = self.goes_by_value(forecast);
        let basis = if by_value {
            Basis::Value
        } else {
            Basis::Chance
        };
        let is_rival = |it: &&Placed| {
            it.contender.agent != winner.contender.agent && it.precedence == winner.precedence
        };
        let Some(rival) = order.iter().find(is_rival) else {
            let reason = "goes before the other free agents, which have just failed";
            return (basis, reason.to_owned());
        };
        let rival_figures = rival.estimate.as_ref().map(figures).unwrap_or_default();
        let ahead = format!("ahead of {}{rival_figures}", rival.contender.agent);
        let reason = if by_value {
            let worth = forecast.worth;
            format!("is the best value at {worth} a finished card, {ahead}")
        } else {
            format!("is the likeliest to succeed, {ahead}")
        };
        (basis, reason)
    }
}

/// As in ` (61% likely, $0.028 a run)`.
fn figures(estimate: &Estimate) -> String {
    // No record makes a run certain, so rounding must not say that it is.
    let percent = (100.0 * estimate.chance).clamp(1.0, 99.0);
    match estimate.cost_usd {
        Some(cost) => format!(" ({percent:.0}% likely, {} a run)", dollars(cost)),
        None => format!(" ({percent:.0}% likely)"),
    }
}
