//! The six promises, checked against what truly happened in the suite.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use dispatch::PlannedSweep;
use itertools::Itertools;
use placement::rules::seconds;
use placement::{Action, AgentId, CardRef, Decision, Detail, Status, Time};
use sim::{HoldSpan, World};

use super::People;
use crate::rig::{Rig, log, wait};

/// The stated time: this long after the last fault, every ready card is attended to.
const RECOVERY_SECONDS: u64 = 120;
/// A card may be between two steps, but not at every look over this long, which is longer than a sweep.
const WATCH_SECONDS: u64 = 36;
const LOOK_EVERY_SECONDS: u64 = 12;
/// How often a prompt agent polls.
const POLL: Duration = seconds(5);

/// What was seen as the dispatchers recovered from a storm.
pub struct Recovery {
    in_storm: Vec<Decision>,
    settled: Vec<Decision>,
    neglected: Vec<String>,
}

/// Lets the dispatchers recover from the storm that has just ended.
pub async fn recover(rig: &Rig) -> Recovery {
    let in_storm = rig.decisions_where("candidates=none").await;
    wait(RECOVERY_SECONDS - WATCH_SECONDS).await;
    let neglected = neglected_cards(rig).await;
    let settled = rig.decisions_where("candidates=none").await;
    Recovery {
        in_storm,
        settled,
        neglected,
    }
}

/// Says what the dispatchers got wrong. `silent_stalls` are the breaches of promise 6.
pub async fn broken(
    rig: &Rig,
    people: &People,
    recovery: Recovery,
    silent_stalls: Vec<String>,
) -> Vec<String> {
    let Recovery {
        in_storm,
        settled,
        neglected,
    } = recovery;
    let miscounted = miscounted_agents(rig).await;
    let decisions = rig.decisions_where("candidates=none").await;

    let world = rig.world();
    let doubles = world
        .double_holds()
        .into_iter()
        .map(|pair| format!("{pair:?}"));
    let promises = [
        ("1, one live hold per agent", doubles.collect()),
        (
            "2, every hold has a record",
            unrecorded_holds(&world, &decisions),
        ),
        (
            "3, every choice settles, once",
            [badly_settled(&in_storm, &settled), miscounted].concat(),
        ),
        (
            "4, no unjust blame",
            unjust_blame(&world, people, &decisions),
        ),
        ("5, every ready card is attended to", neglected),
        ("6, a stall is listed as a problem", silent_stalls),
        ("of no panic", log::lines_with("panicked")),
    ];
    let named = |(promise, breaches): (_, Vec<String>)| {
        breaches
            .into_iter()
            .map(move |it| format!("promise {promise}: {it}"))
    };
    promises.into_iter().flat_map(named).collect()
}

fn status(decision: &Decision) -> Option<Status> {
    decision.outcome.as_ref().map(|outcome| outcome.status)
}

fn chose(decision: &Decision, card: &CardRef, agent: &AgentId) -> bool {
    decision.card() == *card && decision.chosen.as_ref() == Some(agent)
}

/// Each hold needs a decision of its own that chose its agent, and must carry the id of one about its card.
fn unrecorded_holds(world: &World, decisions: &[Decision]) -> Vec<String> {
    let was_refused = |it: &Decision| {
        it.outcome
            .as_ref()
            .is_some_and(|outcome| outcome.detail == Some(Detail::Refused))
    };
    let mut made = BTreeMap::<_, BTreeSet<Time>>::new();
    let mut breaches = Vec::new();
    for HoldSpan { card, hold, .. } in world.hold_history() {
        // A hold that revives is the same hold, with the same end.
        let ends = made.entry((card, &hold.agent)).or_default();
        ends.insert(hold.until);
        let records = decisions
            .iter()
            .filter(|it| chose(it, card, &hold.agent) && !was_refused(it))
            .count();
        let is_named = decisions
            .iter()
            .any(|it| it.card() == *card && it.id.as_str() == hold.decision_id);
        if records < ends.len() || !is_named {
            breaches.push(format!("{card} had {hold:?}"));
        }
    }
    breaches
}

/// A choice from the storm must have settled by now, and an outcome that it had must stand.
fn badly_settled(in_storm: &[Decision], decisions: &[Decision]) -> Vec<String> {
    let is_sound = |then: &Decision| {
        let now = decisions
            .iter()
            .find(|it| it.id == then.id)
            .and_then(|it| it.outcome.as_ref());
        now.is_some() && then.outcome.as_ref().is_none_or(|then| Some(then) == now)
    };
    in_storm
        .iter()
        .filter(|it| it.chosen.is_some() && !is_sound(it))
        .map(|it| format!("{it:?}"))
        .collect()
}

