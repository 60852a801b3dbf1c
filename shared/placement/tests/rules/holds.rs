//! The ladder, settling, and when a lease may end.

use placement::rules::seconds;
use placement::*;

use crate::scene::{START, Scene, card_ref};

/// A card that was held for `a` at the start, for 60 s.
fn held() -> Scene {
    let mut scene = Scene::with(&["a", "b", "c", "d"]);
    scene.pass_at(0);
    scene
}

/// A card whose hold for `a` was sent at the start and never answered.
fn in_doubt() -> Scene {
    let mut scene = Scene::with(&["a", "b"]);
    scene.answers = vec![Answer::Unclear("unreachable".into())];
    scene.pass_at(0);
    scene
}

/// Runs a pass at each of the first card's timers, and gives their times.
fn follow_timers(scene: &mut Scene) -> Vec<u32> {
    let mut times = Vec::new();
    while let Some(wake) = scene.snapshot.cards[&card_ref(1, 1)]
        .state
        .wake
        .filter(|wake| *wake > scene.now)
    {
        times.push(wake.since(START).as_secs() as u32);
        scene.pass_at(times[times.len() - 1]);
    }
    times
}

#[test]
fn a_hold_moves_down_the_ladder_under_one_id_before_it_ends() {
    let mut scene = held();
    assert_eq!(
        follow_timers(&mut scene),
        [8, 57, 60, 65, 84, 87, 92, 111, 114]
    );
    let no_show = |agent, length| format!("{agent} {length}s expired (no-show)");
    assert_eq!(
        scene.story(),
        [
            no_show("a", 60),
            no_show("b", 30),
            no_show("c", 30),
            "any-match".into()
        ]
    );
    assert!(
        scene
            .sent
            .iter()
            .flatten()
            .all(|request| request.decision_id == scene.decisions[0].0.id)
    );
    assert_eq!(
        ["a", "b", "c"].map(|agent| scene.lease_of(agent)),
        [None; 3]
    );
}

#[test]
fn a_claim_settles_with_its_run_and_frees_the_lease() {
    let mut scene = held();
    assert_eq!(scene.lease_of("a"), Some(2 + 15 + 60 + 2));
    scene.claim("a");
    assert_eq!(scene.pass_at(8).story(), ["a 60s claimed (a)"]);
    assert_eq!(
        scene.decisions[0].0.outcome.as_ref().unwrap().run_id,
        Some("run_0".into())
    );
    assert_eq!(
        (
            scene.lease_of("a"),
            scene.state_of("a").tally(&1.into()).claimed
        ),
        (None, 1)
    );
    assert!(scene.snapshot.cards[&card_ref(1, 1)].state.is_empty());
}

#[test]
fn a_claim_is_read_from_the_attempts_when_the_card_has_run_again() {
    let mut scene = held();
    scene.claim("a");
    scene.enter("review");
    scene.claim("b");
    assert_eq!(scene.pass_at(8).story(), ["a 60s claimed (a)"]);
}

#[test]
fn the_winner_may_still_claim_while_its_hold_is_being_moved() {
    let mut scene = held();
    scene.answers = vec![Answer::Refused("CARD_NOT_CLAIMABLE".into())];
    scene.pass_at(8).pass_at(57).claim("a");
    assert_eq!(
        scene.pass_at(59).story(),
        ["a 60s claimed (a)", "b 30s not-reserved (refused)"]
    );
}

#[test]
fn a_no_show_is_blamed_even_if_another_agent_then_pulls_the_card() {
    let mut scene = held();
    scene.pass_at(8).claim("d");
    assert_eq!(scene.pass_at(70).story(), ["a 60s expired (no-show)"]);
}

#[test]
fn an_agent_that_is_busy_elsewhere_is_passed_over_at_once_and_not_blamed() {
    let mut scene = held();
    scene.agents[0].row().busy = true;
    assert_eq!(
        scene.pass_at(8).pass_at(9).story(),
        ["a 60s superseded (agent-unavailable)", "b 30s"]
    );
    assert_eq!(scene.state_of("a").probation, None);
}

