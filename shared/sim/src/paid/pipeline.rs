//! A sample pipeline. It checks our signature as its owner should, and answers each role in another way.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use effects::{Effects, Time};
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use serde_json::json;
use sha2::Sha256;

const MAX_SIGNATURE_AGE_SECONDS: u64 = 300;
const THINKING_TIME: Duration = Duration::from_millis(600);

/// Whether a request with these `headers` and this `body` was signed with `secret`, and lately.
pub fn is_signed(secret: &str, headers: &HeaderMap, body: &str, now: Time) -> bool {
    let check = || {
        let signature = headers.get("x-superdispatch-signature")?.to_str().ok()?;
        let (seconds, digest) = signature.strip_prefix("t=")?.split_once(",v1=")?;
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())
            .ok()?
            .chain_update(format!("{seconds}.{body}"));
        mac.verify_slice(&hex::decode(digest).ok()?).ok()?;
        Some(now.as_seconds().abs_diff(seconds.parse().ok()?) <= MAX_SIGNATURE_AGE_SECONDS)
    };
    check().unwrap_or(false)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pushed {
    task_id: String,
    role: String,
    description: String,
    callback_url: String,
    callback_token: String,
}

/// As an observer it answers at once, and as an architect by callback. As a planner it is busy the first time,
/// and as an auditor it fails.
#[derive(Clone, Debug)]
pub struct SamplePipeline {
    effects: Effects,
    secret: Arc<OnceLock<String>>,
    seen: Arc<Mutex<HashSet<String>>>,
}

impl SamplePipeline {
    /// A pipeline that trusts nobody yet.
    pub fn new(effects: &Effects) -> Self {
        Self {
            effects: effects.clone(),
            secret: Arc::default(),
            seen: Arc::default(),
        }
    }

    /// Gives it the secret that its registration returned.
    pub fn trust(&self, signing_secret: String) {
        self.secret.get_or_init(|| signing_secret);
    }

    /// Its endpoint, at `/`.
    pub fn router(&self) -> Router {
        Router::new()
            .route("/", post(take))
            .with_state(self.clone())
    }

    async fn call_back(self, task: Pushed) -> Option<()> {
        tokio::time::sleep(THINKING_TIME).await;
        let parts: Vec<_> = task.description.split(',').map(str::trim).collect();
        let report = json!({"status": "completed", "result": {"parts": parts}});
        let request = Request::post(task.callback_url).header(
            header::AUTHORIZATION,
            format!("Bearer {}", task.callback_token),
        );
        self.effects
            .http
            .send(request.body(report.to_string().into()).ok()?)
            .await
            .ok()
            .map(drop)
    }
}

async fn take(
    State(pipeline): State<SamplePipeline>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let now = pipeline.effects.clock.now();
    if !pipeline
        .secret
        .get()
        .is_some_and(|secret| is_signed(secret, &headers, &body, now))
    {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let Ok(task) = serde_json::from_str::<Pushed>(&body) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    // A task may come more than once, always under the same id.
    let is_new = pipeline
        .seen
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(task.task_id.clone());
    match task.role.as_str() {
        "architect" => {
            if is_new {
                tokio::spawn(pipeline.call_back(task));
            }
            StatusCode::ACCEPTED.into_response()
        }
        "planner" if is_new => {
            (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")]).into_response()
        }
        "auditor" => (
            StatusCode::INTERNAL_SERVER_ERROR,
            "this sample cannot audit",
        )
            .into_response(),
        _ => Json(json!({"words": task.description.split_whitespace().count()})).into_response(),
    }
}