/// A second settling would show in an agent's tallies, which are written in the same transaction.
async fn miscounted_agents(rig: &Rig) -> Vec<String> {
    let ids = rig
        .world()
        .members()
        .iter()
        .map(|member| member.id.clone())
        .collect_vec();
    let before = rig.decisions_where("candidates=none").await;
    let agents = rig.dispatcher().store.agents(&ids).await.unwrap();
    let after = rig.decisions_where("candidates=none").await;
    let mut breaches = Vec::new();
    for id in &ids {
        let counted = |decisions: &[Decision]| {
            let its_own = decisions.iter().filter(|it| it.chosen.as_ref() == Some(id));
            its_own
                .filter(|it| matches!(status(it), Some(Status::Claimed | Status::Expired)))
                .count() as u32
        };
        let tallies = agents
            .get(id)
            .into_iter()
            .flat_map(|agent| agent.tallies.values());
        let tallied = tallies.map(|tally| tally.claimed + tally.expired).sum();
        if !(counted(&before)..=counted(&after)).contains(&tallied) {
            breaches.push(format!(
                "{id} has {tallied} outcomes tallied, and {} recorded",
                counted(&after)
            ));
        }
    }
    breaches
}

/// Blame needs a hold that was live for a whole poll, and a moment in it when the agent was ready, had room
/// and was not resting after an outage.
/// An agent that polls promptly and was always ready comes whenever it can, so it is never to blame.
fn unjust_blame(world: &World, people: &People, decisions: &[Decision]) -> Vec<String> {
    let is_just = |decision: &Decision| {
        let Some(agent) = &decision.chosen else {
            return false;
        };
        let is_busy_at = |time| {
            let mut runs = world
                .runs()
                .iter()
                .filter(|run| run.agent == *agent && run.card.board_id == decision.board_id);
            runs.any(|run| run.started_at <= time && run.end.is_none_or(|(end, _)| time < end))
        };
        // An agent whose poll met an outage of SuperPipeline does not poll again until its rest is over.
        let is_in_outage = |time| {
            world
                .outages()
                .iter()
                .any(|it| it.from <= time && it.to.is_none_or(|to| time < to))
        };
        let is_kept_away_at = |time| {
            let mut rests = world
                .rests()
                .iter()
                .filter(|rest| rest.agent == *agent && rest.board == decision.board_id);
            is_in_outage(time)
                || rests.any(|rest| is_in_outage(rest.from) && (rest.from..rest.to).contains(&time))
        };
        let could_claim = |span: &HoldSpan| {
            let moments = (span.from.as_millis()..span.to.as_millis())
                .step_by(10)
                .map(Time::from_millis);
            span.to.since(span.from) >= POLL
                && moments.into_iter().any(|it| {
                    people.was_ready(agent, it) && !is_busy_at(it) && !is_kept_away_at(it)
                })
        };
        let until = decision
            .reservation
            .map(|reservation| reservation.reserved_until);
        let mut spans = world
            .hold_history()
            .iter()
            .filter(|it| chose(decision, &it.card, &it.hold.agent));
        let kind = &world.member(agent).agent;
        let always_comes = kind.pulls && kind.poll_every <= POLL && people.was_always_ready(agent);
        !always_comes && spans.any(|span| Some(span.hold.until) == until && could_claim(span))
    };
    let blamed = decisions
        .iter()
        .filter(|it| status(it) == Some(Status::Expired));
    blamed
        .filter(|it| !is_just(it))
        .map(|it| format!("{it:?}"))
        .collect()
}

/// The cards that are unattended at every look, in one stay in their queue.
async fn neglected_cards(rig: &Rig) -> Vec<String> {
    let mut neglected = unattended_cards(rig).await;
    for _ in 0..WATCH_SECONDS / LOOK_EVERY_SECONDS {
        wait(LOOK_EVERY_SECONDS).await;
        neglected = &neglected & &unattended_cards(rig).await;
    }
    neglected
        .into_iter()
        .map(|(card, since)| format!("{card}, ready since {since}"))
        .collect()
}

/// Ready cards with no hold, and either no reason or one that a pass would no longer give.
async fn unattended_cards(rig: &Rig) -> BTreeSet<(CardRef, Time)> {
    let dispatcher = rig.dispatcher();
    let now = dispatcher.effects.clock.now();
    let mut unattended = BTreeSet::new();
    for board in dispatcher
        .store
        .boards()
        .await
        .unwrap()
        .iter()
        .filter(|board| board.is_placing(None, now))
    {
        let states = dispatcher
            .store
            .board_states(&board.board_id)
            .await
            .unwrap();
        let plan = dispatcher
            .dry_run(Some(board.board_id.clone()))
            .await
            .unwrap();
        let world = rig.world();
        for card in world
            .waiting(&board.board_id)
            .filter(|card| card.stage.as_str() != "done")
        {
            let has_reason = states
                .get(&card.id.card_id)
                .is_some_and(|state| state.has_reason());
            if world.holder(&card.id).is_none() && (!has_reason || would_hold(&plan, &card.id)) {
                unattended.insert((card.id.clone(), card.state_since));
            }
        }
    }
    unattended
}

fn would_hold(plan: &PlannedSweep, card: &CardRef) -> bool {
    plan.cards
        .iter()
        .any(|step| step.card == *card && matches!(step.action, Action::Hold { .. }))
}
