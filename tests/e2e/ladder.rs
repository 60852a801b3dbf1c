//! A card's way through its best agents, and what an agent that does not come pays for it.

use serde_json::Value;
use sim::{Agent, Ending};

use crate::rig::{Rig, wait};

#[tokio::test(start_paused = true)]
async fn a_claim_settles_the_decision_with_its_run() {
    let rig = Rig::start().await;
    let (board, [ada, _]) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    assert_eq!(rig.story(&card).await, ["agt_ada open"]);

    rig.world().claim(&ada, &board);
    wait(9).await;
    assert_eq!(rig.story(&card).await, ["agt_ada claimed"]);
    let run = rig.decisions(&card).await.remove(0).outcome.unwrap().run_id;
    assert_eq!(run.as_ref(), Some(&rig.world().runs()[0].id));
}

#[tokio::test(start_paused = true)]
async fn an_unclaimed_card_passes_through_three_agents_with_no_gap_and_is_then_left_to_pull() {
    let rig = Rig::start().await;
    let (board, [.., dan]) = rig.staffed_board(["ada", "bob", "cyd", "dan"]).await;
    let card = rig.ready_card(&board).await;
    wait(130).await;

    let spans = rig.world().hold_history().to_vec();
    let asked: Vec<_> = spans
        .iter()
        .map(|span| span.hold.until.since(span.from).as_secs())
        .collect();
    assert_eq!(asked, [60, 30, 30]);
    assert!(
        spans.windows(2).all(|pair| pair[0].to == pair[1].from),
        "{spans:#?}"
    );
    assert!(
        spans
            .iter()
            .all(|span| span.hold.until.since(span.to).as_secs() <= 3),
        "{spans:#?}"
    );

    rig.world().claim(&dan, &board);
    wait(31).await;
    let no_shows = ["ada", "bob", "cyd"].map(|name| format!("agt_{name} expired no-show"));
    assert_eq!(
        rig.story(&card).await,
        [
            &no_shows[..],
            &["any-match claimed-by-other agt_dan".into()]
        ]
        .concat()
    );
}

#[tokio::test(start_paused = true)]
async fn a_card_moves_on_early_and_blames_nobody_when_its_agent_stops_being_ready() {
    let rig = Rig::start().await;
    let (board, [ada, _]) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    rig.world().agent_mut(&ada).ready = false;
    wait(20).await;
    assert_eq!(
        rig.story(&card).await,
        ["agt_ada superseded agent-unavailable", "agt_bob open"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_refused_agent_is_followed_by_the_next_at_once() {
    let rig = Rig::start().await;
    let (board, [ada, bob]) = rig.staffed_board(["ada", "bob"]).await;
    rig.sim.set_faults(move |call, world| {
        if call.kind == sim::Kind::Hold {
            world.agent_mut(&ada).capabilities.clear();
        }
        None
    });
    let card = rig.ready_card(&board).await;
    assert_eq!(rig.holder(&card), Some(bob));
    assert_eq!(
        rig.story(&card).await,
        ["agt_ada not-reserved refused", "agt_bob open"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_never_claims_is_shut_out_and_then_gets_short_holds_until_it_does() {
    let rig = Rig::start().await;
    let ([board], ada) = rig.boards_of_one_agent().await;
    let hold_of_next_card = async || {
        let card = rig.ready_card(&board).await;
        let length = rig.holds(&card).first().map(|(_, seconds)| *seconds);
        (card, length)
    };

    let (missed, length) = hold_of_next_card().await;
    assert_eq!(length, Some(60));
    wait(70).await;
    rig.world().archive(&missed);

    let (unheld, length) = hold_of_next_card().await;
    assert_eq!(length, None);
    rig.world().archive(&unheld);
    wait(300).await;

    let (claimed, length) = hold_of_next_card().await;
    assert_eq!(length, Some(12));
    rig.world().claim(&ada, &board);
    rig.world().end_run(&claimed, Ending::Completed);
    wait(15).await;
    assert_eq!(hold_of_next_card().await.1, Some(60));
}

#[tokio::test(start_paused = true)]
async fn a_burst_on_a_gathering_board_is_matched_together() {
    let rig = Rig::start().await;
    let stages = [
        sim::Stage::lane("build", "code"),
        sim::Stage::lane("write", "docs"),
    ];
    let board = rig.world().add_board("Web", stages);
    let generalist = rig
        .world()
        .add_agent(Agent::new("ada").can(&["code", "docs"]).on(&board));
    let coder = rig.world().add_agent(Agent::new("bob").on(&board));
    rig.ok(
        "PUT",
        &format!("/v1/boards/{board}"),
        serde_json::json!({"gatherSeconds": 3}),
    )
    .await;
    wait(5).await;

    let code = rig.ready_card(&board).await;
    assert_eq!(rig.holder(&code), None);
    let docs = rig
        .world()
        .add_card(&board, sim::Card::titled("Explain it").at("write"));
    wait(5).await;
    assert_eq!(
        (rig.holder(&code), rig.holder(&docs)),
        (Some(coder), Some(generalist))
    );
    assert_eq!(
        rig.decisions(&code).await[0]
            .yielded
            .as_ref()
            .map(|yielded| &yielded.to),
        Some(&docs)
    );
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_names_the_hold_and_writes_nothing_here_or_upstream() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_SWEEP_SECONDS", "3600")]).await;
    rig.cut_relay();
    let (board, [ada, _]) = rig.staffed_board(["ada", "bob"]).await;
    wait(5).await;
    let card = rig.ready_card(&board).await;
    rig.cloud.take_calls();
    rig.sim.take_requests();

    let why = format!("/v1/boards/{board}/cards/{}/why", card.card_id);
    for answer in [
        rig.get("/v1/plan").await,
        rig.ok("GET", &why, Value::Null).await,
    ] {
        assert!(answer.to_string().contains(ada.as_str()), "{answer}");
    }
    let writes: Vec<_> = rig
        .cloud
        .take_calls()
        .into_iter()
        .filter(|it| it.changes_anything())
        .collect();
    assert!(writes.is_empty(), "{writes:#?}");
    assert_eq!(
        [sim::Kind::Hold, sim::Kind::Release, sim::Kind::SetWindow]
            .map(|kind| rig.sim.requests(kind)),
        [0; 3]
    );
}
