use placement::{Objections, Owner, Requires, Stage};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Every card that these tests make.
fn all() -> Keep {
    Keep {
        named: (1..=4).map(Into::into).collect(),
        ..Keep::default()
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_card_is_set_aside_by_its_id_and_a_sparse_one_is_read() {
    let cards = [
        card_row(1, json!({})),
        card_row(
            2,
            json!({"title": 7, "priority": null, "dueAt": "2027-02-03", "blockedBy": null}),
        ),
        card_row(3, json!({"reservation": {"agentId": "agt_ivy"}})),
        json!("not a card"),
        card_row(
            4,
            json!({"blockedBy": [{}], "archivedAt": NOW, "attemptCount": 2}),
        ),
    ];
    let body = json!({"stages": [], "cards": cards, "usage": {"overBudget": true}});
    let board = giving(body).board(&board(), &all()).await.unwrap();
    let read: Vec<_> = board
        .cards
        .iter()
        .map(|c| (c.due_at.is_some(), c.held_back, c.archived, c.attempt_count))
        .collect();
    assert_eq!(
        read,
        [
            (false, false, false, 0),
            (true, false, false, 0),
            (false, true, true, 2)
        ]
    );
    assert_eq!(
        (board.unreadable, board.over_budget),
        (vec![3.into()], true)
    );
}

#[tokio::test(start_paused = true)]
async fn a_board_without_its_list_of_cards_does_not_pass_for_empty() {
    let error = giving(json!({"stages": []}))
        .board(&board(), &all())
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("200 malformed_response (missing field `cards`"),
        "{error}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_stage_requires_what_it_states_or_else_its_owner() {
    let stages = json!([
        {"key": "a", "ownerKind": "capability", "owner": "code", "requires": {"all": [], "any": null}},
        {"key": "b", "ownerKind": "capability", "owner": "code", "requires": {"any": ["rust"]}},
        {"key": "c", "ownerKind": "agent", "owner": "agt_ivy"},
        {"key": "d", "placement": {"isolation": null, "tools": ["git"]}},
        {"key": "e", "ownerKind": "committee"},
    ]);
    let stages = giving(json!({"stages": stages, "cards": []}))
        .board(&board(), &all())
        .await
        .unwrap()
        .stages;
    let read: Vec<_> = stages
        .iter()
        .map(|stage| json!([stage.owner, stage.requires, stage.needs]))
        .collect();
    let meant = json!([
        ["capability", {"all": ["code"], "any": []}, {}],
        ["capability", {"all": [], "any": ["rust"]}, {}],
        ["agent", null, {}],
        ["capability", null, {"tools": ["git"]}],
        ["human", null, {}],
    ]);
    assert_eq!(json!(read), meant);
}

#[tokio::test(start_paused = true)]
async fn eligibility_lists_each_agent_once_and_an_unknown_or_unexplained_no_is_a_no() {
    let agents = json!([
        {"agentId": "free", "eligible": true, "reasons": []},
        {"agentId": "free", "eligible": false, "reasons": ["grant_denied"]},
        {"agentId": "outbid", "eligible": false, "reasons": ["card_reserved"]},
        {"name": "no id"},
        {"agentId": "unfit", "eligible": false, "reasons": ["capability_mismatch", "grant_denied", "concurrency_reached"]},
        {"agentId": "novel", "eligible": false, "reasons": ["on_leave"]},
        {"agentId": "silent", "eligible": false},
    ]);
    let read = giving(json!({"stageKey": "build", "agents": agents}))
        .eligibility(&card())
        .await
        .unwrap();
    let none = Objections::default();
    let unfit = Objections {
        capability: true,
        grant: true,
        concurrency: true,
        other: false,
    };
    let other = Objections {
        other: true,
        ..none
    };
    let objections: Vec<_> = read
        .agents
        .iter()
        .map(|agent| (agent.agent_id.as_str(), agent.objections))
        .collect();
    assert_eq!(
        objections,
        [
            ("free", none),
            ("outbid", none),
            ("unfit", unfit),
            ("novel", other),
            ("silent", other)
        ]
    );
    assert!(read.reserved);
}

#[tokio::test(start_paused = true)]
async fn a_workspace_past_the_limit_of_agents_is_refused_with_its_size() {
    let of = |count| {
        let agents =
            Vec::from_iter((0..count).map(|number| json!({"agentId": format!("agt_{number}")})));
        giving(json!({"stageKey": "build", "agents": agents}))
    };
    assert!(of(20_000).eligibility(&card()).await.is_ok());
    let refusal = of(20_001)
        .eligibility(&card())
        .await
        .unwrap_err()
        .to_string();
    assert!(
        refusal.ends_with("past_limit (20001 agents, of at most 20000)"),
        "{refusal}"
    );
}

#[tokio::test(start_paused = true)]
async fn unknown_load_leaves_no_room_and_an_empty_station_is_skipped() {
    let seats = json!([{"principalId": null, "enabled": true}, 7, {"principalId": "prn_1", "enabled": true, "busy": "no"}]);
    let roster = giving(json!({"agents": seats}))
        .roster(&board())
        .await
        .unwrap();
    assert_eq!(
        roster
            .iter()
            .map(|row| (row.enabled, row.ready, row.busy))
            .collect::<Vec<_>>(),
        [(true, false, true)]
    );

    let rows = json!([{"agentId": "a", "inFlight": -1, "capacity": 1.5}, {"agentId": "b", "inFlight": 2, "capacity": 0}]);
    let load = giving(json!({"agents": rows})).load().await.unwrap();
    assert_eq!(
        load.iter()
            .map(|row| (row.in_flight, row.capacity))
            .collect::<Vec<_>>(),
        [(None, 1), (Some(2), 0)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_bad_fact_costs_a_station_only_that_fact() {
    let row =
        json!({"stationId": "s", "model": {}, "tools": [{"id": "git"}, null], "credentials": null});
    let station = giving(json!({"stations": [row]}))
        .stations()
        .await
        .unwrap()
        .remove(0);
    assert_eq!(
        (
            station.model,
            station.tools.len(),
            station.tools[0].id.as_str()
        ),
        (None, 1, "git")
    );
}

#[tokio::test(start_paused = true)]
async fn a_policy_answer_is_read_whole_or_not_at_all() {
    let requires = Some(Requires {
        all: vec!["code".into()],
        any: vec!["rust".into()],
    });
    let stage = Stage {
        key: "build".into(),
        owner: Owner::Capability,
        requires,
        needs: Default::default(),
    };
    let (suite, script) = answering([
        ok(
            json!({"allow": true, "reasons": vec!["x".repeat(99); 30], "policyVersion": null, "limits": []}),
        ),
        ok(json!({"allow": true, "reasons": [], "limits": []})),
        ok(
            json!({"allow": true, "reasons": [], "policyVersion": 1, "limits": [{"id": "a", "maxRuns": 0, "windowHours": 1}]}),
        ),
    ]);
    let ask = async || suite.policy(&"prn_1".into(), &board(), &stage, None).await;
    assert_eq!(ask().await.unwrap().reasons, vec!["x".repeat(64); 20]);
    assert_eq!(ask().await.unwrap_err().code, "malformed_response");
    assert_eq!(ask().await.unwrap_err().code, "malformed_response");
    let resource = r#"{"board":"brd_00000000000000a1","stage":"build","labels":[],"capabilities":["code","rust"]}"#;
    let question = format!(r#"{{"subject":"prn_1","action":"take","resource":{resource}}}"#);
    assert_eq!(
        script.calls()[0],
        format!("POST http://accounts.test/api/policy/decide {question}")
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_names_its_cause_and_cure_and_only_superpipelines_word_means_gone() {
    for (answer, cause, gone, cure) in [
        (
            text(404, r#"{"error":{"code":"BOARD_NOT_FOUND"}}"#),
            "404 BOARD_NOT_FOUND",
            true,
            "opt it out",
        ),
        (
            text(404, r#"{"error":"board not found"}"#),
            "404 board not found",
            true,
            "opt it out",
        ),
        (
            text(404, "<html>"),
            "404 HTTP_404",
            false,
            "SUPERPIPELINE_URL is the API",
        ),
        (
            text(401, r#"{"error":"no\nentry"}"#),
            "401 noentry",
            false,
            "audience",
        ),
        (
            text(403, r#"{"error":{"code":"FORBIDDEN"}}"#),
            "403 FORBIDDEN",
            false,
            "cards:read",
        ),
        (
            text(403, r#"{"error":"product_not_enabled"}"#),
            "403 product_not_enabled",
            false,
            "Enable",
        ),
        (
            dropped(),
            "unreachable (connection reset)",
            false,
            "reachable",
        ),
        (
            text(200, "").after(11),
            "unreachable (no answer in 10s)",
            false,
            "reachable",
        ),
    ] {
        let error = answering([answer])
            .0
            .board(&board(), &all())
            .await
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("SuperPipeline: cannot read the board: {cause}")
        );
        assert!(
            error.is_gone() == gone && error.cure().contains(cure),
            "{error}: {}",
            error.cure()
        );
    }
    let limited = answering([text(429, "")])
        .0
        .roster(&board())
        .await
        .unwrap_err();
    assert_eq!(limited.retry_after(), Some(Duration::from_secs(7)));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_one_field_holds_its_card_is_accounted_for_and_the_next_is_read(
        field in "title|priority|dueAt|stageSince|attemptCount|queuedGrant|blockedBy|reservation|spec",
        value in r#"null|true|-?[1-9]e[0-9]{1,3}|"(\\ud800|[a-z0-9-]{0,12})"|\[(1|"a"|\{\})?\]|\{("a":1)?\}"#,
    ) {
        let cards = [card_row(1, json!({field: "?"})), card_row(2, json!({}))];
        let body = json!({"stages": [], "cards": cards}).to_string().replace(r#""?""#, &value);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
        let read = runtime.block_on(async { answering([text(200, &body)]).0.board(&board(), &all()).await })?;
        prop_assert_eq!(read.cards.len() + read.unreadable.len(), 2);
        prop_assert_eq!(&read.cards.last().unwrap().id, &2.into());
    }
}
