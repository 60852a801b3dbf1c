//! A pipeline that does what a task's title says, and keeps what it was sent.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use serde_json::{Value, json};

use super::{Caller, Reply, listen, loopback_effects, text};

#[derive(Clone, Debug)]
pub struct Push {
    pub at: Instant,
    pub headers: HeaderMap,
    pub body: String,
    pub json: Value,
}

impl Push {
    /// Sends `report` to the callback URL, with the task's token.
    pub async fn call_back(&self, report: Value) -> Reply {
        let (url, token) = (
            text(&self.json["callbackUrl"]),
            text(&self.json["callbackToken"]),
        );
        Caller {
            url,
            token,
            http: loopback_effects().http,
        }
        .post("", &report)
        .await
    }
}

type Pushes = Arc<Mutex<Vec<Push>>>;

pub struct Scripted {
    pub url: String,
    pushes: Pushes,
}

impl Scripted {
    pub async fn start() -> Self {
        let pushes = Pushes::default();
        Self {
            url: listen(
                Router::new()
                    .route("/", post(act))
                    .with_state(pushes.clone()),
            )
            .await,
            pushes,
        }
    }

    pub fn pushes_of(&self, task: &str) -> Vec<Push> {
        self.pushes
            .lock()
            .unwrap()
            .iter()
            .filter(|push| push.json["taskId"] == task)
            .cloned()
            .collect()
    }

    pub fn count(&self) -> usize {
        self.pushes.lock().unwrap().len()
    }
}

async fn act(State(pushes): State<Pushes>, headers: HeaderMap, body: String) -> Response {
    let push = Push {
        at: Instant::now(),
        headers,
        json: body.parse().unwrap(),
        body,
    };
    let is_first = {
        let mut pushes = pushes.lock().unwrap();
        pushes.push(push.clone());
        pushes
            .iter()
            .filter(|earlier| earlier.json["taskId"] == push.json["taskId"])
            .count()
            == 1
    };
    match push.json["title"].as_str().unwrap() {
        "accept" | "accept and forget" => StatusCode::ACCEPTED.into_response(),
        "call back first" => {
            push.call_back(json!({"status": "completed", "result": "early"}))
                .await;
            StatusCode::ACCEPTED.into_response()
        }
        "busy" if is_first => {
            (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "2")]).into_response()
        }
        "busy for long" => (
            StatusCode::TOO_MANY_REQUESTS,
            [(header::RETRY_AFTER, "900")],
        )
            .into_response(),
        status @ ("502" | "504" | "521") => status.parse::<StatusCode>().unwrap().into_response(),
        "unavailable" => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        "fail" => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        "echo" => push.body.into_response(),
        "echo and accept" => (StatusCode::ACCEPTED, push.body).into_response(),
        "slow" => std::future::pending().await,
        "huge" => json!("x".repeat(1 << 20)).to_string().into_response(),
        "malformed" => "{\"cut\": ".into_response(),
        "redirect" => Redirect::temporary("/").into_response(),
        _ => "{\r\n  \"score\": 0.10000000000000000001\r\n}\r\n".into_response(),
    }
}
