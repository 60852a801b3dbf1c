//! Puts a card's eligible agents in order.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::forecast::{After, Estimate, Forecast};
use super::job::{Failure, Job, Lot};
use super::prospect::{Form, Measured, Prospect};
use super::reserve::Reserve;
use crate::{AgentId, Tally, Terms, Time};

/// Two success rates are alike within this many standard errors. Agents of one model are presumed equal, and
/// different models are not.
const ERRORS_WITHIN_A_MODEL: f64 = 2.0;
const ERRORS_BETWEEN_MODELS: f64 = 1.0;
/// Two costs are alike within a cent, or within this share of the greater plus the doubt about them.
const COST_TOLERANCE: f64 = 0.1;
const CENT: f64 = 0.01;
/// The standard deviation of one run's cost, as a share of its mean.
const COST_SPREAD: f64 = 0.8;
/// A missed hold only delays its card, so it counts as this share of a failure.
const MISS_WEIGHT: f64 = 0.05;
/// Agents whose shares of missed holds differ by more than this do not take turns.
const MISS_TOLERANCE: f64 = 0.05;
/// The share of missed holds starts as this many holds with no miss, and halves each day without a hold.
const MISS_PRIOR_HOLDS: u32 = 4;
const MISS_HALF_LIFE: Duration = Duration::from_hours(24);

/// An eligible agent.
#[derive(Clone, Debug)]
pub(crate) struct Contender {
    pub agent: AgentId,
    /// Its place among the pool's members, and so among the forecast's prospects.
    pub member: usize,
    /// Whether it has the model of an agent that has failed this card.
    pub repeats_model: bool,
    /// Whether it would still be free after taking this card.
    pub has_room_for_two: bool,
    pub terms: Terms,
    /// Its holds on this board.
    pub holds: Tally,
    /// When it last had a hold or a run, as far as anything shows.
    pub active_at: Option<Time>,
}

/// What comes before an agent's record, first to last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    Trial,
    Explored,
    Usual,
    /// Only in a lane with no records. Elsewhere the chance of its retry says it.
    RepeatsModel,
    Slumping,
    FailedThisCard,
}

/// An agent in its place.
#[derive(Clone, Debug)]
pub(crate) struct Placed<'a> {
    pub contender: &'a Contender,
    pub precedence: Precedence,
    /// Absent in a lane with no records.
    pub estimate: Option<Estimate>,
    /// How many agents it takes turns with.
    pub alike: usize,
    /// Whether it was marked down, so that it stays free for a retry.
    pub is_reserved: bool,
}

/// One job, and the agents that could have it.
#[derive(Clone, Debug)]
pub(crate) struct Contest {
    pub job: Job,
    pub contenders: Vec<Contender>,
    /// The members that could take a retry, busy ones included.
    pub able: Vec<usize>,
    pub forecast: Option<Arc<Forecast>>,
    pub now: Time,
}

/// A contender with all that sorting by results compares.
struct Priced<'a, 'f> {
    contender: &'a Contender,
    prospect: &'f Prospect,
    precedence: Precedence,
    estimate: Estimate,
    missed: f64,
    is_reserved: bool,
    merit: f64,
}

