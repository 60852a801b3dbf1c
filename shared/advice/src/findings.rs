//! The few facts that advice needs from a decision's many candidates.

use placement::{AgentId, Candidate, Candidates, Filter, NoChoice, StationId, Waiting};

/// A member that only its station kept from a card.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lack {
    pub agent: AgentId,
    pub station: Option<StationId>,
    /// Each station filter that it failed, with what was missing.
    pub missing: Vec<(Filter, Vec<String>)>,
}

impl Lack {
    fn of(member: &Candidate) -> Option<Self> {
        let rejections = member.filters.iter().filter(|result| !result.passed);
        (member.failed().next().is_some() && member.failed().all(Filter::is_about_station)).then(
            || Self {
                agent: member.agent_id().clone(),
                station: member.candidate.station_id.clone(),
                missing: rejections
                    .map(|result| (result.filter, result.missing.clone()))
                    .collect(),
            },
        )
    }

    /// The models that it could have had, if nothing else was missing.
    pub fn only_models(&self) -> Option<&[String]> {
        match self.missing.as_slice() {
            [(Filter::Model, models)] => Some(models),
            _ => None,
        }
    }
}

/// What one verdict on one card shows. Most of a lane's verdicts show the same, and share one of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Findings {
    /// An agent was chosen.
    pub chose: bool,
    /// There was exactly one capable member.
    pub lone: bool,
    /// There were capable members, and each was not ready or had not come.
    pub unreliable: bool,
    /// The card was blocked, and these members lacked only something of their station.
    pub lacks: Vec<Lack>,
    /// The card was blocked, and no agent of the workspace was capable.
    pub nobody_capable: bool,
    /// The card's grant shut a member out, so it would shut a new agent out as well.
    pub granted_to_few: bool,
    /// The capable members, if each was at its concurrency and at worst busy besides.
    pub full: Vec<AgentId>,
    /// How many they are: a wait names only the first few.
    pub full_count: usize,
    /// One of them was kept back by its concurrency alone.
    pub only_full: bool,
}

/// Whether any agent, member or not, has the stage's capabilities.
pub(crate) fn anyone_capable(candidates: &Candidates) -> bool {
    candidates.capable_members().next().is_some()
        || candidates.workspace.iter().any(|listed| listed.capable)
}

fn is_unreliable(member: &Candidate) -> bool {
    let busy = member.fails(Filter::Idle) || member.fails(Filter::Capacity);
    member.fails(Filter::NoShow) || (member.fails(Filter::Health) && !busy)
}

impl Findings {
    /// Of a decision that chose nobody for `reason`, or else somebody.
    pub fn of_decision(reason: Option<NoChoice>, candidates: &Candidates) -> Self {
        let capable = candidates.capable_members();
        let count = capable.clone().count();
        let mut findings = Self {
            chose: reason.is_none(),
            lone: count == 1,
            unreliable: count > 0 && capable.clone().all(is_unreliable),
            ..Self::default()
        };
        if reason.is_some() && candidates.all_at_capacity() {
            findings.full = capable.map(|member| member.agent_id().clone()).collect();
            findings.full_count = count;
            findings.only_full = candidates.capacity_alone();
        }
        if matches!(
            reason,
            Some(NoChoice::NoneEligible | NoChoice::OneCandidate)
        ) {
            findings.lacks = candidates.members().filter_map(Lack::of).collect();
            findings.nobody_capable = !anyone_capable(candidates);
            findings.granted_to_few = candidates
                .members()
                .any(|member| member.fails(Filter::Grant));
        }
        findings
    }

    /// Of a card that waits for an agent to come free.
    pub fn of_wait(waiting: &Waiting) -> Self {
        if !waiting.all_at_capacity {
            return Self::default();
        }
        let Waiting {
            agents: full,
            agent_count: full_count,
            capacity_alone: only_full,
            ..
        } = waiting.clone();
        Self {
            full,
            full_count,
            only_full,
            ..Self::default()
        }
    }
}
