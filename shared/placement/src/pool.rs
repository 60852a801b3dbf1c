//! A pool: the workspace's agents as they stand for all cards with one board, stage and grant.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crate::ranking::{Forecast, Form, Sources};
use crate::{
    AgentEligibility, AgentId, BoardRecords, Candidate, DirectLoad, Eligibility, Identity,
    LaneHistory, Limit, Listed, Mean, ModelPriors, Needs, Objections, PolicyAnswer, PrincipalId,
    RosterRow, Rules, Source, Stage, StageHistory, Station, StationId, Time, Usd,
};

const HEARTBEAT_MAX_AGE: Duration = Duration::from_hours(1);
const HEARTBEAT_MAX_LEAD: Duration = Duration::from_mins(1);

/// What was read besides eligibility. A signal that is off, or could not be read, is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Signals<'a> {
    /// The board's roster, and when it was read.
    pub roster: (&'a [RosterRow], Time),
    /// Every agent's load, and when it was read.
    pub load: Option<(&'a HashMap<AgentId, DirectLoad>, Time)>,
    pub stations: Option<&'a HashMap<StationId, Station>>,
    /// The stage's past runs.
    pub history: Option<&'a LaneHistory>,
}

/// How able an agent is to start a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Load {
    pub healthy: bool,
    pub in_flight: u32,
    pub capacity: u32,
    pub last_seen: Option<Time>,
    pub read_at: Time,
}

impl Load {
    fn of_row(row: &RosterRow, read_at: Time) -> Self {
        Self {
            healthy: row.ready,
            in_flight: row.busy.into(),
            capacity: 1,
            last_seen: row.last_dispatched_at,
            read_at,
        }
    }

    fn of_direct(load: &DirectLoad, read_at: Time, now: Time) -> Self {
        let recent = now - HEARTBEAT_MAX_AGE..=now + HEARTBEAT_MAX_LEAD;
        Self {
            healthy: load
                .last_heartbeat_at
                .is_some_and(|at| recent.contains(&at)),
            in_flight: load.in_flight.unwrap_or(load.capacity),
            capacity: load.capacity,
            last_seen: load.last_heartbeat_at,
            read_at,
        }
    }
}

/// What is known of the policy for one member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PolicyFact {
    /// The policy is off, or the card's grant already refuses the member.
    Unasked,
    Answered(PolicyAnswer),
    /// It has no principal, or Accounts failed. That passes only in a workspace with no policy.
    Unanswered {
        allow: bool,
    },
}

/// An agent in the candidate set.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    /// Where it is in the workspace.
    pub position: usize,
    pub identity: Identity,
    /// The model that the registry gives for its station.
    pub station_model: Option<String>,
    pub objections: Objections,
    pub load: Load,
    /// The stage's needs that its station fails, if the registry was read.
    pub unmet: Option<Needs>,
    pub history: Option<StageHistory>,
    pub policy: PolicyFact,
}

impl Member {
    pub fn id(&self) -> &AgentId {
        &self.identity.agent_id
    }

    pub fn limits(&self) -> &[Limit] {
        match &self.policy {
            PolicyFact::Answered(answer) => &answer.limits,
            _ => &[],
        }
    }
}

/// The workspace's agents as they stand for all cards with one board, stage and grant.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub(crate) stage: Stage,
    pub(crate) workspace: Arc<[Listed]>,
    pub(crate) history_read: bool,
    pub(crate) roster_read_at: Time,
    pub(crate) members: Vec<Member>,
    /// The outsiders that have a roster row or past runs, by position.
    pub(crate) notable_outsiders: Vec<(usize, Candidate)>,
    /// Absent if the lane has no records.
    pub(crate) forecast: Option<Arc<Forecast>>,
}

/// For each principal its first enabled row, else its first.
fn rows_by_principal(roster: &[RosterRow]) -> HashMap<&PrincipalId, &RosterRow> {
    let mut rows = HashMap::new();
    for row in roster {
        let kept = rows.entry(&row.principal_id).or_insert(row);
        if row.enabled && !kept.enabled {
            *kept = row;
        }
    }
    rows
}

