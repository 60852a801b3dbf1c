//! Runs the filters over a pool for one card, and ranks the agents that pass them all.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use crate::filters::{Check, Subject};
use crate::pool::Member;
use crate::ranking::{Contender, Contest, Job};
use crate::{
    AgentId, AgentState, BoardId, Candidate, Candidates, Card, Estimate, Filter, FilterResult,
    Ladder, Pool, Rejection, Run, Score, Terms, Time, Wait, Waiting,
};

/// A waiting card names this many of the agents that it waits for, which keeps its item small.
const AGENTS_NAMED: usize = 12;

/// What an assessment depends on.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub board: &'a BoardId,
    pub pool: &'a Pool,
    pub card: &'a Card,
    /// The card's attempts, if they were read.
    pub runs: Option<&'a [Run]>,
    pub ladder: &'a Ladder,
    pub agents: &'a HashMap<AgentId, AgentState>,
    /// For an agent that the plan gives to some card: whether that card comes before this one.
    pub taken_earlier: &'a dyn Fn(&AgentId) -> Option<bool>,
    pub now: Time,
}

/// What the filters and the score say of a pool for one card.
#[derive(Debug)]
pub(crate) struct Assessment {
    pub candidates: Candidates,
    /// The eligible, best first.
    pub ranked: Vec<AgentId>,
    /// What that order was made from.
    pub contest: Contest,
    /// The members that are eligible, or will be once something passes.
    pub hopefuls: Vec<AgentId>,
    /// The least that one of those who are not eligible yet is waiting for.
    pub wait: Option<Wait>,
    /// The rejections that waiting will not lift.
    lasting: Vec<(AgentId, Filter)>,
    verdict: OnceLock<String>,
}

/// What all the filters together say of one member.
struct Screening {
    filters: Vec<FilterResult>,
    /// The most that it waits for.
    wait: Option<Wait>,
    /// The rejections that waiting will not lift.
    lasting: Vec<Filter>,
}

fn screen(subject: &Subject) -> Screening {
    let mut screening = Screening {
        filters: Vec::with_capacity(12),
        wait: None,
        lasting: Vec::new(),
    };
    for (filter, check) in subject.checks() {
        screening.filters.push(match check {
            Check::Unlisted | Check::Pass => FilterResult::passed(filter),
            Check::NotNow(on) => {
                screening.wait = screening.wait.max(Some(on));
                FilterResult::rejected(filter, Vec::new())
            }
            Check::Never(missing) => {
                screening.lasting.push(filter);
                FilterResult::rejected(filter, missing)
            }
        });
    }
    screening
}

