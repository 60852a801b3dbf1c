//! The table of cases: what is wrong with two like agents, how they are rejected, and whether the card waits.

use std::collections::HashMap;

use placement::Rejection::*;
use placement::rules::seconds;
use placement::*;
use serde_json::{from_value, json};

use crate::scene::{Agent, START, Scene, card_ref};

type Case = (
    &'static str,
    fn(&mut Scene),
    &'static [Rejection],
    Option<Wait>,
);

fn each(scene: &mut Scene, change: impl Fn(&mut Agent)) {
    scene.agents.iter_mut().for_each(change);
}

fn each_state(scene: &mut Scene, change: impl Fn(&mut AgentState)) {
    scene.snapshot.agents.values_mut().for_each(change);
}

fn needing(scene: &mut Scene, needs: serde_json::Value) {
    let station = |id: &str| {
        (
            id.into(),
            from_value(json!({"stationId": id, "isolation": {"level": "host"}})).unwrap(),
        )
    };
    (scene.needs, scene.stations) = (
        from_value(needs).unwrap(),
        Some(HashMap::from(["a", "b"].map(station))),
    );
}

fn under_policy(scene: &mut Scene, change: impl Fn(&mut Agent)) {
    scene.rules.policy = true;
    each(scene, change);
}

fn leased_until(scene: &mut Scene, until: Time) {
    each_state(scene, |state| {
        state.lease = Some(Lease {
            decision: None,
            card: card_ref(2, 2),
            order: None,
            until,
        })
    });
}

fn banned(scene: &mut Scene, last_seen: Time) {
    let probation = Probation {
        strikes: 1,
        banned_until: START + seconds(1),
        last_seen: Some(last_seen),
    };
    each_state(scene, |state| state.probation = Some(probation));
}

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("nothing", |_| {}, &[], None),
    ("no row", |s| each(s, |a| a.row = None), &[NotOnRoster], None),
    ("a disabled row", |s| each(s, |a| a.row().enabled = false), &[NotOnRoster], None),
    ("no capability", |s| each(s, |a| a.listed.objections.capability = true), &[CapabilityMissing], None),
    ("no grant", |s| s.card().grant = Some(Vec::new()), &[GrantDenied], None),
    ("an unknown objection", |s| each(s, |a| a.listed.objections.other = true), &[NotClaimable], None),
    ("weak isolation", |s| needing(s, json!({"isolation": "sandbox"})), &[IsolationTooWeak], None),
    ("enough isolation", |s| needing(s, json!({"isolation": "host"})), &[], None),
    ("no model", |s| needing(s, json!({"models": ["large"]})), &[ModelMismatch], None),
    ("no tool and no credential", |s| needing(s, json!({"tools": ["cc"], "credentials": ["forge"]})), &[ToolMissing, CredentialMissing], None),
    ("needs, and no registry", |s| s.needs.tools = vec!["cc".into()], &[], None),
    ("needs, and no station", |s| { needing(s, json!({"isolation": "host"})); each(s, |a| a.direct(Some(0), 1, START)) }, &[IsolationTooWeak], None),
    ("a denial", |s| under_policy(s, |a| a.policy.as_mut().unwrap().allow = false), &[PolicyDenied], None),
    ("a policy outage", |s| under_policy(s, |a| a.policy = None), &[PolicyDenied], Some(Wait::Policy)),
    ("an outage with no policy", |s| { under_policy(s, |a| a.policy = None); s.has_no_policy = true }, &[], None),
    ("no principal", |s| under_policy(s, |a| { a.direct(Some(0), 1, START); a.listed.principal_id = None }), &[PolicyDenied], None),
    ("not ready", |s| each(s, |a| a.row().ready = false), &[Unhealthy], None),
    ("not ready while busy", |s| each(s, |a| (a.row().ready, a.row().busy) = (false, true)), &[Unhealthy, NotIdle], Some(Wait::Load)),
    ("a heartbeat an hour old", |s| each(s, |a| a.direct(Some(0), 1, START - seconds(3600))), &[], None),
    ("an older heartbeat", |s| each(s, |a| a.direct(Some(0), 1, START - seconds(3601))), &[Unhealthy], None),
    ("a heartbeat from the future", |s| each(s, |a| a.direct(Some(0), 1, START + seconds(61))), &[Unhealthy], None),
    ("its concurrency", |s| each(s, |a| a.listed.objections.concurrency = true), &[AtCapacity], Some(Wait::Load)),
    ("busy", |s| each(s, |a| a.row().busy = true), &[NotIdle], Some(Wait::Load)),
    ("busy and unfit", |s| each(s, |a| (a.row().busy, a.listed.objections.capability) = (true, true)), &[CapabilityMissing, NotIdle], None),
    ("a claim newer than the roster", |s| each_state(s, |a| a.working_at = Some(START)), &[NotIdle], Some(Wait::Load)),
    ("a claim older than the roster", |s| each_state(s, |a| a.working_at = Some(START - seconds(1))), &[], None),
    ("spare room", |s| each(s, |a| a.direct(Some(1), 2, START)), &[], None),
    ("an unreadable load", |s| each(s, |a| a.direct(None, 2, START)), &[NotIdle], Some(Wait::Load)),
    ("a capacity of 0", |s| each(s, |a| a.direct(Some(0), 0, START)), &[NotIdle], None),
    ("a lease", |s| leased_until(s, START + seconds(1)), &[HoldingAnother], Some(Wait::Holds)),
    ("an expired lease", |s| leased_until(s, START), &[], None),
    ("a lease that was not read", |s| s.snapshot.agents.clear(), &[HoldingAnother], Some(Wait::Holds)),
    ("a no-show", |s| banned(s, START), &[RecentlyNoShow], None),
    ("a no-show and a later run", |s| banned(s, START - seconds(5000)), &[], None),
    ("a drain", |s| each_state(s, |a| a.drain = Some(Stop { since: START, until: None, note: None })), &[Drained], None),
    ("a drain that has ended", |s| each_state(s, |a| a.drain = Some(Stop { since: START, until: Some(START), note: None })), &[], None),
];

