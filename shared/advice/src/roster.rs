//! Is the lane fragile, and could an agent that exists be added to it?

use itertools::Itertools;
use placement::{AgentId, Candidates};

use crate::lane::{Lane, Picked, named, weight};
use crate::{Advice, Content, Fragility, Kind, Recruit};

const UNRELIABLE_AFTER: u64 = 3;

/// A rule that fired, in words, and the verdicts that show it.
type Fired<'a> = (Fragility, String, Picked<'a>);

fn one_candidate<'a>(lane: &'a Lane, rostered: &[AgentId]) -> Option<Fired<'a>> {
    let [agent] = rostered else { return None };
    let words = format!("Only {agent} can take this stage's cards.");
    Some((
        Fragility::OneCandidate,
        words,
        lane.pick(|sample| sample.findings.lone),
    ))
}

/// It ends with the first decision that finds a member fit, rather than when its evidence ages out.
fn unreliable<'a>(lane: &'a Lane) -> Option<Fired<'a>> {
    let newest = lane.samples.iter().max_by_key(|sample| sample.decision)?;
    let picked = lane.pick_at_least(UNRELIABLE_AFTER, |sample| sample.findings.unreliable)?;
    let words = format!(
        "In {} decisions, no capable agent was ready and turning up.",
        weight(&picked)
    );
    newest
        .findings
        .unreliable
        .then_some((Fragility::Unreliable, words, picked))
}

/// Only a card that still waits is stalled.
fn stalled<'a>(lane: &'a Lane) -> Option<Fired<'a>> {
    let picked = lane.pick(|sample| {
        sample.decision.is_some() && sample.waited >= Some(lane.present.stall_after)
    });
    let minutes = picked
        .iter()
        .filter_map(|sample| sample.waited)
        .max()?
        .as_secs()
        / 60;
    Some((
        Fragility::Stalled,
        format!("A card has waited {minutes} min with nobody to hold it for."),
        picked,
    ))
}

fn recruits(fleet: &Candidates) -> Vec<Recruit> {
    (fleet.iter().filter(|agent| agent.capable == Some(true)))
        .map(|agent| agent.into_owned().candidate)
        .map(|who| Recruit {
            agent_id: who.agent_id,
            principal_id: who.principal_id,
            station_id: who.station_id,
        })
        .sorted_by(|a, b| a.agent_id.cmp(&b.agent_id))
        .collect()
}

fn cure(recruits: &[Recruit]) -> String {
    let name = |recruit: &Recruit| match &recruit.station_id {
        Some(station) => format!("{} (enable its row for {station})", recruit.agent_id),
        None => recruit.agent_id.to_string(),
    };
    match recruits {
        [] => "No other agent in the workspace is capable.".to_owned(),
        _ => format!(
            "Add to the board's roster: {}.",
            named(recruits.iter().map(name))
        ),
    }
}

pub(crate) fn advise(lane: &Lane) -> Option<Advice> {
    let fleet = lane.fleet?;
    let rostered = fleet
        .capable_members()
        .map(|member| member.agent_id().clone())
        .collect_vec();
    let (reasons, words, grounds): (Vec<_>, Vec<_>, Vec<_>) = [
        one_candidate(lane, &rostered),
        unreliable(lane),
        stalled(lane),
    ]
    .into_iter()
    .flatten()
    .multiunzip();
    if reasons.is_empty() {
        return None;
    }
    let candidates = recruits(fleet);
    let kind = if candidates.is_empty() {
        Kind::LaneSinglePoint
    } else {
        Kind::AddAgentToBoard
    };
    let content = Content {
        capability: lane.requires.cloned(),
        reason: Some(format!("{} {}", words.join(" "), cure(&candidates))),
        rostered,
        candidates,
        reasons,
        ..Content::default()
    };
    Some(lane.advice(kind, content, &grounds.concat()))
}