impl Question<'_> {
    pub fn assess(self) -> Assessment {
        let unread = AgentState::default();
        let job = self.job();
        let mut able = Vec::new();
        let mut contenders = Vec::new();
        let mut waits = Vec::new();
        let mut lasting = Vec::new();
        let mut detailed = Vec::with_capacity(self.pool.members.len());
        for (index, member) in self.pool.members.iter().enumerate() {
            let subject = Subject {
                fits_a_trial: job.is_ordinary(),
                ..self.subject(member, &unread)
            };
            let screening = screen(&subject);
            if screening.lasting.is_empty() {
                able.push(index);
                match screening.wait {
                    Some(wait) => waits.push(wait),
                    None => contenders.push(self.contender(index, &subject, &job)),
                }
            }
            let id = std::iter::repeat(member.id().clone());
            lasting.extend(id.zip(screening.lasting));
            let record = Candidate {
                candidate: member.identity.clone(),
                filters: screening.filters,
                score: None,
                estimate: None,
                capable: None,
                stage_history: member.history,
                policy: subject.policy_verdict(),
            };
            detailed.push((member.position, record));
        }

        let hopefuls = able
            .iter()
            .map(|index| self.pool.members[*index].id().clone());
        let hopefuls = hopefuls.collect();
        let contest = Contest {
            job,
            contenders,
            able,
            forecast: self.pool.forecast.clone(),
            now: self.now,
        };
        let order = contest.order();
        let ranked = order.iter().map(|it| it.contender.agent.clone()).collect();
        for (total, placed) in (1..).zip(order.into_iter().rev()) {
            let (_, record) = &mut detailed[placed.contender.member];
            let terms = placed.contender.terms;
            record.score = Some(Score { total, terms });
            record.estimate = placed.estimate.map(Estimate::rounded);
        }
        detailed.extend(self.pool.notable_outsiders.iter().cloned());
        detailed.sort_by_key(|(position, _)| *position);
        Assessment {
            candidates: Candidates {
                workspace: self.pool.workspace.clone(),
                history_read: self.pool.history_read,
                detailed,
            },
            ranked,
            contest,
            hopefuls,
            wait: waits.into_iter().min(),
            lasting,
            verdict: OnceLock::new(),
        }
    }

    /// What about the card bears on the order of its agents.
    pub fn job(&self) -> Job {
        let usual_priority = self.pool.forecast.as_ref().map(|it| it.usual_priority);
        Job::of(self.card, self.runs, usual_priority, self.now)
    }

    pub fn subject<'a>(&'a self, member: &'a Member, unread: &'a AgentState) -> Subject<'a> {
        let state = self.agents.get(member.id());
        // Unread never means free.
        let leased = || state.is_none_or(|state| state.live_lease(self.now).is_some());
        let taken = (self.taken_earlier)(member.id()).unwrap_or_else(leased);
        Subject {
            member,
            state: state.unwrap_or(unread),
            needs: &self.pool.stage.needs,
            ladder: self.ladder,
            form: self.pool.form_of(member),
            fits_a_trial: false,
            taken,
            now: self.now,
        }
    }

    fn contender(&self, index: usize, subject: &Subject, job: &Job) -> Contender {
        let Subject { member, state, .. } = subject;
        let holds = state.tally(self.board);
        let last_seen = member.load.last_seen;
        let idle_for = last_seen.map(|at| self.now.since(at).as_secs());
        Contender {
            agent: member.id().clone(),
            member: index,
            repeats_model: self.repeats_model(member, job),
            has_room_for_two: member.load.in_flight.saturating_add(1) < member.load.capacity,
            terms: Terms {
                stage_record: member.history.map(|history| history.stage_record),
                success_rate: holds.success_rate(),
                since_last_dispatch_s: idle_for.unwrap_or(Terms::NEVER_DISPATCHED),
            },
            holds,
            // A cached roster may not show its latest run yet.
            active_at: last_seen.max(state.working_at).max(holds.last_held_at),
        }
    }

    /// Whether `member`, or another agent of its model, has failed the card.
    fn repeats_model(&self, member: &Member, job: &Job) -> bool {
        let Some(model) = self.pool.model_of(member) else {
            return job.was_failed_by(member.id());
        };
        job.failures.iter().any(|failure| {
            let usual = || self.pool.model_of(self.pool.member(&failure.agent)?);
            failure.model.as_deref() == Some(model) || usual() == Some(model)
        })
    }
}

impl Assessment {
    pub fn waiting(&self, on: Wait) -> Waiting {
        Waiting {
            on,
            agents: self.hopefuls.iter().take(AGENTS_NAMED).cloned().collect(),
            agent_count: self.hopefuls.len(),
            all_at_capacity: self.candidates.all_at_capacity(),
            capacity_alone: self.candidates.capacity_alone(),
        }
    }

    /// The same for as long as the members, their lasting rejections and the capable are, whoever is busy.
    pub fn verdict(&self) -> &str {
        self.verdict.get_or_init(|| self.digest())
    }

    fn digest(&self) -> String {
        let mut lines: Vec<_> = self
            .lasting
            .iter()
            .map(|(agent, filter)| format!("{agent} {filter}"))
            .collect();
        lines.extend(
            self.candidates
                .members()
                .map(|member| member.agent_id().to_string()),
        );
        let capable = self
            .candidates
            .workspace
            .iter()
            .filter(|agent| agent.capable);
        lines.extend(capable.map(|agent| format!("{} capable", agent.agent_id)));
        lines.sort();
        hex::encode(&Sha256::digest(lines.join("\n"))[..8])
    }

    /// The members that the policy or the stage's needs rule out, and that SuperPipeline would let claim.
    pub fn barred(&self) -> BTreeMap<AgentId, Vec<Rejection>> {
        let mut barred = BTreeMap::<_, Vec<_>>::new();
        for rejections in self.lasting.chunk_by(|(one, _), (other, _)| one == other) {
            let can_pull = !rejections
                .iter()
                .any(|(_, filter)| matches!(filter, Filter::Capability | Filter::Grant));
            for (agent, filter) in rejections {
                if can_pull && (filter.is_about_station() || *filter == Filter::Policy) {
                    barred
                        .entry(agent.clone())
                        .or_default()
                        .push(filter.rejection());
                }
            }
        }
        barred
    }
}
