use std::time::Duration;

use placement::rules::seconds;
use placement::{AgentId, BoardId, CardRef};
use sim::{Agent, Card, EPOCH, Ending, Parking, Refusal, Stage, State, World};

struct Scene {
    world: World,
    board: BoardId,
    card: CardRef,
    ada: AgentId,
    bo: AgentId,
}

fn scene() -> Scene {
    let mut world = World::new(EPOCH, 1);
    let board = world.add_board(
        "Web",
        [
            Stage::lane("build", "code"),
            Stage::lane("test", "code"),
            Stage::human("done"),
        ],
    );
    let [ada, bo] = ["ada", "bo"].map(|name| world.add_agent(Agent::new(name).on(&board)));
    let card = world.add_card(&board, Card::titled("First"));
    Scene {
        world,
        board,
        card,
        ada,
        bo,
    }
}

fn wait(world: &mut World, length: u32) {
    world.advance_to(world.now() + seconds(length));
}

#[test]
fn a_hold_keeps_others_away_until_it_lapses_and_a_repeat_restarts_it() {
    let Scene {
        mut world,
        board,
        card,
        ada,
        bo,
    } = scene();
    world.hold(&card, &ada, 10, "one").unwrap();
    wait(&mut world, 9);
    world.hold(&card, &ada, 10, "two").unwrap();
    wait(&mut world, 9);
    assert_eq!(world.claim(&bo, &board), None);
    wait(&mut world, 1);
    assert_eq!(world.claim(&bo, &board), Some(card));
    assert_eq!(world.double_holds(), []);
}

#[test]
fn a_hold_moves_only_under_its_own_decision_id() {
    let Scene {
        mut world,
        card,
        ada,
        bo,
        ..
    } = scene();
    let first = world.hold(&card, &ada, 60, "one").unwrap();
    assert_eq!(
        world.hold(&card, &bo, 30, "two"),
        Err(Refusal::Reserved(first))
    );
    wait(&mut world, 5);
    world.hold(&card, &bo, 30, "one").unwrap();
    let spans: Vec<_> = world
        .hold_history()
        .iter()
        .map(|it| (&it.hold.agent, it.from, it.to))
        .collect();
    assert_eq!(
        spans,
        [
            (&ada, EPOCH, EPOCH + seconds(5)),
            (&bo, EPOCH + seconds(5), EPOCH + seconds(35))
        ]
    );
}

#[test]
fn a_hold_revives_when_its_card_comes_back_and_that_can_make_two() {
    let Scene {
        mut world,
        board,
        card,
        ada,
        ..
    } = scene();
    let other = world.add_card(&board, Card::titled("Second"));
    world.hold(&card, &ada, 60, "one").unwrap();
    wait(&mut world, 1);
    world.move_card(&card, "test");
    world.hold(&other, &ada, 60, "two").unwrap();
    assert_eq!((world.holder(&card), world.double_holds()), (None, vec![]));
    wait(&mut world, 1);
    world.move_card(&card, "build");
    let doubles: Vec<_> = world
        .double_holds()
        .into_iter()
        .map(|(had, got)| (had.card, got.card))
        .collect();
    assert_eq!(doubles, [(other, card)]);
}

#[test]
fn a_late_hold_is_refused_during_a_run_and_lands_at_the_next_stage() {
    let Scene {
        mut world,
        board,
        card,
        ada,
        bo,
    } = scene();
    world.claim(&bo, &board);
    assert_eq!(
        world.hold(&card, &ada, 60, "late"),
        Err(Refusal::NotClaimable(vec!["card_not_ready"]))
    );
    world.end_run(&card, Ending::Completed);
    assert_eq!(
        world.hold(&card, &ada, 60, "late").unwrap().stage,
        "test".into()
    );
}

#[test]
fn a_claim_takes_the_held_card_and_then_goes_by_priority_due_date_and_age() {
    let Scene {
        mut world,
        board,
        card: oldest,
        ada,
        ..
    } = scene();
    wait(&mut world, 1);
    let cards = [
        Card::default(),
        Card {
            due_at: Some(EPOCH),
            ..Card::default()
        },
        Card {
            priority: 0.5,
            ..Card::default()
        },
    ];
    let [held, due, urgent] = cards.map(|card| world.add_card(&board, card));
    world.agent_mut(&ada).concurrency = 4;
    world.hold(&held, &ada, 60, "one").unwrap();
    let claimed: Vec<_> = std::iter::from_fn(|| world.claim(&ada, &board)).collect();
    assert_eq!(claimed, [held, urgent, due, oldest]);
}

