use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use placement::Filter::*;
use placement::NoChoice::{NoneEligible, OneCandidate};
use placement::{
    Candidates, Filter, NoChoice, Owner, Proof, Stage, Station, StationId, Time, Waiting,
};
use serde_json::{Value, from_value, json};

use crate::fixtures::{decision, fleet};
use crate::*;

const NOW: Time = Time::from_millis(86_400_000);

/// One lane, and what is known around it.
#[derive(Default)]
struct Story {
    digest: Digest,
    decided: u32,
    waits: Vec<Wait>,
    stages: Vec<Stage>,
    registry: Option<HashMap<StationId, Station>>,
}

impl Story {
    /// `times` decisions, each about a new card.
    fn decide(mut self, times: u32, reason: Option<NoChoice>, fleet: &Candidates) -> Self {
        for _ in 0..times {
            self.decided += 1;
            self.digest
                .add(decision(self.decided, self.decided, reason), fleet.clone());
        }
        self
    }

    fn blocked(self, times: u32, members: &[(&str, &[Filter])]) -> Self {
        self.decide(times, Some(NoneEligible), &fleet(members, &[]))
    }

    fn placed(self, members: &[(&str, &[Filter])]) -> Self {
        self.decide(1, None, &fleet(members, &[]))
    }

    fn wait(mut self, minutes: u64, on: WaitingOn) -> Self {
        let card = u128::from(self.decided).into();
        self.waits.push(Wait {
            card,
            stage: "build".into(),
            since: NOW - Duration::from_mins(minutes),
            on,
        });
        self
    }

    /// A decision that still stands after `minutes`.
    fn declined(self, minutes: u64, reason: NoChoice, fleet: &Candidates) -> Self {
        let story = self.decide(1, Some(reason), fleet);
        let standing = Box::new(decision(story.decided, story.decided, Some(reason)));
        story.wait(minutes, WaitingOn::Change(standing, fleet.clone()))
    }

    fn full(self, minutes: u64, all_at_capacity: bool, capacity_alone: bool) -> Self {
        let (on, agents) = (placement::Wait::Load, vec!["elm".into(), "oak".into()]);
        self.wait(
            minutes,
            WaitingOn::Load(Waiting {
                on,
                agents,
                agent_count: 2,
                all_at_capacity,
                capacity_alone,
            }),
        )
    }

    fn needing(mut self, needs: Value, stations: Value) -> Self {
        let needs = from_value(needs).unwrap();
        self.stages = vec![Stage {
            key: "build".into(),
            owner: Owner::Capability,
            requires: None,
            needs,
        }];
        let stations: Vec<Station> = from_value(stations).unwrap();
        Self {
            registry: Some(
                stations
                    .into_iter()
                    .map(|it| (it.station_id.clone(), it))
                    .collect(),
            ),
            ..self
        }
    }

    fn advice(&self) -> Vec<Advice> {
        self.digest.advise(&Present {
            now: NOW,
            waits: &self.waits,
            stages: &self.stages,
            registry: self.registry.as_ref(),
            min_proof: Proof::Declared,
            stall_after: Duration::from_mins(30),
        })
    }

    fn kinds(&self) -> Vec<Kind> {
        self.advice().iter().map(|advice| advice.kind).collect()
    }

    fn only(&self, kind: Kind) -> Value {
        assert_eq!(self.kinds(), [kind]);
        json!(self.advice()[0])
    }
}

const FIT: &[(&str, &[Filter])] = &[("elm", &[]), ("oak", &[])];

#[test]
fn a_lone_member_is_a_single_point_unless_an_outsider_could_join() {
    let members: &[(&str, &[Filter])] = &[("oak", &[]), ("elm", &[Capability])];
    assert_eq!(
        Story::default().placed(members).only(Kind::LaneSinglePoint)["rostered"],
        json!(["oak"])
    );

    let advice = Story::default()
        .decide(1, None, &fleet(members, &["yew", "ash"]))
        .only(Kind::AddAgentToBoard);
    assert_eq!(
        advice["candidates"][0],
        json!({"agentId": "ash", "principalId": null, "stationId": null})
    );
    assert_eq!(
        advice["reason"],
        "Only oak can take this stage's cards. Add to the board's roster: ash, yew."
    );
    assert_eq!(Story::default().placed(members).placed(FIT).kinds(), []);
}

