//! Hands a queue's messages to its polls in the order that they were sent, so that a seed replays.
//!
//! Rustack returns expired messages in any order, and shares them out by chance among its polls, a dead
//! host's included. So whatever any poll gets is pooled here first.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use effects::{Request, Transport};
use embedded::Embedded;
use serde_json::Value;
use tokio::sync::Notify;

use super::cloud::json_of;

const BATCH_SIZE: usize = 10;
/// Long enough for all polls of one instant to have added their share.
const GATHERING: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Messages {
    /// For each message's id, how many were sent before it.
    ranks: HashMap<Value, usize>,
    /// By queue, those that were taken from it and are not handed over yet.
    pools: HashMap<Value, Vec<Value>>,
}

#[derive(Clone, Default)]
pub struct Polls {
    messages: Arc<Mutex<Messages>>,
    pooled: Arc<Notify>,
}

impl Polls {
    /// Notes the answer to a `SendMessageBatch`.
    pub fn note_sent(&self, answer: &Value) {
        let ranks = &mut self.messages.lock().unwrap().ranks;
        for message in answer["Successful"].as_array().into_iter().flatten() {
            ranks.insert(message["MessageId"].clone(), ranks.len());
        }
    }

    /// The messages for the `ReceiveMessage` in `request`.
    pub async fn receive(&self, sqs: &Embedded, request: Request) -> Vec<Value> {
        let poll: Value = serde_json::from_slice(request.body()).unwrap();
        let queue = poll["QueueUrl"].clone();
        let mut batch = self.next_batch(&queue);
        if !batch.is_empty() {
            return batch;
        }
        let filling = tokio::spawn(self.clone().fill(sqs.clone(), request, poll));
        while batch.is_empty() && !filling.is_finished() {
            self.pooled.notified().await;
            tokio::time::sleep(GATHERING).await;
            batch = self.next_batch(&queue);
        }
        batch
    }

    /// Waits as `poll` asks, and then pools all that is due.
    async fn fill(self, sqs: Embedded, request: Request, mut poll: Value) {
        loop {
            let answer = sqs
                .send(request.clone().map(|_| poll.to_string().into()))
                .await
                .unwrap();
            let received = json_of(&answer)["Messages"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            if received.is_empty() {
                return self.pooled.notify_waiters();
            }
            self.messages
                .lock()
                .unwrap()
                .pools
                .entry(poll["QueueUrl"].clone())
                .or_default()
                .extend(received);
            poll["WaitTimeSeconds"] = 0.into();
        }
    }

    fn next_batch(&self, queue: &Value) -> Vec<Value> {
        let Messages { ranks, pools } = &mut *self.messages.lock().unwrap();
        let pool = pools.entry(queue.clone()).or_default();
        pool.sort_by_key(|message| ranks.get(&message["MessageId"]).copied());
        pool.drain(..pool.len().min(BATCH_SIZE)).collect()
    }
}