#[test]
fn a_window_announces_a_card_and_keeps_it_from_all_but_its_holder() {
    let Scene {
        mut world,
        board,
        card,
        ada,
        bo,
    } = scene();
    world.archive(&card);
    world.board_mut(&board).window_seconds = 10;
    let [held, unheld] =
        ["Held", "Unheld"].map(|title| world.add_card(&board, Card::titled(title)));
    assert_eq!(
        world
            .take_events()
            .into_iter()
            .map(|it| it.card)
            .collect::<Vec<_>>(),
        [held.clone(), unheld.clone()]
    );
    world.hold(&held, &ada, 60, "one").unwrap();
    assert_eq!(
        (world.claim(&bo, &board), world.claim(&ada, &board)),
        (None, Some(held))
    );
    world.board_mut(&board).window_seconds = 0;
    assert_eq!(world.claim(&bo, &board), Some(unheld));
}

#[test]
fn a_card_is_parked_by_a_claim_outside_its_grant_and_by_its_second_failure() {
    let Scene {
        mut world,
        board,
        card,
        ada,
        bo,
    } = scene();
    for state in [State::Submitted, State::InputRequired] {
        world.claim(&ada, &board);
        world.end_run(&card, Ending::Crashed);
        assert_eq!(world.card(&card).state, state);
    }
    let granted = world.add_card(
        &board,
        Card {
            grant: Some(vec![ada]),
            ..Card::default()
        },
    );
    assert_eq!(
        world.hold(&granted, &bo, 60, "one"),
        Err(Refusal::NotEligible(vec!["grant_denied"]))
    );
    assert_eq!(
        (world.claim(&bo, &board), world.card(&granted).state),
        (None, State::InputRequired)
    );
}

#[test]
fn a_pulling_agent_works_a_board_through_blockers_first() {
    let Scene {
        mut world,
        board,
        card,
        bo,
        ..
    } = scene();
    let blocked = world.add_card(
        &board,
        Card {
            priority: 9.0,
            blocked_by: vec![card.clone()],
            ..Card::default()
        },
    );
    world.agent_mut(&bo).pulls = true;
    world.advance_to(EPOCH + Duration::from_mins(4) + seconds(5));
    assert_eq!(
        world.runs().iter().map(|run| &run.card).collect::<Vec<_>>(),
        [&card, &card, &blocked, &blocked]
    );
    assert!(world.runs().iter().all(|run| run.agent == bo));
    assert_eq!(world.card(&blocked).state, State::Completed);
}

#[test]
fn a_review_sends_a_card_back_twice_and_then_parks_it() {
    let mut world = World::new(EPOCH, 1);
    let stages = [
        Stage::lane("build", "code"),
        Stage::lane("review", "code").reviewing("build"),
        Stage::human("done"),
    ];
    let board = world.add_board("Web", stages);
    let ada = world.add_agent(Agent::new("ada").using("small", 0.25));
    let round = [(&ada, Ending::Completed), (&ada, Ending::ChangesNeeded)];
    let twice = world.add_past_card(&board, Card::default(), &round.repeat(2));
    let thrice = world.add_past_card(&board, Card::default(), &round.repeat(3));

    assert_eq!(world.card(&twice).stage, "build".into());
    assert_eq!(world.card(&twice).state, State::Submitted);
    let parked_for = world.card(&thrice).parked_for;
    assert_eq!(parked_for, Some(Parking::RepeatedFailure));
    let last = world.runs().last().unwrap();
    assert_eq!(last.end, Some((EPOCH, Ending::ChangesNeeded)));
    assert_eq!(last.model.as_deref(), Some("small"));
    assert_eq!(last.reported_cost(), 0.25);
}

#[test]
fn an_agent_whose_poll_fails_rests_for_half_a_minute() {
    let Scene { mut world, ada, .. } = scene();
    world.agent_mut(&ada).pulls = true;
    world.set_down(true);
    wait(&mut world, 6);
    world.set_down(false);
    wait(&mut world, 60);

    let [rest] = world.rests() else {
        panic!("{:?}", world.rests())
    };
    assert_eq!(rest.agent, ada);
    assert_eq!(rest.to.since(rest.from), seconds(30));
    assert_eq!(world.runs()[0].started_at, rest.to);
    assert_eq!(world.outages()[0].to, Some(EPOCH + seconds(6)));
}

#[test]
fn a_push_wakes_an_idle_agent_only_when_its_alarm_rings() {
    let mut world = World::new(EPOCH, 1);
    world.hub_takes_pushes = true;
    let board = world.add_simple_board("Web");
    world.add_agent(Agent {
        poll_every: Duration::from_hours(24),
        ..Agent::new("ada").on(&board).pulling()
    });
    world.add_card(&board, Card::default());
    wait(&mut world, 10);
    assert_eq!(world.runs()[0].started_at.since(EPOCH).as_secs(), 5);
}