impl Contest {
    /// The contenders, best first.
    pub fn order(&self) -> Vec<Placed<'_>> {
        match &self.forecast {
            Some(forecast) => self.order_by_results(forecast),
            None => self.order_by_terms(),
        }
    }

    /// The order if the contenders had these `chances` at this very card. `None` in a lane with no records.
    pub fn order_with(&self, chances: &[(&AgentId, f64)]) -> Option<Vec<AgentId>> {
        let chances: HashMap<_, _> = chances.iter().copied().collect();
        let forecast = self.forecast.as_ref()?.refined(&chances);
        let order = self.order_by_results(&forecast).into_iter();
        Some(order.map(|it| it.contender.agent.clone()).collect())
    }

    /// Whether agents are compared by value. If not, it is by their chance alone.
    pub fn goes_by_value(&self, forecast: &Forecast) -> bool {
        forecast.cost_decides && !self.job.urgent
    }

    fn order_by_terms(&self) -> Vec<Placed<'_>> {
        let place = |contender| Placed {
            contender,
            precedence: self.precedence(contender, None),
            estimate: None,
            alike: 0,
            is_reserved: false,
        };
        (self.contenders.iter().map(place))
            .sorted_by(|a, b| {
                let precedence = a.precedence.cmp(&b.precedence);
                precedence.then_with(|| by_terms(a.contender, b.contender))
            })
            .collect()
    }

    /// The best agent and all that are like it come first, longest idle first. Then the same for the rest.
    fn order_by_results(&self, forecast: &Forecast) -> Vec<Placed<'_>> {
        let able = self.able.iter().map(|member| &forecast.prospects[*member]);
        let shortlist = forecast.shortlist(able);
        let reserve = self.reserve(forecast);
        let mut rest = (self.contenders.iter())
            .map(|contender| self.price(contender, forecast, &shortlist, reserve))
            .sorted_by(|a, b| {
                let precedence = a.precedence.cmp(&b.precedence);
                precedence.then(b.merit.total_cmp(&a.merit))
            })
            .collect_vec();

        let mut order = Vec::with_capacity(rest.len());
        while !rest.is_empty() {
            let best = rest.remove(0);
            let is_alike = |other: &mut Priced| self.are_alike(&best, other, forecast);
            let mut group = rest.extract_if(.., is_alike).collect_vec();
            let alike = group.len();
            group.push(best);
            group.sort_by_key(|it| {
                let active_at = it.contender.active_at.max(it.prospect.last_run_at);
                (
                    it.prospect.form == Form::Stumbling,
                    active_at,
                    &it.contender.agent,
                )
            });
            order.extend(group.into_iter().map(|it| Placed {
                contender: it.contender,
                precedence: it.precedence,
                estimate: Some(it.estimate),
                alike,
                is_reserved: it.is_reserved,
            }));
        }
        order
    }

    fn reserve(&self, forecast: &Forecast) -> Option<Reserve> {
        if !self.job.is_ordinary() || !self.goes_by_value(forecast) {
            return None;
        }
        let free = self.contenders.iter().map(|it| it.member).collect_vec();
        Reserve::among(&free, &self.able, forecast)
    }

    fn price<'a, 'f>(
        &self,
        contender: &'a Contender,
        forecast: &'f Forecast,
        shortlist: &[&Prospect],
        reserve: Option<Reserve>,
    ) -> Priced<'a, 'f> {
        let prospect = &forecast.prospects[contender.member];
        let rates = self.job.failures.iter().map(|it| rate_behind(it, forecast));
        let estimate = match rates.reduce(f64::max) {
            Some(rate) => {
                let same_model = contender.repeats_model;
                forecast.retry(prospect, After { rate, same_model })
            }
            None => forecast.first_try(prospect, shortlist),
        };
        let missed = missed_share(contender.holds, self.now);
        let reserve_usd = match reserve {
            Some(it) if it.member == contender.member && !contender.has_room_for_two => {
                it.price_usd
            }
            _ => 0.0,
        };
        let merit = if self.goes_by_value(forecast) {
            (estimate.value_usd - reserve_usd) / forecast.worth.get()
        } else {
            estimate.chance
        };
        Priced {
            contender,
            prospect,
            precedence: self.precedence(contender, Some(prospect.form)),
            estimate,
            missed,
            is_reserved: reserve_usd > 0.0,
            merit: merit - MISS_WEIGHT * missed,
        }
    }

    fn precedence(&self, contender: &Contender, form: Option<Form>) -> Precedence {
        match (form, self.job.lot) {
            _ if self.job.was_failed_by(&contender.agent) => Precedence::FailedThisCard,
            (None, _) if contender.repeats_model => Precedence::RepeatsModel,
            (Some(Form::DueForTrial), _) => Precedence::Trial,
            (Some(Form::Slumping), _) => Precedence::Slumping,
            (Some(Form::New), Lot::Newcomer) | (Some(Form::Stale), Lot::Stale) => {
                Precedence::Explored
            }
            _ => Precedence::Usual,
        }
    }

    fn are_alike(&self, best: &Priced, other: &Priced, forecast: &Forecast) -> bool {
        if best.precedence != other.precedence {
            return false;
        }
        // What is being learnt about is not yet known well enough to prefer one.
        if best.precedence < Precedence::Usual {
            return true;
        }
        if self.job.urgent {
            return best.merit == other.merit;
        }
        best.contender.repeats_model == other.contender.repeats_model
            && (best.missed - other.missed).abs() <= MISS_TOLERANCE
            && succeed_alike(best.prospect, other.prospect)
            && (!forecast.cost_decides || cost_alike(best.prospect, other.prospect))
    }
}

/// The reference's order: each term in turn, higher first, and then the lower id.
fn by_terms(one: &Contender, other: &Contender) -> Ordering {
    let record = |it: &Contender| it.terms.stage_record.unwrap_or_default();
    let idle = |it: &Contender| it.terms.since_last_dispatch_s;
    (record(other).total_cmp(&record(one)))
        .then(other.terms.success_rate.total_cmp(&one.terms.success_rate))
        .then(idle(other).cmp(&idle(one)))
        .then(one.agent.cmp(&other.agent))
}

/// The first-try success rate of the agent behind `failure`, or of its model if it has left the lane.
fn rate_behind(failure: &Failure, forecast: &Forecast) -> f64 {
    let mut prospects = forecast.prospects.iter();
    let same_agent = prospects.clone().find(|it| it.agent == failure.agent);
    let same_model = || prospects.find(|it| it.model.is_some() && it.model == failure.model);
    (same_agent.or_else(same_model)).map_or(forecast.lane_rate, |it| it.success.value)
}

/// An agent with no miss has 0 however many holds it has claimed, so claiming cannot earn it every card.
fn missed_share(holds: Tally, now: Time) -> f64 {
    let all = holds.claimed + holds.expired + MISS_PRIOR_HOLDS;
    let unheld = now.since(holds.last_held_at.unwrap_or_default());
    let fading = 0.5_f64.powf(unheld.div_duration_f64(MISS_HALF_LIFE));
    fading * f64::from(holds.expired) / f64::from(all)
}

fn succeed_alike(one: &Prospect, other: &Prospect) -> bool {
    let errors = if one.model == other.model {
        ERRORS_WITHIN_A_MODEL
    } else {
        ERRORS_BETWEEN_MODELS
    };
    let variance = |rate: Measured| rate.value * (1.0 - rate.value) / rate.runs;
    let error = (variance(one.success) + variance(other.success)).sqrt();
    (one.success.value - other.success.value).abs() <= errors * error
}

fn cost_alike(one: &Prospect, other: &Prospect) -> bool {
    let (Some(one), Some(other)) = (one.cost_usd, other.cost_usd) else {
        return true;
    };
    let doubt = COST_SPREAD / one.runs.min(other.runs).max(1.0).sqrt();
    let tolerance = (COST_TOLERANCE + doubt) * one.value.max(other.value);
    (one.value - other.value).abs() <= tolerance.max(CENT)
}