impl Pool {
    /// Joins `eligibility` with the other signals. The policy comes after: see [`Pool::apply_policy`].
    pub fn new(
        stage: &Stage,
        eligibility: &Eligibility,
        signals: Signals,
        rules: &Rules,
        now: Time,
    ) -> Self {
        let listed = |agent: &AgentEligibility| Listed {
            agent_id: agent.agent_id.clone(),
            principal_id: agent.principal_id.clone(),
            capable: !agent.objections.capability,
        };
        let workspace: Arc<[Listed]> = eligibility.agents.iter().map(listed).collect();
        let (roster, roster_read_at) = signals.roster;
        let rows = rows_by_principal(roster);
        let mut members = Vec::new();
        let mut notable_outsiders = Vec::new();
        for (position, agent) in eligibility.agents.iter().enumerate() {
            let principal = agent.principal_id.as_ref();
            let row = principal.and_then(|id| rows.get(id).copied());
            let history = signals
                .history
                .map(|lane| lane.of(principal, rules.history, now));
            let load = match row {
                Some(row) => row.enabled.then(|| Load::of_row(row, roster_read_at)),
                None => signals.load.and_then(|(all, at)| {
                    Some(Load::of_direct(all.get(&agent.agent_id)?, at, now))
                }),
            };
            if load.is_none() && row.is_none() && history.is_none_or(|history| history.runs == 0) {
                continue;
            }
            let identity = Identity {
                agent_id: agent.agent_id.clone(),
                principal_id: agent.principal_id.clone(),
                station_id: row.and_then(|row| row.station_id.clone()),
                source: Some(if row.is_some() {
                    Source::Roster
                } else {
                    Source::Direct
                }),
            };
            let Some(load) = load else {
                let plain = workspace[position].as_outsider(false);
                notable_outsiders.push((
                    position,
                    Candidate {
                        candidate: identity,
                        stage_history: history,
                        ..plain
                    },
                ));
                continue;
            };
            let station = (signals.stations.zip(identity.station_id.as_ref()))
                .and_then(|(stations, id)| stations.get(id));
            let unmet = signals
                .stations
                .map(|_| stage.needs.unmet_by(station, rules.min_proof));
            let station_model =
                station.and_then(|station| Some(station.model.as_ref()?.id.clone()));
            let objections = agent.objections;
            members.push(Member {
                position,
                identity,
                station_model,
                objections,
                load,
                unmet,
                history,
                policy: PolicyFact::Unasked,
            });
        }
        Self {
            stage: stage.clone(),
            workspace,
            history_read: signals.history.is_some(),
            roster_read_at,
            members,
            notable_outsiders,
            forecast: None,
        }
    }

    /// Turns ranking by results on, if the lane has records. `worth` is the board's own, if it has one.
    pub fn apply_records(
        &mut self,
        records: &BoardRecords,
        priors: &ModelPriors,
        worth: Option<Usd>,
        rules: &Rules,
        now: Time,
    ) {
        let Some(lane) = records.lanes.get(&self.stage.key) else {
            return;
        };
        let sources = Sources {
            lane,
            priors,
            rules,
            now,
        };
        let prospect = |member: &Member| {
            let mut prospect = sources.prospect(member.id(), member.station_model.as_deref());
            if let Some(history) = member.history {
                prospect.heed_verdicts(Mean {
                    sum: history.passes,
                    weight: history.verdicts.into(),
                });
            }
            prospect
        };
        let prospects = self.members.iter().map(prospect).collect();
        let forecast = Forecast::new(&sources, prospects, worth, records.usual_priority);
        self.forecast = Some(Arc::new(forecast));
    }

    /// Takes its list of the workspace from `known`, or adds it there, so that equal lists are kept once.
    pub fn share_workspace(&mut self, known: &mut HashSet<Arc<[Listed]>>) {
        match known.get(&self.workspace) {
            Some(list) => self.workspace = list.clone(),
            None => drop(known.insert(self.workspace.clone())),
        }
    }

    pub fn roster_read_at(&self) -> Time {
        self.roster_read_at
    }

    /// Whether a newer roster could give a card an agent: not if SuperPipeline or a lease rules out every member.
    pub fn depends_on_roster(&self, is_leased: impl Fn(&AgentId) -> bool) -> bool {
        let is_within_reach =
            |member: &Member| member.objections == Objections::default() && !is_leased(member.id());
        self.members.len() < 2 || self.members.iter().any(is_within_reach)
    }

    /// The agents in the candidate set.
    pub fn member_ids(&self) -> impl Iterator<Item = &AgentId> {
        self.members.iter().map(Member::id)
    }

    /// The principals that the policy must be asked about.
    pub fn policy_subjects(&self) -> impl Iterator<Item = &PrincipalId> {
        let granted = self
            .members
            .iter()
            .filter(|member| !member.objections.grant);
        granted.filter_map(|member| member.identity.principal_id.as_ref())
    }

    /// Turns the policy on. A member with no answer passes only if `workspace_has_no_policy`.
    pub fn apply_policy(
        &mut self,
        answer: impl Fn(&PrincipalId) -> Option<PolicyAnswer>,
        workspace_has_no_policy: bool,
    ) {
        for member in self
            .members
            .iter_mut()
            .filter(|member| !member.objections.grant)
        {
            member.policy = (member.identity.principal_id.as_ref().and_then(&answer)).map_or(
                PolicyFact::Unanswered {
                    allow: workspace_has_no_policy,
                },
                PolicyFact::Answered,
            );
        }
    }

    /// `None` if the lane has no records.
    pub(crate) fn form_of(&self, member: &Member) -> Option<Form> {
        Some(self.forecast.as_ref()?.prospects[self.index_of(member)].form)
    }

    /// The model that `member` last ran here, or else its station's.
    pub(crate) fn model_of<'a>(&'a self, member: &'a Member) -> Option<&'a str> {
        match &self.forecast {
            Some(forecast) => forecast.prospects[self.index_of(member)].model.as_deref(),
            None => member.station_model.as_deref(),
        }
    }

    fn index_of(&self, member: &Member) -> usize {
        self.members
            .partition_point(|other| other.position < member.position)
    }

    pub(crate) fn member(&self, agent: &AgentId) -> Option<&Member> {
        self.members.iter().find(|member| member.id() == agent)
    }
}