#[test]
fn evidence_is_the_newest_twenty_decisions_whatever_order_they_came_in() {
    let mut story = Story::default();
    for number in (1..=30).rev().chain(10..20) {
        story.digest.add(
            decision(number, number, Some(OneCandidate)),
            fleet(&[("oak", &[])], &[]),
        );
    }
    let evidence = story.advice().remove(0).evidence;
    assert_eq!(
        (evidence.decisions, evidence.decision_count),
        ((11..=30).map(Into::into).collect_vec(), 30)
    );

    story.digest.forget_before(Time::from_millis(29_000));
    assert_eq!(story.advice()[0].evidence.decision_count, 2);
    story.digest.forget_before(NOW);
    assert_eq!(story.kinds(), []);
}

#[test]
fn a_lane_is_unreliable_from_the_third_decision_until_a_member_is_fit_again() {
    let down: &[(&str, &[Filter])] = &[("elm", &[Health]), ("oak", &[NoShow])];
    assert_eq!(Story::default().blocked(2, down).kinds(), []);
    assert_eq!(
        Story::default()
            .blocked(3, down)
            .only(Kind::LaneSinglePoint)["reasons"],
        json!(["unreliable"])
    );
    assert_eq!(Story::default().blocked(3, down).placed(FIT).kinds(), []);
}

#[test]
fn a_busy_agent_is_not_unreliable() {
    assert_eq!(
        Story::default()
            .blocked(3, &[("elm", &[Health, Idle]), ("oak", &[Health, Idle])])
            .kinds(),
        []
    );
}

#[test]
fn a_card_is_stalled_only_while_it_waits_and_also_with_one_agent() {
    let denied = fleet(&[("elm", &[Policy]), ("oak", &[Policy])], &[]);
    assert_eq!(
        Story::default().declined(29, NoneEligible, &denied).kinds(),
        []
    );
    let mut story = Story::default().declined(30, NoneEligible, &denied);
    let advice = story.only(Kind::LaneSinglePoint);
    assert_eq!(
        (&advice["reasons"], &advice["evidenceCount"]),
        (&json!(["stalled"]), &json!(1))
    );
    story.waits.clear();
    assert_eq!(story.kinds(), []);

    let mut lone = Story::default().declined(45, OneCandidate, &fleet(&[("oak", &[])], &[]));
    lone.digest.forget_before(NOW);
    assert_eq!(
        lone.only(Kind::LaneSinglePoint)["reasons"],
        json!(["one-candidate", "stalled"])
    );
}

#[test]
fn a_wait_counts_as_one_decision_and_another_every_five_minutes() {
    let wrong = fleet(&[("elm", &[Model]), ("oak", &[Model])], &[]);
    assert_eq!(
        Story::default().declined(4, NoneEligible, &wrong).kinds(),
        []
    );
    assert_eq!(
        Story::default().declined(5, NoneEligible, &wrong).kinds(),
        [Kind::ChangeModel]
    );
}

#[test]
fn a_change_of_model_counts_only_the_cards_that_its_own_agent_would_have_taken() {
    let story = Story::default()
        .blocked(3, &[("elm", &[Model, Grant]), ("oak", &[Model])])
        .blocked(2, &[("elm", &[Model]), ("oak", &[Model])]);
    let advice = story.only(Kind::ChangeModel);
    let target = json!({"agent": "elm", "station": "stn_elm", "model": "large", "models": ["large", "huge"]});
    assert_eq!(
        (&advice["target"], &advice["evidenceCount"]),
        (&target, &json!(5))
    );
    assert_eq!(
        (
            &advice["estimatedEffect"]["cards"],
            &advice["estimatedEffect"]["agents"]
        ),
        (&json!(2), &json!(2))
    );

    let changed = json!([{"stationId": "stn_oak", "model": {"id": "huge"}}]);
    assert_eq!(
        story
            .needing(json!({"models": ["large", "huge"]}), changed)
            .kinds(),
        []
    );
}