#[test]
fn an_agent_that_has_run_since_the_decision_keeps_its_hold_and_is_watched_afresh() {
    for (second_look, end) in [
        (14, "superseded (lapsed-unproven)"),
        (15, "expired (no-show)"),
    ] {
        let mut scene = held();
        scene.agents[0].row().last_dispatched_at = Some(START);
        assert_eq!(scene.pass_at(8).pass_at(second_look).story(), ["a 60s"]);
        assert_eq!(scene.pass_at(60).story()[0], format!("a 60s {end}"));
    }
}

#[test]
fn a_hold_that_nobody_can_take_over_is_released_when_its_agent_cannot_come() {
    let mut scene = held();
    scene
        .agents
        .iter_mut()
        .for_each(|agent| agent.row().busy = true);
    assert_eq!(scene.pass_at(8).sent.last(), Some(&None));
    assert_eq!(
        scene.pass_at(9).story(),
        ["a 60s superseded (agent-unavailable)"]
    );
    assert_eq!(scene.lease_of("a"), None);
}

#[test]
fn a_lapse_that_nobody_watched_blames_nobody() {
    assert_eq!(
        held().pass_at(61).story(),
        ["a 60s superseded (lapsed-unproven)", "b 30s"]
    );
}

#[test]
fn a_look_proves_a_no_show_only_a_poll_and_the_clock_allowance_after_the_hold_was_confirmed() {
    for (looked_at, outcome) in [
        (14, "superseded (lapsed-unproven)"),
        (15, "expired (no-show)"),
    ] {
        let mut scene = in_doubt();
        scene.land(&card_ref(1, 1));
        assert_eq!(
            scene.pass_at(8).pass_at(looked_at).pass_at(70).story()[0],
            format!("a 60s {outcome}")
        );
    }
}

#[test]
fn a_hold_that_an_admin_clears_blames_nobody() {
    let mut scene = held();
    scene.pass_at(8).card().hold = None;
    assert_eq!(
        scene.pass_at(20).story(),
        ["a 60s superseded (hold-cleared)", "b 30s"]
    );
}

#[test]
fn bans_double_and_holds_stay_short_until_the_agent_claims() {
    let mut scene = Scene::with(&["a", "unfit"]);
    scene.agents[1].row().ready = false;
    let (mut at, mut bans) = (0, Vec::new());
    for _ in 0..6 {
        scene.now = START + seconds(at);
        scene.enter("build");
        follow_timers(scene.pass_at(at));
        let banned_until = scene.state_of("a").probation.unwrap().banned_until;
        bans.push(banned_until.since(scene.now).as_secs() / 60);
        at = banned_until.since(START).as_secs() as u32;
    }
    assert_eq!(bans, [5, 10, 20, 40, 60, 60]);
    assert_eq!(
        scene
            .sent
            .iter()
            .flatten()
            .map(|hold| hold.ttl_seconds)
            .collect::<Vec<_>>(),
        [60, 12, 12, 12, 12, 12]
    );
    scene.agents[0].row().last_dispatched_at = Some(scene.now);
    scene.enter("review");
    assert_eq!(scene.pass_at(at - 60).story().last().unwrap(), "a 60s");
}

#[test]
fn while_a_write_is_in_doubt_nothing_is_settled_or_sent() {
    let mut scene = in_doubt();
    assert_eq!(
        (scene.pass_at(18).story(), scene.sent.len()),
        (vec!["a 60s".into()], 1)
    );
    assert_eq!(
        scene.pass_at(19).story(),
        ["a 60s not-reserved (unconfirmed)", "a 60s"]
    );
    assert_eq!(
        scene.decisions[0].0.reservation_refused.as_deref(),
        Some("unreachable")
    );
}

#[test]
fn a_read_that_shows_the_hold_ends_the_doubt() {
    let mut scene = in_doubt();
    scene.land(&card_ref(1, 1));
    let state = &scene.pass_at(8).snapshot.cards[&card_ref(1, 1)].state;
    assert_eq!(
        (
            state.doubt(),
            state.current_hold().map(|open| open.agent.as_str())
        ),
        (None, Some("a"))
    );
}

#[test]
fn a_refusal_of_the_agent_goes_to_the_next_at_once_and_any_other_backs_off() {
    for (code, at, next) in [
        ("AGENT_NOT_ELIGIBLE", 0, "b 60s"),
        ("FORBIDDEN", 2, "a 60s"),
    ] {
        let mut scene = Scene::with(&["a", "b"]);
        scene.answers = vec![Answer::Refused(code.into())];
        assert_eq!(scene.pass_at(0).lease_of("a"), None);
        assert_eq!(scene.pass_at(0).sent.len(), if at == 0 { 2 } else { 1 });
        assert_eq!(
            scene.pass_at(at).story(),
            ["a 60s not-reserved (refused)", next]
        );
    }
}

