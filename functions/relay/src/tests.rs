//! Deliveries through the router, to the embedded table and queue.

use std::time::Duration;

use aws::Aws;
use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, Method, Request};
use effects::{Chance, Effects, Network, SecretSource, SecretUnread, Time};
use embedded::Embedded;
use futures::future::{self, BoxFuture};
use hmac::{Hmac, KeyInit, Mac};
use placement::{Board, BoardId, CardRef};
use proptest::test_runner::{Config, RngSeed};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::time::sleep;
use tower::ServiceExt;
use wire::queue::Work;

use super::*;

pub(crate) const NOW: Time = Time::from_millis(1_799_143_200_000);
pub(crate) const SECRET: &str = "example-secret";
const BOARD: &str = "brd_00000000000000a1";
const EVENT_ID: &str = "brd_00000000000000a1:7";
const READY: &str = concat!(
    r#"{"event":"card.ready","boardId":"brd_00000000000000a1","cardId":"card_00000000000000c1","#,
    r#""stageKey":"build","readyAt":"2027-01-05T10:00:00.000Z","#,
    r#""placementWindowUntil":"2027-01-05T10:00:10.000Z","ts":"2027-01-05T10:00:00.000Z"}"#,
);
/// The contract's own signature of [`READY`].
const SIGNATURE: &str =
    "t=1799143200,v1=946b624c4ef7a1177f3fb10a35f72d345ad84177d2455bd8df649e3494749893";

pub(crate) fn seeded() -> Config {
    Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub(crate) fn sign(secret: &str, at: Time, id: &str, body: &[u8]) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    let digest = mac
        .chain_update(format!("{}.{id}.", at.as_seconds()))
        .chain_update(body)
        .finalize();
    format!(
        "t={},v1={}",
        at.as_seconds(),
        hex::encode(digest.into_bytes())
    )
}

/// The headers of [`READY`], with one of them set.
pub(crate) fn with_header(name: &str, value: &[u8]) -> HeaderMap {
    let usual = [
        ("ce-specversion", "1.0"),
        ("ce-id", EVENT_ID),
        ("ce-source", "/superpipeline/boards/brd_00000000000000a1"),
        ("ce-type", "com.superjackfruit.superpipeline.card.ready.v1"),
        ("x-treaty-signature", SIGNATURE),
    ];
    let mut headers: HeaderMap = usual
        .into_iter()
        .map(|(n, v)| (n.parse().unwrap(), v.parse().unwrap()))
        .collect();
    headers.insert(
        name.parse::<HeaderName>().unwrap(),
        HeaderValue::from_bytes(value).unwrap(),
    );
    headers
}

fn delivery(name: &str, value: &str, body: &str) -> Request<Body> {
    let mut request = Request::post(PATH).body(body.to_owned().into()).unwrap();
    *request.headers_mut() = with_header(name, value.as_bytes());
    request
}

fn card_ready() -> Request<Body> {
    delivery("content-type", "application/json", READY)
}

fn signed(secret: &str, body: &str) -> Request<Body> {
    delivery(
        "x-treaty-signature",
        &sign(secret, NOW, EVENT_ID, body.as_bytes()),
        body,
    )
}

fn of_type(name: &str) -> Request<Body> {
    delivery("ce-type", &format!("com.superjackfruit.{name}"), READY)
}

fn board_id() -> BoardId {
    BOARD.parse().unwrap()
}

struct Fixture {
    aws: Aws,
    store: Store,
    queue_url: String,
    clock: Clock,
    router: Router,
}

