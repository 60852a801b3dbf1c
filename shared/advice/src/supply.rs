//! Proposals for a lane that places nothing: another model, another station, or more concurrency.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use placement::{AgentId, Needs, Requires, Station};

use crate::findings::{Lack, anyone_capable};
use crate::lane::{Lane, Picked, cards_where, counted, named};
use crate::stations::{in_words, lacks_by_agent, shortfall};
use crate::{Advice, Content, Effect, Kind, Registry, Target};

/// One decision could be a passing thing.
const LEAST_DECISIONS: u64 = 2;

struct Proposal<'a> {
    kind: Kind,
    grounds: Picked<'a>,
    rationale: String,
    target: Target,
    /// The cards that this change alone would have made placeable.
    cards: usize,
    agents: usize,
    how_to_apply: String,
}

/// Members whose stations fall short, and the verdicts that show it.
struct Short<'a> {
    grounds: Picked<'a>,
    lacks: BTreeMap<&'a AgentId, &'a Lack>,
}

impl<'a> Short<'a> {
    /// The lacks of the sort that `counts`, unless one of those agents could take the cards by now.
    fn find(lane: &'a Lane, counts: fn(&Lack) -> bool) -> Option<Self> {
        let mut lacks = lacks_by_agent(&lane.pick(|_| true), counts);
        lacks.retain(|_, lack| lane.still_shows(lack));
        let shows = |lack: &Lack| counts(lack) && lacks.contains_key(&lack.agent);
        let grounds = lane.pick_at_least(LEAST_DECISIONS, |sample| {
            sample.findings.lacks.iter().any(shows)
        })?;
        (!lacks.values().any(|lack| lane.is_mended(lack))).then_some(Self { grounds, lacks })
    }

    fn shortfall(&self) -> Needs {
        shortfall(self.lacks.values().copied())
    }

    fn rationale(&self) -> String {
        format!(
            "Only their stations kept {} from this stage, for want of {}.",
            named(self.lacks.keys()),
            in_words(&self.shortfall())
        )
    }
}

impl From<Needs> for Target {
    fn from(needs: Needs) -> Self {
        let Needs {
            isolation,
            models,
            tools,
            credentials,
        } = needs;
        Self {
            isolation,
            model: models.first().cloned(),
            models,
            tools,
            credentials,
            ..Self::default()
        }
    }
}

fn change_model<'a>(lane: &'a Lane) -> Option<Proposal<'a>> {
    let short = Short::find(lane, |lack| lack.only_models().is_some())?;
    let (&agent, &lack) = short.lacks.first_key_value()?;
    let target = Target {
        agent: Some(agent.clone()),
        station: lack.station.clone(),
        ..shortfall([lack]).into()
    };
    let model = target.model.as_ref()?;
    let frees = |lack: &Lack| {
        lack.agent == *agent
            && lack
                .only_models()
                .is_some_and(|models| models.contains(model))
    };
    let station = lack
        .station
        .as_ref()
        .map_or_else(|| format!("a station for {agent}"), ToString::to_string);
    Some(Proposal {
        kind: Kind::ChangeModel,
        rationale: short.rationale(),
        cards: cards_where(&short.grounds, |findings| findings.lacks.iter().any(frees)),
        agents: short.lacks.len(),
        how_to_apply: format!(
            "Set the model of {station} to {model} in AgentPod's harness configuration."
        ),
        target,
        grounds: short.grounds,
    })
}

fn move_to_host<'a>(short: Short<'a>, station: &Station) -> Option<Proposal<'a>> {
    let agent = *short.lacks.keys().next()?;
    let (lacked, isolation) = (Target::from(short.shortfall()), station.isolation.as_ref());
    let target = Target {
        agent: Some(agent.clone()),
        station: Some(station.station_id.clone()),
        station_agent: station.principal_id.clone(),
        runtime: isolation.and_then(|fact| fact.runtime.clone()),
        harness: station.harness.clone(),
        isolation: lacked.isolation.or_else(|| isolation?.level.parse().ok()),
        model: station.model.as_ref().map(|fact| fact.id.clone()),
        ..lacked
    };
    let id = &station.station_id;
    let or_roster = station
        .principal_id
        .as_ref()
        .map(|occupant| format!(", or put its agent {occupant} on the roster"));
    Some(Proposal {
        kind: Kind::MoveToHost,
        rationale: format!("{} {id} meets all the stage's needs.", short.rationale()),
        target,
        cards: cards_where(&short.grounds, |findings| {
            findings.lacks.iter().any(|lack| lack.agent == *agent)
        }),
        agents: 1,
        how_to_apply: format!(
            "Move {agent} to {id} in AgentPod{}.",
            or_roster.unwrap_or_default()
        ),
        grounds: short.grounds,
    })
}

