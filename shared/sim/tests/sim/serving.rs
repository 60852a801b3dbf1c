use std::sync::{Arc, Mutex};

use effects::{Clock, Http, Network, Request, Response, Transport, TransportError};
use futures::future::{self, BoxFuture};
use placement::CardRef;
use placement::rules::seconds;
use serde_json::{Value, json};
use sim::{Agent, CREDENTIAL, Card, EPOCH, Fault, IN_PROCESS, Kind, Service, Sim, Witnessed};
use tokio::time::{Instant, sleep, timeout};

fn staged() -> (Sim, CardRef) {
    let sim = Sim::new(Clock::starting_at(EPOCH), 1);
    let board = sim.world().add_simple_board("Web");
    sim.world().board_mut(&board).window_seconds = 10;
    sim.world().add_agent(Agent::new("ada").on(&board));
    let card = sim.world().add_card(&board, Card::titled("First"));
    (sim, card)
}

struct Caller {
    http: Http,
    url: String,
    bearer: String,
}

impl Caller {
    async fn of(service: Service, http: Http, base: &str) -> Self {
        let accounts = Self {
            http,
            url: Service::Accounts.url(base),
            bearer: CREDENTIAL.into(),
        };
        let url = service.url(base);
        let (_, token) = accounts
            .call("POST", "/api/token/service", json!({"audience": url}))
            .await
            .unwrap();
        Self {
            url,
            bearer: token["access_token"].as_str().unwrap().into(),
            ..accounts
        }
    }

    async fn call(&self, method: &str, path: &str, body: Value) -> Option<(u16, Value)> {
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        let request = request.header("authorization", format!("Bearer {}", self.bearer));
        let answer = self
            .http
            .send(request.body(body.to_string().into()).unwrap())
            .await
            .ok()?;
        Some((
            answer.status().as_u16(),
            serde_json::from_slice(answer.body()).unwrap_or_default(),
        ))
    }

    async fn hold(&self, card: &CardRef, ttl: Value) -> Option<u16> {
        let path = format!(
            "/v1/boards/{}/cards/{}/reservation",
            card.board_id, card.card_id
        );
        let body = json!({"agentId": "agt_ada", "ttlSeconds": ttl, "decisionId": "one"});
        Some(self.call("PUT", &path, body).await?.0)
    }
}

#[tokio::test(start_paused = true)]
async fn each_fault_answers_and_lands_as_it_says() {
    for (fault, answer, lands_at_once, lands) in [
        (Fault::Fail(500), Some(500), false, false),
        (Fault::Throttle(seconds(3)), Some(429), false, false),
        (Fault::DropRequest, None, false, false),
        (Fault::DropReply, None, true, true),
        (Fault::LandAndFail(502), Some(502), true, true),
        (Fault::LandLate(seconds(12)), None, false, true),
        (Fault::Delay(seconds(12)), None, false, true),
        (Fault::SlowReply(seconds(12)), None, true, true),
    ] {
        let (sim, card) = staged();
        let pipeline = Caller::of(Service::Pipeline, sim.transport(), IN_PROCESS).await;
        sim.fail_next(Kind::Hold, fault.clone());
        let answered = timeout(seconds(10), pipeline.hold(&card, json!(60)))
            .await
            .ok()
            .flatten();
        let at_once = sim.world().holder(&card).is_some();
        sleep(seconds(15)).await;
        assert_eq!(
            (answered, at_once, sim.world().holder(&card).is_some()),
            (answer, lands_at_once, lands),
            "{fault:?}"
        );
    }
}

#[tokio::test]
async fn over_http_a_dropped_reply_breaks_the_connection_and_a_bad_hold_is_refused() {
    let (sim, card) = staged();
    let server = sim.listen(0).unwrap();
    let pipeline = Caller::of(
        Service::Pipeline,
        Network::loopback().unwrap().shared(),
        &server.url,
    )
    .await;
    sim.fail_next(Kind::Hold, Fault::DropReply);
    for (ttl, status) in [
        (json!(10), None),
        (json!(300), Some(200)),
        (json!(9), Some(400)),
        (json!(null), Some(400)),
    ] {
        assert_eq!(pipeline.hold(&card, ttl).await, status);
    }
    assert_eq!(
        (sim.requests(Kind::Hold), sim.world().hold_history().len()),
        (4, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_token_is_good_for_one_service_and_five_minutes() {
    let (sim, card) = staged();
    let hub = Caller::of(Service::Hub, sim.transport(), IN_PROCESS).await;
    let pipeline = Caller::of(Service::Pipeline, sim.transport(), IN_PROCESS).await;
    assert_eq!(
        Caller {
            url: pipeline.url.clone(),
            ..hub
        }
        .hold(&card, json!(60))
        .await,
        Some(401)
    );
    for (wait, status) in [(299, 200), (1, 401)] {
        sleep(seconds(wait)).await;
        assert_eq!(pipeline.hold(&card, json!(60)).await, Some(status));
    }
}

#[tokio::test(start_paused = true)]
async fn pages_of_runs_give_each_once_and_newest_first() {
    let (sim, card) = staged();
    let times = [1, 3, 2, 2, 5].map(|second| EPOCH + seconds(second));
    sim.world().witnessed.extend(times.map(|at| Witnessed {
        board: card.board_id.clone(),
        stage: "build".into(),
        agent: "agt_ada".into(),
        succeeded: true,
        started_at: at,
        ended_at: at,
        score: None,
    }));
    let witness = Caller::of(Service::Witness, sim.transport(), IN_PROCESS).await;
    let (mut starts, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let (_, page) = witness
            .call("GET", &format!("/v1/runs?limit=3{from}"), Value::Null)
            .await
            .unwrap();
        starts.extend(
            page["runs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| run["started_at"].clone()),
        );
        cursor = page["next_cursor"]
            .as_str()
            .map(|next| format!("&cursor={next}"));
    }
    assert_eq!(
        starts,
        [5, 3, 2, 2, 1].map(|second| json!(EPOCH + seconds(second)))
    );
}

/// Answers 503 twice, and then 200.
#[derive(Debug, Default)]
struct Subscriber(Mutex<Vec<Instant>>);

impl Transport for Subscriber {
    fn send(&self, _: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        let mut tries = self.0.lock().unwrap();
        tries.push(Instant::now());
        let status = if tries.len() <= 2 { 503 } else { 200 };
        Box::pin(future::ok(
            http::Response::builder()
                .status(status)
                .body("".into())
                .unwrap(),
        ))
    }
}

#[tokio::test(start_paused = true)]
async fn the_relay_retries_with_doubling_waits_and_wakes_for_a_new_card() {
    let ((sim, card), subscriber, start) =
        (staged(), Arc::new(Subscriber::default()), Instant::now());
    tokio::spawn(
        sim.clone()
            .relay("http://dispatcher.invalid".into(), subscriber.clone()),
    );
    sleep(seconds(20)).await;
    sim.world().add_card(&card.board_id, Card::titled("Second"));
    sleep(seconds(20)).await;
    let tries: Vec<_> = subscriber
        .0
        .lock()
        .unwrap()
        .iter()
        .map(|at| (*at - start).as_secs())
        .collect();
    assert_eq!(tries, [0, 1, 3, 20]);
}
