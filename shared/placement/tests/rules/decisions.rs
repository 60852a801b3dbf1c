//! Who is chosen, in which order cards get their turn, and what is recorded.

use placement::rules::seconds;
use placement::*;

use crate::scene::{START, Scene, card_ref};

fn chosen_cards(scene: &Scene) -> Vec<CardRef> {
    scene
        .decisions
        .iter()
        .map(|(decision, _)| decision.card())
        .collect()
}

#[test]
fn each_term_of_the_score_outweighs_all_after_it() {
    let mut scene = Scene::with(&["tied-b", "tied-a", "idle", "reliable", "proven"]);
    let run = PastRun {
        executor: "proven".into(),
        succeeded: true,
        at: START,
        mark: None,
    };
    scene.history = Some(LaneHistory::new(&vec![run; 3], scene.rules.history, START));
    scene.state_of("reliable").tallies.insert(
        1.into(),
        Tally {
            claimed: 1,
            ..Tally::default()
        },
    );
    scene.state_of("tied-a").tallies.insert(
        2.into(),
        Tally {
            claimed: 9,
            ..Tally::default()
        },
    );
    scene.agents[1].row().last_dispatched_at = scene.agents[0].row().last_dispatched_at;
    scene.agents[2].row().last_dispatched_at = None;
    let ranks: Vec<_> = scene
        .why(&card_ref(1, 1))
        .agents
        .iter()
        .map(|agent| agent.score.unwrap().total)
        .collect();
    assert_eq!(ranks, [1, 2, 3, 4, 5]);
}

#[test]
fn with_no_choice_to_make_nobody_is_chosen() {
    assert_eq!(Scene::with(&[]).pass_at(0).story(), ["no-candidates"]);
    assert_eq!(Scene::with(&["a"]).pass_at(0).story(), ["one-candidate"]);
}

#[test]
fn a_verdict_is_recorded_again_only_when_it_changes() {
    let mut scene = Scene::with(&["a", "b"]);
    scene
        .agents
        .iter_mut()
        .for_each(|agent| agent.listed.objections.capability = true);
    scene.pass_at(0).agents[0].row().busy = true;
    assert_eq!(scene.pass_at(3600).story(), ["none-eligible"]);
    scene.agents[1].listed.objections.other = true;
    assert_eq!(scene.pass_at(3601).story(), ["none-eligible"; 2]);
}

#[test]
fn a_wait_keeps_its_start_and_records_no_decision() {
    let mut scene = Scene::with(&["a", "b"]);
    scene
        .agents
        .iter_mut()
        .for_each(|agent| agent.row().busy = true);
    assert!(scene.pass_at(5).pass_at(500).story().is_empty());
    assert_eq!(
        scene.why(&card_ref(1, 1)).state,
        Situation::Waiting {
            on: Wait::Load,
            since: Some(START + seconds(5))
        }
    );
}

#[test]
fn a_card_gives_up_its_best_agent_to_one_that_has_no_other_and_the_record_says_so() {
    let mut scene = Scene::with(&["generalist", "specialist"]);
    scene.add_card(1, 2).grant = Some(vec!["generalist".into()]);
    assert_eq!(
        scene.pass_at(0).story(),
        ["specialist 60s", "generalist 60s"]
    );
    assert_eq!(
        scene.decisions[0].0.yielded,
        Some(Yielded {
            agent_id: "generalist".into(),
            to: card_ref(1, 2)
        })
    );
}

#[test]
fn an_agent_that_an_earlier_card_takes_is_recorded_as_holding_another() {
    let mut scene = Scene::with(&["a", "b"]);
    scene.add_card(1, 2);
    let (second, candidates) = &scene.pass_at(0).decisions[1];
    assert_eq!(second.yielded, None);
    assert_eq!(
        candidates
            .members()
            .map(|agent| agent.fails(Filter::Held))
            .collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn within_a_board_cards_go_in_the_order_that_pull_would_take_them() {
    let mut scene = Scene::with(&["a", "b", "c", "d"]);
    scene.add_card(1, 2).created_at = Some(START - seconds(1));
    scene.add_card(1, 3).due_at = Some(START);
    scene.add_card(1, 4).priority = 0.5;
    assert_eq!(
        chosen_cards(scene.pass_at(0)),
        [4, 3, 2, 1].map(|card| card_ref(1, card))
    );
}

#[test]
fn boards_take_turns_unless_told_to_go_in_order() {
    for (fairness, second) in [
        (Fairness::RoundRobin, card_ref(2, 3)),
        (Fairness::BoardOrder, card_ref(1, 2)),
    ] {
        let mut scene = Scene::with(&["a", "b"]);
        scene.rules.fairness = fairness;
        scene.add_card(1, 2);
        scene.add_card(2, 3);
        assert_eq!(chosen_cards(scene.pass_at(0)), [card_ref(1, 1), second]);
    }
}

#[test]
fn a_board_that_has_just_had_a_turn_comes_after_one_that_has_not() {
    let mut scene = Scene::with(&["a", "b"]);
    scene.add_card(1, 2);
    scene.now = START + seconds(1);
    scene.add_card(2, 3);
    scene.agents[1].row().busy = true;
    scene.pass_at(2).agents[1].row().busy = false;
    assert_eq!(
        chosen_cards(scene.pass_at(3)),
        [card_ref(1, 1), card_ref(2, 3)]
    );
}

#[test]
fn a_ranker_can_reorder_the_eligible_but_not_add_to_them() {
    struct Prefers(&'static [&'static str]);
    impl Ranker for Prefers {
        fn rank(&self, _: &Choice) -> Option<Ranking> {
            let learned = Learned {
                formula: "a".into(),
                models: Vec::new(),
                placed_by: None,
            };
            Some(Ranking {
                order: Some(self.0.iter().map(|&name| name.into()).collect()),
                learned,
            })
        }
    }
    let mut scene = Scene::with(&["a", "b", "unfit"]);
    scene.agents[2].row().ready = false;
    scene.why(&card_ref(1, 1));
    for (order, wanted) in [(&["b", "a"][..], "b"), (&["unfit", "b", "a"], "a")] {
        let action = scene
            .snapshot
            .plan(&Prefers(order), START)
            .steps
            .remove(0)
            .action;
        assert!(
            matches!(&action, Action::Hold { agent_id, .. } if agent_id.as_str() == wanted),
            "{action:?}"
        );
    }
}
