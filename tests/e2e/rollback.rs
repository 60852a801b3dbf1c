//! Release 0.1.0 must be able to read what this one stores, and this one what a later one does.

use placement::{CardState, Decision, Detail, Outcome, Status};
use serde_json::{Value, json};
use sim::{Card, Ending};
use strum::IntoEnumIterator;

use crate::rig::{Rig, wait};

/// Each field in which release 0.1.0 refuses a code that it does not know, with the codes that it knows.
const KNOWN_CODES: [(&str, &str); 7] = [
    (
        "status",
        "claimed claimed-by-other expired superseded not-reserved",
    ),
    ("detail", DETAILS),
    ("excused", DETAILS),
    ("defeated", REASONS),
    ("reason", REASONS),
    (
        "filter",
        "roster capability grant claimable isolation model tools credentials policy health capacity idle held noShow passedOver accepted drain",
    ),
    (
        "on",
        "waiting-on-holds waiting-on-load waiting-on-refusals waiting-on-policy",
    ),
];
const DETAILS: &str = "no-show lapsed-unproven agent-unavailable agent-drained hold-cleared card-moved card-gone \
    board-stopped refused unconfirmed rule-defeated";
const REASONS: &str = "no-candidates one-candidate none-eligible any-match not-on-roster capability-missing \
    grant-denied not-claimable isolation-too-weak model-mismatch tool-missing credential-missing policy-denied \
    unhealthy at-capacity not-idle holding-another recently-no-show passed-over hold-refused drained";

/// The codes in `value`, which stands in `field`, that release 0.1.0 would refuse.
fn refused_codes(field: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, value)| refused_codes(name, value))
            .collect(),
        Value::Array(items) => items
            .iter()
            .flat_map(|item| refused_codes(field, item))
            .collect(),
        Value::String(code) => {
            let known = KNOWN_CODES.iter().find(|(name, _)| *name == field);
            let is_refused =
                known.is_some_and(|(_, codes)| codes.split(' ').all(|known| known != code));
            Vec::from_iter(is_refused.then(|| format!("{field}: {code}")))
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_detail_and_rejection_is_stored_beside_one_that_the_first_release_knows() {
    for detail in Detail::iter() {
        let outcome = Outcome::unclaimed(Status::Superseded, detail, sim::EPOCH);
        assert_eq!(refused_codes("", &json!(outcome)), [""; 0]);
    }
    for filter in placement::Filter::iter() {
        let result = placement::FilterResult::rejected(filter, Vec::new());
        assert_eq!(refused_codes("", &json!(result)), [""; 0]);
        assert_eq!(
            serde_json::from_value::<placement::FilterResult>(json!(result)).unwrap(),
            result
        );
    }
    assert_eq!(
        refused_codes("", &json!({"outcome": {"detail": "gave-way"}})),
        ["detail: gave-way"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_gives_way_leaves_a_state_and_a_decision_that_the_first_release_can_read() {
    let rig = Rig::start().await;
    let ([board], ada) = rig.boards_of_one_agent().await;
    let routine = rig.ready_card(&board).await;
    // The release stays in doubt, so that the state can be looked at before it settles.
    rig.sim.fail_next(sim::Kind::Release, sim::Fault::DropReply);
    let urgent = rig.world().add_card(
        &board,
        Card {
            priority: 1.0,
            ..Card::titled("Urgent")
        },
    );
    wait(1).await;
    let states = json!(rig.dispatcher().store.board_states(&board).await.unwrap());
    assert_eq!(states[routine.card_id.as_str()]["open"][0]["gaveWay"], true);
    assert_eq!(refused_codes("", &states), [""; 0]);

    wait(30).await;
    assert_eq!(rig.world().claim(&ada, &board), Some(urgent.clone()));
    rig.world().end_run(&urgent, Ending::Completed);
    let decisions = rig.get("/v1/decisions").await;
    assert!(
        decisions
            .to_string()
            .contains(r#""exactDetail":"gave-way""#)
    );
    assert_eq!(refused_codes("", &decisions), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn codes_from_a_later_release_are_read() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.ready_card(&board).await;
    let mut decision = json!(rig.decisions(&card).await[0]);
    decision["reason"] = json!("new");
    decision["tier"]["name"] = json!("new");
    decision["outcome"] =
        json!({"status": "new", "detail": "card-moved", "exactDetail": "new", "defeated": ["new"]});
    let outcome = serde_json::from_value::<Decision>(decision)
        .unwrap()
        .outcome
        .unwrap();
    assert_eq!(
        (outcome.status, outcome.case()),
        (Status::Unknown, Some(Detail::CardMoved))
    );

    let mut state =
        json!(rig.dispatcher().store.board_states(&board).await.unwrap()[&card.card_id]);
    state["open"][0]["evidence"] = json!({"excused": "new"});
    state["standing"] = json!({"kind": "new"});
    state["barred"] = json!({"agt_bob": ["new"]});
    assert!(
        serde_json::from_value::<CardState>(state)
            .unwrap()
            .current_hold()
            .is_some()
    );
}