impl Fixture {
    async fn opted_in() -> Self {
        let clock = Clock::starting_at(NOW);
        let effects = Effects {
            clock,
            chance: Chance::seeded(1),
            http: Network::loopback().unwrap().shared(),
        };
        let aws = Embedded::in_memory().aws(&effects).await;
        aws.table("table")
            .create_if_absent(store::SCHEMA)
            .await
            .unwrap();
        let store = Store::new(aws.table("table"), effects.chance);
        let queue_url = embedded::make_queue(&aws, "cards", Duration::from_hours(1))
            .await
            .unwrap();
        let fixture = Self {
            aws,
            store,
            queue_url,
            clock,
            router: Router::new(),
        };
        fixture.change_board(|_| ()).await;
        fixture.with_secret(Arc::new(SecretString::from(SECRET)))
    }

    fn with_secret(self, secret: Secret) -> Self {
        Self {
            router: router(
                self.store.clone(),
                self.aws.queue(&self.queue_url),
                secret,
                self.clock,
            ),
            ..self
        }
    }

    async fn change_board(&self, change: fn(&mut Board)) {
        let mut board = Board::new(board_id(), NOW);
        change(&mut board);
        self.store
            .change_board(&board_id(), |_| Some(board.clone()))
            .await
            .unwrap();
    }

    /// The status and the answer's one word, as in `200 accepted`.
    async fn send(&self, request: Request<Body>) -> String {
        let (head, body) = self
            .router
            .clone()
            .oneshot(request)
            .await
            .unwrap()
            .into_parts();
        let body: Value =
            serde_json::from_slice(&axum::body::to_bytes(body, 1000).await.unwrap()).unwrap();
        let word = &body[if head.status.is_success() {
            "status"
        } else {
            "error"
        }];
        format!("{} {}", head.status.as_u16(), word.as_str().unwrap())
    }

    /// The work that has arrived once `seconds` more have passed.
    async fn queued_after(&self, seconds: u64) -> Vec<Work> {
        sleep(Duration::from_secs(seconds)).await;
        let receive = self
            .aws
            .sqs()
            .receive_message()
            .queue_url(&self.queue_url)
            .max_number_of_messages(10);
        let messages = receive.send().await.unwrap().messages.unwrap_or_default();
        messages
            .iter()
            .map(|message| serde_json::from_str(message.body().unwrap()).unwrap())
            .collect()
    }
}

#[tokio::test(start_paused = true)]
async fn the_contracts_example_queues_its_card_at_once() {
    let relay = Fixture::opted_in().await;
    assert_eq!(relay.send(card_ready()).await, "200 accepted");
    let card = CardRef::new(&board_id(), &0xc1.into());
    assert_eq!(
        relay.queued_after(0).await,
        [Work::Ready {
            card,
            stage_key: "build".into(),
            ready_at: NOW
        }]
    );
}

