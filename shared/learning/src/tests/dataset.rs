use placement::{Candidates, Decision, Filter, Run, Status, Terms};
use serde_json::{Value, json};

use super::records::{candidates, decision};
use crate::{Lesson, RunEnd, rows};

/// `oak` and `ash` are eligible, and `elm` is busy.
fn pool() -> Candidates {
    let terms = Terms {
        stage_record: Some(0.75),
        success_rate: 0.8,
        since_last_dispatch_s: 0,
    };
    candidates(
        &[("oak".into(), terms), ("ash".into(), Terms::default())],
        &[("elm".into(), Filter::Idle)],
    )
}

fn held_for_oak(status: Status, by: Option<&str>) -> Decision {
    decision(0, &"oak".into(), status, by.map(Into::into).as_ref())
}

fn row_of(agent: &str, decision: &Decision, run: RunEnd) -> Value {
    rows(decision, &pool(), run)
        .map(|row| json!(row))
        .find(|row| row["agentId"] == agent)
        .unwrap()
}

#[test]
fn each_outcome_gives_its_label_and_target_and_only_the_held_agent_a_success() {
    use {RunEnd::*, Status::*};
    for (status, by, run, agent, wanted) in [
        (
            Claimed,
            Some("oak"),
            Succeeded,
            "oak",
            json!(["won-claimed", 1, 1]),
        ),
        (
            Claimed,
            Some("oak"),
            Failed,
            "oak",
            json!(["won-claimed", 1, 0]),
        ),
        (
            Claimed,
            Some("oak"),
            RunEnd::Unknown,
            "oak",
            json!(["won-claimed", 1, 1]),
        ),
        (
            Claimed,
            Some("oak"),
            Succeeded,
            "ash",
            json!(["lost", null, null]),
        ),
        (
            ClaimedByOther,
            Some("ash"),
            Succeeded,
            "oak",
            json!(["won-claimed-by-other", 0, 0]),
        ),
        (
            ClaimedByOther,
            Some("ash"),
            Succeeded,
            "ash",
            json!(["lost-claimed", 1, null]),
        ),
        (
            ClaimedByOther,
            Some("elm"),
            Succeeded,
            "elm",
            json!(["lost-claimed", null, null]),
        ),
        (
            Expired,
            None,
            RunEnd::Unknown,
            "oak",
            json!(["won-expired", 0, 0]),
        ),
        (
            Superseded,
            None,
            RunEnd::Unknown,
            "oak",
            json!(["void", null, null]),
        ),
        (
            NotReserved,
            None,
            RunEnd::Unknown,
            "ash",
            json!(["void", null, null]),
        ),
    ] {
        let row = row_of(agent, &held_for_oak(status, by), run);
        assert_eq!(
            json!([row["label"], row["target"], row["success"]]),
            wanted,
            "{status} {agent} {run:?}"
        );
    }
}

#[test]
fn a_row_has_the_keys_of_schema_1_in_order_and_ours_after_them() {
    let row = row_of(
        "oak",
        &held_for_oak(Status::Claimed, Some("oak")),
        RunEnd::Succeeded,
    );
    let keys: Vec<_> = row
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    assert_eq!(
        keys.join(" "),
        "schema decisionId boardId cardId stageKey capability policy tier tierStep createdAt hour outcome outcomeBy \
         outcomeAt agentId source chosen eligible filters score stageHistory pool label target features \
         run success placedBy probability estimate card"
    );
    assert_eq!(
        row["pool"],
        json!({"candidates": 3, "inSet": 3, "eligible": 2, "busy": 1})
    );
    assert_eq!(
        row["features"],
        json!({
            "stageRecord": 0.75, "hasStageRecord": 1.0, "stageRuns": 0.0, "successRate": 0.8, "recency": 0.0,
            "neverDispatched": 0.0, "direct": 0.0, "tierStep": 1.0, "hourSin": std::f64::consts::PI.sin(),
            "hourCos": -1.0, "eligibleCandidates": 2_f64.ln_1p(), "poolBusy": 1.0 / 3.0,
        })
    );
}

#[test]
fn a_rejected_agent_has_its_code_and_no_features() {
    let row = row_of("elm", &held_for_oak(Status::Expired, None), RunEnd::Unknown);
    assert_eq!(
        json!([row["filters"], row["eligible"], row["features"]]),
        json!([{"idle": "not-idle"}, false, null])
    );
}

#[test]
fn an_open_decision_teaches_nothing_and_a_card_left_to_pull_gives_no_example() {
    let open = Decision {
        outcome: None,
        ..held_for_oak(Status::Expired, None)
    };
    assert_eq!(
        (
            rows(&open, &pool(), RunEnd::Unknown).count(),
            Lesson::of(&open, &pool(), RunEnd::Unknown)
        ),
        (0, None)
    );
    let pulled = Decision {
        chosen: None,
        ..held_for_oak(Status::ClaimedByOther, Some("ash"))
    };
    assert_eq!(
        Lesson::of(&pulled, &pool(), RunEnd::Succeeded)
            .unwrap()
            .example,
        None
    );
}

#[test]
fn a_run_is_found_by_its_id_or_else_as_the_claimants_first_since_the_decision() {
    let run = |id: &str, outcome: Option<&str>| Run {
        run_id: id.into(),
        stage_key: if id < "3" { "code" } else { "review" }.into(),
        agent_id: "oak".into(),
        started_at: None,
        outcome: outcome.map(Into::into),
        ended_at: None,
        cost_usd: None,
        model: None,
    };
    let attempts = [
        run("1", Some("crashed")),
        run("2", Some("submitted")),
        run("3", None),
        run("4", Some("newfangled")),
    ];
    let mut claimed = Decision {
        attempts_before: 1,
        ..held_for_oak(Status::Claimed, Some("oak"))
    };
    for (id, end) in [
        (None, RunEnd::Succeeded),
        (Some("1"), RunEnd::Failed),
        (Some("3"), RunEnd::Running),
        (Some("4"), RunEnd::Unknown),
        (Some("5"), RunEnd::Unknown),
    ] {
        claimed.outcome.as_mut().unwrap().run_id = id.map(Into::into);
        assert_eq!(RunEnd::of(&claimed, &attempts), end, "{id:?}");
    }
}
