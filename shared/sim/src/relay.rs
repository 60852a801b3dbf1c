//! The event relay: signed deliveries, one at a time, with retries.

use std::collections::BTreeMap;
use std::time::Duration;

use effects::{Http, Request};
use hmac::{Hmac, KeyInit, Mac};
use placement::Time;
use serde_json::json;
use sha2::Sha256;

use crate::{Event, RELAY_SECRET, Sim};

const MAX_TRIES: u32 = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(300);

impl Event {
    /// This event as the relay would post it at `now` to the dispatcher at `base`. Panics if that is no URL.
    pub fn delivery(&self, base: &str, now: Time) -> Request {
        let (board, seconds) = (&self.card.board_id, now.as_seconds());
        let id = format!("{board}:{}", self.sequence);
        let mut body = json!({
            "event": self.name, "boardId": board, "cardId": self.card.card_id, "stageKey": self.stage,
            "readyAt": self.at, "ts": self.at,
        });
        if let Some(until) = self.window_until {
            body["placementWindowUntil"] = json!(until);
        }
        let body = body.to_string();
        let mac =
            Hmac::<Sha256>::new_from_slice(RELAY_SECRET.as_bytes()).expect("HMAC takes any key");
        let signature = mac
            .chain_update(format!("{seconds}.{id}.{body}"))
            .finalize()
            .into_bytes();
        http::Request::post(format!("{base}/v1/relay/events"))
            .header("ce-specversion", "1.0")
            .header("ce-id", id)
            .header("ce-source", format!("/superpipeline/boards/{board}"))
            .header(
                "ce-type",
                format!("com.superjackfruit.superpipeline.{}.v1", self.name),
            )
            .header("ce-time", self.at.to_string())
            .header("content-type", "application/json")
            .header(
                "x-treaty-signature",
                format!("t={seconds},v1={}", hex::encode(signature)),
            )
            .body(body.into())
            .expect("the dispatcher's address is a URL")
    }
}

impl Sim {
    /// Delivers the world's events, from the oldest, to the dispatcher at `base`. It never ends: spawn it.
    pub async fn relay(self, base: String, http: Http) {
        let mut pending = BTreeMap::new();
        loop {
            let (now, agents_due) = {
                let mut world = self.world_unnoticed();
                pending.extend(
                    world
                        .take_events()
                        .into_iter()
                        .map(|it| ((it.at, it.sequence), (it, 1))),
                );
                (world.now(), world.next_due())
            };
            match pending.first_entry() {
                Some(first) if first.key().0 <= now => {
                    let (event, tries): (Event, u32) = first.remove();
                    let answer = http.send(event.delivery(&base, now)).await;
                    let status = answer.ok().map(|answer| answer.status().as_u16());
                    if matches!(status, None | Some(408 | 429 | 500..)) && tries < MAX_TRIES {
                        let wait = Duration::from_secs(1 << (tries - 1)).min(LONGEST_WAIT);
                        pending.insert((now + wait, event.sequence), (event, tries + 1));
                    }
                }
                first => {
                    let due = first
                        .map(|first| first.key().0)
                        .into_iter()
                        .chain(agents_due)
                        .min();
                    let wait = due.map_or(LONGEST_WAIT, |due| due.since(now));
                    tokio::time::timeout(wait, self.touched()).await.ok();
                }
            }
        }
    }
}