#[test]
fn a_hold_that_could_revive_keeps_its_lease_to_the_end() {
    let mut scene = held();
    scene.now = START + seconds(5);
    scene.enter("review");
    assert_eq!(
        scene.pass_at(8).story(),
        ["a 60s superseded (card-moved)", "b 60s"]
    );
    assert_eq!(scene.lease_of("a"), Some(60 + 2));
}

#[test]
fn a_hold_that_lands_at_the_next_stage_keeps_its_lease_until_it_is_released() {
    let mut scene = in_doubt();
    scene.claim("b");
    scene.enter("review");
    scene.land(&card_ref(1, 1));
    scene.answers = vec![Answer::Unclear("HTTP_502".into())];
    assert!(scene.pass_at(8).pass_at(20).lease_of("a").is_some());
    assert_eq!(
        scene
            .pass_at(27)
            .sent
            .iter()
            .filter(|write| write.is_none())
            .count(),
        2
    );
    assert_eq!(
        scene.pass_at(28).story()[0],
        "a 60s superseded (card-moved)"
    );
}

#[test]
fn settling_late_leaves_the_agents_next_lease_alone() {
    let mut scene = held();
    let next = Lease {
        decision: Some(99.into()),
        card: card_ref(2, 2),
        until: START + seconds(500),
        order: None,
    };
    scene.state_of("a").lease = Some(next.clone());
    scene.claim("a");
    assert_eq!(scene.pass_at(100).state_of("a").lease, Some(next));
}

#[test]
fn stopping_a_board_clears_its_hold_and_makes_no_new_one() {
    let mut scene = held();
    scene.placing = false;
    assert_eq!(
        scene.pass_at(1).pass_at(2).story(),
        ["a 60s superseded (board-stopped)"]
    );
    assert_eq!(
        (scene.card().hold.take(), scene.lease_of("a")),
        (None, None)
    );
}

#[test]
fn a_claim_by_an_agent_that_the_policy_denies_is_called_out() {
    let mut scene = Scene::with(&["a", "b"]);
    scene.rules.policy = true;
    scene
        .agents
        .iter_mut()
        .for_each(|agent| agent.policy.as_mut().unwrap().allow = false);
    scene.pass_at(0).claim("b");
    assert_eq!(
        scene.pass_at(30).story(),
        ["none-eligible claimed-by-other (b) (rule-defeated)"]
    );
    assert_eq!(
        scene.decisions[0].0.outcome.as_ref().unwrap().defeated,
        [Rejection::PolicyDenied]
    );
}

#[test]
fn no_look_counts_against_an_agent_until_its_rest_after_an_outage_is_over() {
    for (last_look, end) in [
        (41, "superseded (lapsed-unproven)"),
        (42, "expired (no-show)"),
    ] {
        let mut scene = held();
        scene.last_outage = Some(START + seconds(5));
        scene.pass_at(8).pass_at(last_look);
        assert_eq!(scene.pass_at(60).story()[0], format!("a 60s {end}"));
    }
}

#[test]
fn a_hold_of_ten_seconds_proves_a_no_show_only_if_it_is_looked_at_seven_seconds_in() {
    for (look, end) in [
        (6, "superseded (lapsed-unproven)"),
        (7, "expired (no-show)"),
    ] {
        let mut scene = Scene::with(&["a", "b"]);
        scene.rules.winner_seconds = 10;
        scene.pass_at(0).pass_at(look);
        assert_eq!(scene.pass_at(11).story()[0], format!("a 10s {end}"));
    }
}

#[test]
fn a_claim_in_the_same_millisecond_as_its_hold_still_frees_the_lease() {
    let mut scene = Scene::with(&["a", "b"]);
    scene.pass_at(0).claim("a");
    scene.now = scene.now + seconds(1);
    scene.runs[0].ended_at = Some(scene.now);
    scene.enter("done");
    scene.card().state = "completed".into();
    assert_eq!(scene.pass_at(2).lease_of("a"), None);
}
