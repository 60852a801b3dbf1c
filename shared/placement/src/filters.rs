//! The filters. A new one is a variant of [`Filter`], a function here, and rows in the table of cases.

use strum::IntoEnumIterator;

use crate::pool::{Member, PolicyFact};
use crate::ranking::Form;
use crate::{AgentState, Filter, Ladder, Needs, PolicyVerdict, Time, Wait};

/// One member, with all that filters may know about it for one card.
pub(crate) struct Subject<'a> {
    pub member: &'a Member,
    pub state: &'a AgentState,
    pub needs: &'a Needs,
    pub ladder: &'a Ladder,
    /// Absent in a lane with no records.
    pub form: Option<Form>,
    /// Whether the card can be risked on a benched agent.
    pub fits_a_trial: bool,
    /// Whether it has a live lease, or an earlier card of the same plan gets it.
    pub taken: bool,
    pub now: Time,
}

/// What one filter says. Whether a card waits or is left to pull follows from the kind of its rejections.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Check {
    /// The filter does not apply, and is left out of the record.
    Unlisted,
    Pass,
    /// It will pass by itself, and is worth waiting for.
    NotNow(Wait),
    /// Waiting will not help. Station filters say what is missing.
    Never(Vec<String>),
}

use Check::{Never, NotNow, Pass, Unlisted};

fn never_if(rejected: bool) -> Check {
    if rejected { Never(Vec::new()) } else { Pass }
}

fn not_now_if(rejected: bool, wait: Wait) -> Check {
    if rejected { NotNow(wait) } else { Pass }
}

impl Subject<'_> {
    /// Every filter that applies, in order, with no early exit.
    pub fn checks(&self) -> impl Iterator<Item = (Filter, Check)> {
        Filter::iter()
            .map(|filter| (filter, self.check(filter)))
            .filter(|(_, check)| *check != Unlisted)
    }

    pub fn check(&self, filter: Filter) -> Check {
        let objections = self.member.objections;
        match filter {
            Filter::Roster => Pass,
            Filter::Capability => never_if(objections.capability),
            Filter::Grant => never_if(objections.grant),
            Filter::Claimable => never_if(objections.other),
            Filter::Isolation => {
                self.station(|needs| needs.isolation.iter().map(ToString::to_string).collect())
            }
            Filter::Model => self.station(|needs| needs.models.clone()),
            Filter::Tools => self.station(|needs| needs.tools.clone()),
            Filter::Credentials => self.station(|needs| needs.credentials.clone()),
            Filter::Policy => self.policy(),
            Filter::Health => self.health(),
            Filter::Capacity => not_now_if(objections.concurrency, Wait::Load),
            Filter::Idle => self.idle(),
            Filter::Held => not_now_if(self.taken, Wait::Holds),
            Filter::NoShow => self.no_show(),
            Filter::PassedOver => never_if(self.ladder.passed_over.contains(self.member.id())),
            Filter::Accepted => self.accepted(),
            Filter::Drain => self.drain(),
            Filter::Bench => self.bench(),
        }
    }

    fn station(&self, need: fn(&Needs) -> Vec<String>) -> Check {
        if need(self.needs).is_empty() {
            return Unlisted;
        }
        match self.member.unmet.as_ref().map(need) {
            None => Unlisted,
            Some(missing) if missing.is_empty() => Pass,
            Some(missing) => Never(missing),
        }
    }

    fn policy(&self) -> Check {
        let is_outage =
            matches!(self.member.policy, PolicyFact::Unanswered { .. }) && self.has_principal();
        let denied = self.policy_verdict().is_some_and(|verdict| !verdict.allow);
        if is_outage {
            not_now_if(denied, Wait::Policy)
        } else {
            never_if(denied)
        }
    }

    pub fn policy_verdict(&self) -> Option<PolicyVerdict> {
        match &self.member.policy {
            PolicyFact::Unasked => None,
            PolicyFact::Unanswered { allow } => {
                let reason = if self.has_principal() {
                    "policy-unread"
                } else {
                    "no-principal"
                };
                Some(PolicyVerdict {
                    allow: *allow,
                    reasons: vec![reason.to_owned()],
                    policy_version: None,
                })
            }
            PolicyFact::Answered(answer) => {
                let reached = answer
                    .limits
                    .iter()
                    .filter(|limit| answer.allow && self.state.has_reached(limit, self.now));
                let reached: Vec<_> = reached.map(|limit| format!("limit:{}", limit.id)).collect();
                Some(PolicyVerdict {
                    allow: answer.allow && reached.is_empty(),
                    reasons: if reached.is_empty() {
                        answer.reasons.clone()
                    } else {
                        reached
                    },
                    policy_version: answer.policy_version,
                })
            }
        }
    }

    fn has_principal(&self) -> bool {
        self.member.identity.principal_id.is_some()
    }

    /// Some stations are not ready while they work, so a busy agent's ill health is taken for load.
    fn health(&self) -> Check {
        let is_busy = self.member.objections.concurrency || self.idle() == NotNow(Wait::Load);
        let unhealthy = !self.member.load.healthy;
        if is_busy {
            not_now_if(unhealthy, Wait::Load)
        } else {
            never_if(unhealthy)
        }
    }

    fn idle(&self) -> Check {
        let load = self.member.load;
        let claimed_since = self.state.working_at.is_some_and(|at| at >= load.read_at);
        if load.capacity == 0 {
            return never_if(true);
        }
        not_now_if(
            load.in_flight.max(claimed_since.into()) >= load.capacity,
            Wait::Load,
        )
    }

    fn no_show(&self) -> Check {
        let probation = self.state.probation_given(self.member.load.last_seen);
        never_if(probation.is_some_and(|probation| self.now < probation.banned_until))
    }

    fn accepted(&self) -> Check {
        let refused = self
            .ladder
            .refused
            .get(self.member.id())
            .is_some_and(|until| self.now < *until);
        if refused {
            NotNow(Wait::Refusals)
        } else {
            Unlisted
        }
    }

    fn bench(&self) -> Check {
        match self.form {
            Some(Form::DueForTrial) if self.fits_a_trial => Unlisted,
            Some(Form::Benched | Form::DueForTrial) => never_if(true),
            _ => Unlisted,
        }
    }

    fn drain(&self) -> Check {
        if self.state.is_drained(self.now) {
            never_if(true)
        } else {
            Unlisted
        }
    }
}
