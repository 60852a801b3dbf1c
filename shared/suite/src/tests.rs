//! The clients against scripted answers, in virtual time.

mod answers;
mod boards;
mod holds;
mod tokens;
mod witness;

use std::collections::VecDeque;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use effects::{Chance, Request, Response, Time, Transport, TransportError};
use futures::future::BoxFuture;
use placement::{BoardId, CardRef};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::*;

const NOW: Time = Time::from_millis(1_800_000_000_000);
const TOKEN_PATH: &str = "/api/token/service";

#[derive(Debug)]
struct Scripted {
    after: Duration,
    answer: Result<Response, TransportError>,
}

fn text(status: u16, body: &str) -> Scripted {
    let answer = http::Response::builder()
        .status(status)
        .header("retry-after", "7");
    Scripted {
        after: Duration::ZERO,
        answer: Ok(answer.body(body.to_owned().into()).unwrap()),
    }
}

fn ok(body: Value) -> Scripted {
    text(200, &body.to_string())
}

fn dropped() -> Scripted {
    Scripted {
        after: Duration::ZERO,
        answer: Err(TransportError("connection reset".to_owned())),
    }
}

fn token() -> Scripted {
    let claims = URL_SAFE_NO_PAD.encode(r#"{"sub":"prn_us","scope":"cards:read dispatch:read"}"#);
    ok(json!({"access_token": format!("head.{claims}.signature"), "expires_in": 300}))
}

impl Scripted {
    fn after(self, seconds: u64) -> Self {
        Self {
            after: Duration::from_secs(seconds),
            ..self
        }
    }
}

/// Gives each answer once, in order. Accounts mints good tokens once its own answers have run out.
#[derive(Debug, Default)]
struct Script {
    tokens: Mutex<VecDeque<Scripted>>,
    answers: Mutex<VecDeque<Scripted>>,
    requests: Mutex<Vec<Request>>,
}

impl Transport for Script {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        let Scripted { after, answer } = match request.uri().path() {
            TOKEN_PATH => locked(&self.tokens).pop_front().unwrap_or_else(token),
            _ => locked(&self.answers)
                .pop_front()
                .expect("a request that the script does not expect"),
        };
        locked(&self.requests).push(request);
        Box::pin(async move {
            tokio::time::sleep(after).await;
            answer
        })
    }
}

impl Script {
    fn minted(&self) -> usize {
        locked(&self.requests)
            .iter()
            .filter(|request| request.uri().path() == TOKEN_PATH)
            .count()
    }

    /// Every request but those for tokens, as its method, URL and body.
    fn calls(&self) -> Vec<String> {
        let line = |r: &Request| {
            format!(
                "{} {} {}",
                r.method(),
                r.uri(),
                String::from_utf8_lossy(r.body())
            )
        };
        let requests = locked(&self.requests);
        requests
            .iter()
            .filter(|r| r.uri().path() != TOKEN_PATH)
            .map(|r| line(r).trim().to_owned())
            .collect()
    }
}

fn answering(answers: impl IntoIterator<Item = Scripted>) -> (Suite, Arc<Script>) {
    let script = Arc::new(Script {
        answers: Mutex::new(answers.into_iter().collect()),
        ..Script::default()
    });
    (suite_over(script.clone()), script)
}

fn suite_over(http: effects::Http) -> Suite {
    let at = |url: &str| Service {
        url: url.to_owned(),
        audience: url.to_owned(),
    };
    let addresses = Addresses {
        pipeline: at("http://pipeline.test/"),
        hub: at("http://hub.test"),
        witness: Some(at("http://witness.test")),
        accounts_url: "http://accounts.test//".to_owned(),
    };
    let effects = Effects {
        clock: Clock::starting_at(NOW),
        chance: Chance::seeded(1),
        http,
    };
    Suite::new(
        addresses,
        Arc::new(SecretString::from("svc_1:hunter2")),
        &effects,
    )
}

fn giving(body: Value) -> Suite {
    answering([ok(body)]).0
}

fn board() -> BoardId {
    0xa1.into()
}

fn card() -> CardRef {
    CardRef::new(&board(), &0xc1.into())
}

fn card_row(number: u128, extra: Value) -> Value {
    let mut row = json!({"id": placement::CardId::from(number), "currentStageKey": "build", "state": "submitted"});
    row.as_object_mut()
        .unwrap()
        .extend(extra.as_object().unwrap().clone());
    row
}
