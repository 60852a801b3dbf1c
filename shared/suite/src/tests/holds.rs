use placement::{Answer, Hold, HoldRequest};

use super::*;

const SEND_BY: Time = Time::from_millis(NOW.as_millis() + 2000);

fn request() -> HoldRequest {
    HoldRequest {
        agent_id: "agt_ivy".into(),
        ttl_seconds: 60,
        decision_id: 7.into(),
    }
}

#[tokio::test(start_paused = true)]
async fn a_grant_gives_the_hold_and_tells_us_who_we_are() {
    let granted = json!({"reservation": {"reservedUntil": SEND_BY, "reservedBy": "prn_me"}});
    let (suite, script) = answering([ok(granted), text(204, "")]);
    locked(&script.tokens).push_back(ok(json!({"access_token": "opaque", "expires_in": 300})));
    let hold = Hold {
        agent_id: "agt_ivy".into(),
        reserved_until: SEND_BY,
        decision_id: Some(request().decision_id.to_string()),
        reserved_by: Some("prn_me".into()),
    };
    assert_eq!(
        suite.hold(&card(), &request(), SEND_BY).await,
        Answer::Granted(hold)
    );
    assert_eq!(suite.principal(), Some("prn_me".into()));
    assert_eq!(suite.release(&card(), SEND_BY).await, Answer::Cleared);

    let url = "http://pipeline.test/v1/boards/brd_00000000000000a1/cards/card_00000000000000c1/reservation";
    let body =
        r#"{"agentId":"agt_ivy","ttlSeconds":60,"decisionId":"pld_000000000000000000000007"}"#;
    assert_eq!(
        script.calls(),
        [format!("PUT {url} {body}"), format!("DELETE {url}")]
    );
}

#[tokio::test(start_paused = true)]
async fn only_a_clear_no_is_a_refusal_and_nothing_is_sent_twice() {
    use Answer::{Refused, Unclear};
    for (answer, meaning) in [
        (
            text(409, r#"{"error":{"code":"CARD_RESERVED"}}"#),
            Refused("CARD_RESERVED".into()),
        ),
        (
            text(401, r#"{"error":"unauthorized"}"#),
            Refused("unauthorized".into()),
        ),
        (text(307, ""), Refused("HTTP_307".into())),
        (
            text(500, r#"{"error":{"code":"UNEXPECTED"}}"#),
            Unclear("UNEXPECTED".into()),
        ),
        (text(502, "<html>"), Unclear("HTTP_502".into())),
        (
            ok(json!({"reservation": {}})),
            Unclear("malformed_response".into()),
        ),
        (dropped(), Unclear("unreachable".into())),
        (text(409, "").after(5), Unclear("unreachable".into())),
    ] {
        let (suite, script) = answering([answer]);
        assert_eq!(suite.hold(&card(), &request(), SEND_BY).await, meaning);
        assert_eq!(script.calls().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_without_a_token_or_after_one_that_came_too_late() {
    for (minted, code) in [
        (token().after(3), "send_deadline"),
        (text(503, "").after(1), "HTTP_503"),
    ] {
        let (suite, script) = answering([]);
        locked(&script.tokens).push_back(minted);
        let (card, request) = (card(), request());
        let answers = futures::join!(
            suite.hold(&card, &request, SEND_BY),
            suite.release(&card, SEND_BY)
        );
        assert_eq!(
            answers,
            (Answer::Refused(code.into()), Answer::Refused(code.into()))
        );
        assert!(script.calls().is_empty());
    }
}
