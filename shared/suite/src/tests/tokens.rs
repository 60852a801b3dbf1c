use futures::future::join_all;
use tokio::time::{sleep, timeout};

use super::*;

fn nobody() -> Scripted {
    ok(json!({"agents": []}))
}

#[tokio::test(start_paused = true)]
async fn the_credential_goes_only_to_accounts_and_the_audience_goes_as_written() {
    let (suite, script) = answering([nobody()]);
    suite.load().await.unwrap();
    let requests = locked(&script.requests);
    assert_eq!(requests[0].uri(), "http://accounts.test/api/token/service");
    assert_eq!(
        requests[0].headers()["authorization"],
        "Bearer svc_1:hunter2"
    );
    assert_eq!(
        requests[0].body(),
        r#"{"audience":"http://pipeline.test/"}"#
    );
    assert_eq!(requests[1].uri(), "http://pipeline.test/v1/agents/load");
    assert!(
        requests[1].headers()["authorization"]
            .as_bytes()
            .starts_with(b"Bearer head.")
    );
    assert!(!format!("{:?}", requests[0]).contains("hunter2"));
    assert_eq!(suite.principal(), Some("prn_us".into()));
    assert_eq!(suite.scopes().unwrap(), ["cards:read", "dispatch:read"]);
}

#[tokio::test(start_paused = true)]
async fn callers_share_one_token_until_a_minute_before_it_ends() {
    let (suite, script) = answering((0..23).map(|_| nobody()));
    locked(&script.tokens).push_back(token().after(1));
    assert!(
        join_all((0..20).map(|_| suite.load()))
            .await
            .iter()
            .all(Result::is_ok)
    );
    sleep(Duration::from_secs(238)).await;
    suite.load().await.unwrap();
    assert_eq!(script.minted(), 1);
    sleep(Duration::from_secs(1)).await;
    suite.load().await.unwrap();
    assert_eq!(script.minted(), 2);
    suite.roster(&board()).await.unwrap();
    assert_eq!(script.minted(), 3, "each audience has its own");
}

#[tokio::test(start_paused = true)]
async fn a_failed_mint_is_shared_by_those_who_wait_and_not_remembered() {
    let (suite, script) = answering([nobody()]);
    locked(&script.tokens).push_back(text(423, r#"{"error":"suspended"}"#).after(1));
    for result in join_all((0..5).map(|_| suite.load())).await {
        assert_eq!(
            result.unwrap_err().to_string(),
            "Accounts: cannot get a token for SuperPipeline: 423 suspended"
        );
    }
    suite.load().await.unwrap();
    assert_eq!(script.minted(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_mint_does_not_fail_the_next_caller() {
    let (suite, script) = answering([nobody()]);
    locked(&script.tokens).push_back(dropped().after(5));
    timeout(Duration::from_secs(1), suite.load())
        .await
        .unwrap_err();
    assert_eq!(suite.load().await, Ok(Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn a_401_evicts_the_token_that_met_it_and_a_403_does_not() {
    let (suite, script) = answering([
        text(403, ""),
        text(401, "").after(5),
        text(401, ""),
        nobody(),
        nobody(),
    ]);
    suite.load().await.unwrap_err();
    let meanwhile = async {
        suite.load().await.unwrap_err();
        assert_eq!(script.minted(), 1);
        suite.load().await.unwrap();
    };
    futures::join!(suite.load(), meanwhile).0.unwrap_err();
    suite.load().await.unwrap();
    assert_eq!(script.minted(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_token_is_refused_without_being_quoted() {
    for body in [
        json!({"access_token": "", "expires_in": 300}),
        json!({"access_token": "hunter2", "expires_in": 0}),
        json!({"access_token": "hunter2", "expires_in": -1}),
        json!("hunter2"),
    ] {
        let (suite, script) = answering([]);
        locked(&script.tokens).push_back(ok(body));
        let error = suite.load().await.unwrap_err();
        assert!(
            error.code == "malformed_response" && !error.to_string().contains("hunter2"),
            "{error}"
        );
    }
}