#[test]
fn a_move_names_only_a_station_that_meets_every_need_of_the_stage() {
    let short = || Story::default().blocked(2, &[("elm", &[Isolation]), ("oak", &[Isolation])]);
    let needs = json!({"isolation": "sandbox", "tools": ["git"]});
    let sandbox = |id: &str, tools: Value, occupant: Value| json!({"stationId": id, "principalId": occupant, "isolation": {"level": "sandbox"}, "tools": tools});
    let git = json!([{"id": "git"}]);
    let toolless = sandbox("stn_1", json!([]), json!(null));

    let fits = json!([
        toolless,
        sandbox("stn_2", git.clone(), json!("prn_2")),
        sandbox("stn_3", git.clone(), json!(null))
    ]);
    let advice = short().needing(needs.clone(), fits).only(Kind::MoveToHost);
    assert_eq!(
        advice["target"],
        json!({"agent": "elm", "station": "stn_3", "isolation": "sandbox"})
    );

    let advice = short()
        .needing(needs.clone(), json!([toolless]))
        .only(Kind::AddStation);
    assert_eq!(
        (&advice["target"], &advice["registry"]),
        (&needs, &json!("read"))
    );
    assert_eq!(short().only(Kind::AddStation)["registry"], "unread");
    assert_eq!(
        short()
            .needing(needs, json!([sandbox("stn_oak", git, json!("prn_oak"))]))
            .kinds(),
        []
    );
}

#[test]
fn a_capability_that_nobody_has_asks_for_a_station_but_frees_no_card_granted_to_others() {
    let story =
        Story::default().blocked(2, &[("elm", &[Capability]), ("oak", &[Capability, Grant])]);
    let story = story.blocked(1, &[("elm", &[Capability]), ("oak", &[Capability])]);
    let advice = story.only(Kind::AddStation);
    assert_eq!(
        advice["target"],
        json!({"capability": {"all": ["rust"], "any": []}})
    );
    assert_eq!(advice["estimatedEffect"]["cards"], 1);
    assert_eq!(
        story
            .decide(
                1,
                Some(NoneEligible),
                &fleet(&[("elm", &[Capability])], &["ash"])
            )
            .kinds(),
        []
    );
}

#[test]
fn agents_that_are_always_full_ask_for_capacity_and_merely_busy_ones_do_not() {
    let placing = || Story::default().placed(FIT);
    let advice = placing().full(5, true, true).only(Kind::RaiseCapacity);
    assert_eq!(
        (&advice["estimatedEffect"]["cards"], &advice["waitingCount"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(
        placing().full(5, true, false).only(Kind::RaiseCapacity)["estimatedEffect"]["cards"],
        0
    );
    assert_eq!(placing().full(5, false, false).kinds(), []);
}

#[test]
fn a_lane_that_places_again_gets_no_proposal() {
    assert_eq!(
        Story::default()
            .blocked(2, &[("elm", &[Model]), ("oak", &[Tools])])
            .placed(FIT)
            .kinds(),
        []
    );
}

#[test]
fn a_lane_whose_one_fit_agent_is_busy_gets_no_proposal_about_the_others() {
    let story = Story::default().blocked(2, &[("elm", &[Model]), ("oak", &[Model])]);
    assert_eq!(
        story
            .placed(&[("elm", &[]), ("oak", &[Model])])
            .full(9, false, false)
            .kinds(),
        []
    );
}

#[test]
fn a_dismissal_lasts_until_the_advice_resolves_and_is_found_again() {
    let found = Story::default().placed(&[("oak", &[])]).advice();
    let run = |stored: &[Suggestion], found: &[Advice], millis: i64| {
        reconcile(
            &1.into(),
            stored,
            found.to_vec(),
            Time::from_millis(millis),
            || (millis as u128).into(),
        )
    };
    let mut first = run(&[], &found, 1);
    first[0].dismissed_at = Some(NOW);

    let refreshed = run(&first, &found, 2);
    assert_eq!(
        refreshed,
        [Suggestion {
            last_seen_at: Time::from_millis(2),
            ..first[0].clone()
        }]
    );
    let resolved = run(&refreshed, &[], 3);
    assert_eq!(
        (resolved[0].state(), run(&resolved, &[], 4)),
        (State::Resolved, Vec::new())
    );

    let again = run(&resolved, &found, 5).remove(0);
    assert_eq!(
        (again.state(), &again.id, again.first_seen_at),
        (State::Open, &first[0].id, Time::from_millis(5))
    );
}