#[tokio::test(start_paused = true)]
async fn other_events_queue_a_board_pass_for_later_and_our_own_echo_queues_nothing() {
    let relay = Fixture::opted_in().await;
    for name in ["card.moved.v1", "card.ready.v2", "work.available.v1"] {
        assert_eq!(
            relay.send(of_type(&format!("superpipeline.{name}"))).await,
            "200 accepted"
        );
    }
    assert_eq!(relay.queued_after(1).await, []);
    assert_eq!(
        relay.queued_after(2).await,
        vec![
            Work::Board {
                board_id: board_id(),
                asked_at: NOW
            };
            2
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_board_that_gathers_gets_a_board_pass_after_its_wait() {
    let relay = Fixture::opted_in().await;
    relay.change_board(|board| board.gather_seconds = 4).await;
    relay.send(card_ready()).await;
    assert_eq!(relay.queued_after(3).await, []);
    assert_eq!(
        relay.queued_after(2).await,
        [Work::Board {
            board_id: board_id(),
            asked_at: NOW
        }]
    );
}

#[tokio::test(start_paused = true)]
async fn what_is_refused_or_ignored_queues_no_work_and_bad_signatures_are_reported_once() {
    let relay = Fixture::opted_in().await;
    let mut get = card_ready();
    *get.method_mut() = Method::GET;
    let other_board = json!({"boardId": BoardId::from(2), "cardId": "card_00000000000000c1", "stageKey": "build", "readyAt": NOW});
    for (request, answer) in [
        (get, "404 not found"),
        (
            delivery("ce-id", "", &" ".repeat(MAX_BODY_BYTES + 1)),
            "413 body too large",
        ),
        (
            delivery("ce-id", "", &" ".repeat(MAX_BODY_BYTES)),
            "400 not a CloudEvent",
        ),
        (delivery("ce-id", "another", READY), "401 bad signature"),
        (signed("another-secret", READY), "401 bad signature"),
        (of_type("agentpod.card.ready.v1"), "200 ignored"),
        (
            delivery("ce-source", "/superpipeline/boards/all", READY),
            "200 ignored",
        ),
        (signed(SECRET, "<not json>"), "400 not a card.ready"),
        (
            signed(SECRET, &READY.replace("card_0", "card_x")),
            "400 not a card.ready",
        ),
        (
            signed(SECRET, &other_board.to_string()),
            "400 not a card.ready",
        ),
    ] {
        assert_eq!(relay.send(request).await, answer);
    }
    let queued = relay.queued_after(5).await;
    assert!(matches!(queued[..], [Work::Refused { .. }]), "{queued:?}");
}

#[tokio::test(start_paused = true)]
async fn an_opt_in_counts_at_once_and_an_opt_out_within_seconds() {
    let relay = Fixture::opted_in().await;
    relay.change_board(|board| board.enabled = false).await;
    assert_eq!(relay.send(card_ready()).await, "200 ignored");
    relay.change_board(|_| ()).await;
    assert_eq!(relay.send(card_ready()).await, "200 accepted");

    relay.change_board(|board| board.enabled = false).await;
    assert_eq!(relay.send(card_ready()).await, "200 accepted");
    sleep(Duration::from_secs(5)).await;
    assert_eq!(relay.send(card_ready()).await, "200 ignored");
}

#[tokio::test(start_paused = true)]
async fn an_event_is_acknowledged_only_once_it_is_queued() {
    let secret: Secret = Arc::new(SecretString::from(SECRET));
    let relay = Fixture::opted_in().await;
    relay
        .aws
        .sqs()
        .delete_queue()
        .queue_url(&relay.queue_url)
        .send()
        .await
        .unwrap();
    assert_eq!(relay.send(card_ready()).await, "503 try again");

    let relay = Fixture::opted_in().await;
    let store = Store::new(relay.aws.table("missing"), Chance::seeded(1));
    assert_eq!(
        Fixture { store, ..relay }
            .with_secret(secret)
            .send(card_ready())
            .await,
        "503 try again"
    );
}

/// A secret that has been replaced, whose old value may be out of reach.
#[derive(Debug)]
struct Rotated(Result<Vec<SecretString>, SecretUnread>);

impl SecretSource for Rotated {
    fn current(&self) -> BoxFuture<'_, Result<SecretString, SecretUnread>> {
        Box::pin(future::ok("new-secret".into()))
    }

    fn alternatives(&self) -> BoxFuture<'_, Result<Vec<SecretString>, SecretUnread>> {
        Box::pin(future::ready(self.0.clone()))
    }
}

#[tokio::test(start_paused = true)]
async fn a_rotation_loses_no_event() {
    let relay = Fixture::opted_in()
        .await
        .with_secret(Arc::new(Rotated(Ok(vec![SECRET.into()]))));
    assert_eq!(
        relay.send(signed("new-secret", READY)).await,
        "200 accepted"
    );
    assert_eq!(relay.send(signed(SECRET, READY)).await, "200 accepted");
    assert_eq!(
        relay.send(signed("a-guess", READY)).await,
        "401 bad signature"
    );

    let relay = relay.with_secret(Arc::new(Rotated(Err(SecretUnread("throttled".to_owned())))));
    assert_eq!(relay.send(signed(SECRET, READY)).await, "503 try again");
}
