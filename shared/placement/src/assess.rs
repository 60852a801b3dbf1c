//! Runs the filters over a pool for one card, and ranks the agents that pass them all.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use crate::filters::{Check, Subject};
use crate::pool::Member;
use crate::{
    AgentId, AgentState, BoardId, Candidate, Candidates, Filter, FilterResult, Ladder, Pool,
    Rejection, Score, Terms, Time, Wait, Waiting,
};

/// A waiting card names this many of the agents that it waits for, which keeps its item small.
const AGENTS_NAMED: usize = 12;

/// What an assessment depends on.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub board: &'a BoardId,
    pub pool: &'a Pool,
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
    /// The members that are eligible, or will be once something passes.
    pub hopefuls: Vec<AgentId>,
    /// The least that one of those who are not eligible yet is waiting for.
    pub wait: Option<Wait>,
    /// The rejections that waiting will not lift.
    lasting: Vec<(AgentId, Filter)>,
    verdict: OnceLock<String>,
}

/// Better first: each term in turn, then the lower id.
fn by_score((id, terms): &(&AgentId, Terms), (other_id, other): &(&AgentId, Terms)) -> Ordering {
    let record = |terms: &Terms| terms.stage_record.unwrap_or_default();
    (record(other).total_cmp(&record(terms)))
        .then(other.success_rate.total_cmp(&terms.success_rate))
        .then(
            other
                .since_last_dispatch_s
                .cmp(&terms.since_last_dispatch_s),
        )
        .then(id.cmp(other_id))
}

impl Question<'_> {
    pub fn assess(self) -> Assessment {
        let unread = AgentState::default();
        let (mut hopefuls, mut waits, mut lasting, mut eligible) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut detailed = Vec::with_capacity(self.pool.members.len());
        for member in &self.pool.members {
            let subject = self.subject(member, &unread);
            let (mut filters, mut wait, lasting_before) =
                (Vec::with_capacity(12), None, lasting.len());
            for (filter, check) in subject.checks() {
                filters.push(match check {
                    Check::Unlisted | Check::Pass => FilterResult::passed(filter),
                    Check::NotNow(on) => {
                        wait = wait.max(Some(on));
                        FilterResult::rejected(filter, Vec::new())
                    }
                    Check::Never(missing) => {
                        lasting.push((member.id().clone(), filter));
                        FilterResult::rejected(filter, missing)
                    }
                });
            }
            if lasting.len() == lasting_before {
                hopefuls.push(member.id().clone());
                waits.extend(wait);
                if wait.is_none() {
                    eligible.push((detailed.len(), (member.id(), self.terms(&subject))));
                }
            }
            let (candidate, policy) = (member.identity.clone(), subject.policy_verdict());
            let record = Candidate {
                candidate,
                filters,
                score: None,
                capable: None,
                stage_history: member.history,
                policy,
            };
            detailed.push((member.position, record));
        }

        eligible.sort_by(|(_, one), (_, other)| by_score(one, other));
        for (total, (index, (_, terms))) in (1..).zip(eligible.iter().rev()) {
            detailed[*index].1.score = Some(Score {
                total,
                terms: *terms,
            });
        }
        detailed.extend(self.pool.notable_outsiders.iter().cloned());
        detailed.sort_by_key(|(position, _)| *position);
        Assessment {
            candidates: Candidates {
                workspace: self.pool.workspace.clone(),
                history_read: self.pool.history_read,
                detailed,
            },
            ranked: eligible
                .into_iter()
                .map(|(_, (id, _))| id.clone())
                .collect(),
            hopefuls,
            wait: waits.into_iter().min(),
            lasting,
            verdict: OnceLock::new(),
        }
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
            taken,
            now: self.now,
        }
    }

    fn terms(&self, Subject { member, state, .. }: &Subject) -> Terms {
        Terms {
            stage_record: member.history.map(|history| history.stage_record),
            success_rate: state.tally(self.board).success_rate(),
            since_last_dispatch_s: member
                .load
                .last_seen
                .map_or(Terms::NEVER_DISPATCHED, |at| self.now.since(at).as_secs()),
        }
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
