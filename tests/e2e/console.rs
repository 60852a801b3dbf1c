//! The console's sign-in and confinement. `.ci/checks/console.sh` reads its pages in a browser.

use effects::{Response, Transport};
use serde_json::{Value, json};
use sim::{Agent, Card};

use crate::rig::{BASE_URL, Rig, TOKEN, wait};

const PAGES: [&str; 4] = [
    "/console",
    "/console/advice",
    "/console/stats",
    "/console/models",
];

async fn send(rig: &Rig, method: &str, path: &str, header: (&str, &str), body: String) -> Response {
    let request = http::Request::builder()
        .method(method)
        .uri(format!("{BASE_URL}{path}"))
        .header(header.0, header.1);
    rig.workers
        .send(request.body(body.into()).unwrap())
        .await
        .unwrap()
}

async fn sign_in(rig: &Rig, form: String) -> Response {
    send(
        rig,
        "POST",
        "/console/sign-in",
        ("sec-fetch-site", "same-origin"),
        form,
    )
    .await
}

async fn cookie_for(rig: &Rig, token: &str) -> String {
    let answer = sign_in(rig, format!("token={token}")).await;
    answer.headers()["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap()
        .to_owned()
}

async fn read(rig: &Rig, path: &str, cookie: &str) -> (u16, String) {
    let answer = send(rig, "GET", path, ("cookie", cookie), String::new()).await;
    assert!(
        answer.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none'")
    );
    (
        answer.status().as_u16(),
        String::from_utf8_lossy(answer.body()).into(),
    )
}

#[tokio::test(start_paused = true)]
async fn the_cookie_opens_the_pages_and_no_route_of_the_api() {
    let rig = Rig::start().await;
    let cookie = cookie_for(&rig, TOKEN).await;
    for page in PAGES {
        assert_eq!(
            (
                read(&rig, page, "").await.0,
                read(&rig, page, &cookie).await.0
            ),
            (401, 200),
            "{page}"
        );
    }
    let value = cookie.split_once('=').unwrap().1;
    for header in [
        ("cookie", cookie.as_str()),
        ("authorization", &format!("Bearer {value}")),
    ] {
        for (method, path) in [
            ("GET", "/v1/boards"),
            ("PUT", "/v1/boards/brd_00000000000000a1"),
        ] {
            assert_eq!(
                send(&rig, method, path, header, String::new())
                    .await
                    .status(),
                401,
                "{method} {path}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn revoking_a_token_signs_its_holder_out() {
    let rig = Rig::start().await;
    let made = rig
        .ok(
            "POST",
            "/v1/tokens",
            json!({"name": "night-shift", "role": "read-only"}),
        )
        .await;
    let cookie = cookie_for(&rig, made["secret"].as_str().unwrap()).await;
    assert_eq!(read(&rig, "/console", &cookie).await.0, 200);
    rig.ok("DELETE", "/v1/tokens/night-shift", Value::Null)
        .await;
    assert_eq!(read(&rig, "/console", &cookie).await.0, 401);
}

#[tokio::test(start_paused = true)]
async fn signing_in_takes_a_known_token_from_our_own_form_and_stays_in_the_console() {
    let rig = Rig::start().await;
    let wrong = sign_in(&rig, "token=hunter2".into()).await;
    let foreign = send(
        &rig,
        "POST",
        "/console/sign-in",
        ("sec-fetch-site", "cross-site"),
        format!("token={TOKEN}"),
    )
    .await;
    for (answer, status) in [(wrong, 401), (foreign, 403)] {
        assert_eq!(
            (answer.status().as_u16(), answer.headers().get("set-cookie")),
            (status, None)
        );
    }
    for (next, goes_to) in [
        ("/console/stats?period=7d", "/console/stats?period=7d"),
        ("//elsewhere.invalid", "/console"),
    ] {
        let answer = sign_in(&rig, format!("token=+{TOKEN}%0D%0A&next={next}")).await;
        assert_eq!(answer.headers()["location"], goes_to);
        assert!(
            answer.headers()["set-cookie"]
                .to_str()
                .unwrap()
                .ends_with("; HttpOnly; SameSite=Strict; Secure")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cards_page_keeps_markup_as_text_and_its_ladder_outlives_the_card() {
    let rig = Rig::start().await;
    let (board, _) = rig.staffed_board(["ada", "bob"]).await;
    let card = rig.world().add_card(&board, Card::titled("<b>Bold</b>"));
    wait(1).await;
    let (cookie, path) = (
        cookie_for(&rig, TOKEN).await,
        format!("/console/boards/{board}/cards/{}", card.card_id),
    );
    for page in ["/console", &path] {
        let (_, html) = read(&rig, page, &cookie).await;
        assert!(
            html.contains("&lt;b&gt;Bold") && !html.contains("<b>"),
            "{html}"
        );
    }
    rig.world().delete_card(&card);
    let (status, html) = read(&rig, &path, &cookie).await;
    assert!(
        status == 200 && html.contains("Chose <code>agt_ada"),
        "{html}"
    );
    assert_eq!(
        read(&rig, "/console/boards/x/cards/y", &cookie).await.0,
        404
    );
}

#[tokio::test(start_paused = true)]
async fn the_models_page_draws_the_lift_that_the_report_gives() {
    let rig = Rig::start_with(&[("SUPERDISPATCH_LEARNED", "shadow")]).await;
    let board = rig.world().add_simple_board("Web");
    for (name, success_rate) in [("ada", 0.0), ("bob", 1.0)] {
        rig.world().add_agent(Agent {
            success_rate,
            ..Agent::new(name).on(&board).pulling()
        });
    }
    rig.opt_in(&board).await;
    for card in 0..8 {
        if card == 5 {
            rig.ok("POST", "/v1/models/train", Value::Null).await;
        }
        rig.ready_card(&board).await;
        wait(70).await;
    }
    wait(8 * 60).await;
    let lift = rig.get("/v1/models/v1/shadow-report").await["lift"]["estimatePct"]
        .as_f64()
        .unwrap();
    let (_, html) = read(&rig, "/console/models", &cookie_for(&rig, TOKEN).await).await;
    assert!(
        html.contains(&format!("aria-label=\"{lift:+.1} points of success")),
        "{html}"
    );
}