#[test]
fn each_filter_rejects_what_it_should_and_the_card_waits_only_for_what_will_pass() {
    for (name, arrange, rejections, wait) in CASES {
        let mut scene = Scene::with(&["a", "b"]);
        arrange(&mut scene);
        let why = scene.why(&card_ref(1, 1));
        let found: Vec<_> = why.agents[0]
            .filters
            .iter()
            .filter_map(|result| result.reason)
            .collect();
        assert_eq!(found, *rejections, "{name}");
        let wanted = match wait {
            _ if rejections.is_empty() => Situation::Due {
                agent_id: "a".into(),
            },
            Some(on) => Situation::Waiting {
                on: *on,
                since: None,
            },
            None => Situation::LeftToPull {
                reason: NoChoice::NoneEligible,
                since: None,
                decision_id: None,
            },
        };
        assert_eq!(why.state, wanted, "{name}");
    }
}

#[test]
fn a_station_rejection_says_what_is_missing_and_what_would_mend_it() {
    let mut scene = Scene::with(&["a", "b"]);
    needing(&mut scene, json!({"tools": ["cc", "git"]}));
    let why = scene.why(&card_ref(1, 1));
    assert!(why.agents[0].filters.contains(&FilterResult::rejected(
        Filter::Tools,
        vec!["cc".into(), "git".into()]
    )));
    assert_eq!(
        why.would_change,
        ["a or b: its station gets the tool cc and git."]
    );
}

#[test]
fn a_limit_counts_holds_within_its_window_but_not_refused_ones() {
    let mut scene = Scene::with(&["a", "b"]);
    let limit = Limit {
        id: "shift".into(),
        max_runs: 1,
        window_hours: 1,
    };
    under_policy(&mut scene, |agent| {
        agent.policy.as_mut().unwrap().limits = vec![limit.clone()]
    });
    scene.answers = vec![Answer::Refused("AGENT_NOT_ELIGIBLE".into())];
    scene.pass_at(0).pass_at(0);
    scene.add_card(1, 2);
    let reasons = |scene: &mut Scene| {
        scene
            .why(&card_ref(1, 2))
            .agents
            .into_iter()
            .flat_map(|agent| agent.policy.unwrap().reasons)
            .collect::<Vec<_>>()
    };
    assert_eq!(reasons(&mut scene), ["allowed", "limit:shift"]);
    scene.now = START + seconds(3601);
    assert_eq!(reasons(&mut scene), ["allowed", "allowed"]);
}
