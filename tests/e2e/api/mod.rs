//! The operator API, as its callers see it.

mod access;
mod boards;
mod cards;
mod decisions;

use effects::Transport;
use serde_json::Value;

use crate::rig::{BASE_URL, Rig};

/// The status and JSON of the answer to `line`, such as `GET /v1/boards`, sent with `token` and `body` as they are.
async fn send(rig: &Rig, token: Option<&str>, line: &str, body: &str) -> (u16, Value) {
    let (method, path) = line.split_once(' ').unwrap();
    let mut request = http::Request::builder()
        .method(method)
        .uri(format!("{BASE_URL}{path}"));
    if let Some(token) = token {
        request = request.header("authorization", format!("bEARER {token}"));
    }
    let answer = rig
        .workers
        .send(request.body(body.to_owned().into()).unwrap())
        .await
        .unwrap();
    (
        answer.status().as_u16(),
        serde_json::from_slice(answer.body()).unwrap_or_default(),
    )
}

/// The text in `field` of each of `rows`.
fn each<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].as_str().unwrap())
        .collect()
}