fn nobody_capable(requires: Option<&Requires>) -> String {
    let Requires { all, any } = requires.cloned().unwrap_or_default();
    let one_of = (!any.is_empty()).then(|| format!("one of {}", any.join(", ")));
    match all.into_iter().chain(one_of).join(" and ").as_str() {
        "" => "No agent in the workspace has the stage's capabilities.".to_owned(),
        capabilities => format!("No agent in the workspace has {capabilities}."),
    }
}

/// For stations that fall `short` with no other to move to, for a capability that nobody has, or for both.
fn add_station<'a>(lane: &'a Lane, short: Option<Short<'a>>) -> Option<Proposal<'a>> {
    let uncovered = (lane.pick_at_least(LEAST_DECISIONS, |sample| sample.findings.nobody_capable))
        .filter(|_| !lane.fleet.is_some_and(anyone_capable));
    // A new station starts with nothing, so it must have all the needs and not only those that were lacking.
    let needs = lane
        .needs()
        .cloned()
        .or_else(|| short.as_ref().map(Short::shortfall))
        .unwrap_or_default();
    let having = if needs.is_empty() {
        String::new()
    } else {
        format!(" with {}", in_words(&needs))
    };
    let (mut target, mut rationale, mut grounds) = (Target::from(needs), Vec::new(), Vec::new());
    if let Some(short) = short {
        let mut harnesses = short
            .lacks
            .values()
            .filter_map(|lack| lane.station(lack.station.as_ref())?.harness.as_ref());
        target.harness = harnesses.all_equal_value().ok().cloned();
        rationale.push(short.rationale());
        grounds.extend(short.grounds);
    }
    if let Some(uncovered) = uncovered {
        target.capability = lane.requires.cloned();
        rationale.push(nobody_capable(lane.requires));
        grounds.extend(uncovered);
    }
    (!grounds.is_empty()).then(|| Proposal {
        kind: Kind::AddStation,
        rationale: rationale.join(" "),
        target,
        cards: cards_where(&grounds, |findings| !findings.granted_to_few),
        agents: 1,
        how_to_apply: format!("Create a station{having} in AgentPod, and put its agent, with the stage's capabilities, on the board's roster."),
        grounds,
    })
}

fn raise_capacity<'a>(lane: &'a Lane) -> Option<Proposal<'a>> {
    let grounds = lane.pick_at_least(LEAST_DECISIONS, |sample| !sample.findings.full.is_empty())?;
    let agents: BTreeSet<_> = grounds
        .iter()
        .map(|sample| &sample.findings)
        .dedup()
        .flat_map(|findings| &findings.full)
        .collect();
    let cards = cards_where(&grounds, |findings| findings.only_full);
    let also_busy = if cards == 0 {
        " Each was busy besides, so it also needs room for another run."
    } else {
        ""
    };
    Some(Proposal {
        kind: Kind::RaiseCapacity,
        rationale: format!(
            "Every capable agent was at its concurrency on this board: {}.{also_busy}",
            named(agents.iter())
        ),
        target: Target::default(),
        cards,
        agents: grounds
            .iter()
            .map(|sample| sample.findings.full_count)
            .fold(agents.len(), usize::max),
        how_to_apply: "Raise the board's agent concurrency in SuperPipeline.".to_owned(),
        grounds,
    })
}

impl Proposal<'_> {
    fn into_advice(self, lane: &Lane) -> Advice {
        let Self { cards, agents, .. } = self;
        let summary = format!(
            "This alone would have made {} placeable. It concerns {}.",
            counted(cards, "card"),
            counted(agents, "agent")
        );
        let content = Content {
            rationale: Some(self.rationale),
            target: Some(self.target),
            estimated_effect: Some(Effect {
                cards,
                agents,
                summary,
            }),
            how_to_apply: Some(self.how_to_apply),
            registry: Some(if lane.present.registry.is_some() {
                Registry::Read
            } else {
                Registry::Unread
            }),
            ..Content::default()
        };
        lane.advice(self.kind, content, &self.grounds)
    }
}

/// For a lane whose cards find nobody.
fn unblocking<'a>(lane: &'a Lane) -> [Option<Proposal<'a>>; 3] {
    let (moving, homeless) = match (
        Short::find(lane, |lack| lack.only_models().is_none()),
        lane.best_fit(),
    ) {
        (Some(short), Some(station)) => (move_to_host(short, station), None),
        (short, _) => (None, short),
    };
    [change_model(lane), moving, add_station(lane, homeless)]
}

pub(crate) fn advise(lane: &Lane) -> Vec<Advice> {
    let mut proposals = Vec::new();
    // A card that waits for a busy agent has a fit one, so such a wait does not keep a lane blocked.
    if lane
        .samples
        .iter()
        .rfind(|it| it.decision.is_some())
        .is_some_and(|newest| !newest.findings.chose)
    {
        proposals.extend(unblocking(lane));
    }
    if lane
        .samples
        .last()
        .is_some_and(|newest| !newest.findings.chose)
    {
        proposals.push(raise_capacity(lane));
    }
    proposals
        .into_iter()
        .flatten()
        .map(|proposal| proposal.into_advice(lane))
        .collect()
}
