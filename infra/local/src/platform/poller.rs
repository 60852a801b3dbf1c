//! Feeds a queue to a function, as Lambda's event source mapping does with `ReportBatchItemFailures`.

use std::pin::pin;
use std::time::Duration;

use aws::{Aws, AwsError};
use aws_lambda_events::sqs::SqsBatchResponse;
use aws_sdk_sqs::Client;
use aws_sdk_sqs::config::timeout::TimeoutConfig;
use aws_sdk_sqs::types::{
    ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry, Message,
    MessageSystemAttributeName,
};
use effects::Clock;
use futures::{StreamExt, stream};
use serde_json::{Map, Value, json};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::backlog::{Backlog, LONGEST_WAIT};
use super::{Function, Handler};

const BATCH_SIZE: i32 = 10;
const LONG_POLL_SECONDS: i32 = 20;
/// The clients' usual time limits would cut a long poll short.
const POLL_TIMEOUT: Duration = Duration::from_secs(25);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Poller {
    sqs: Client,
    url: String,
    function: Function,
    clock: Clock,
}

impl Poller {
    pub fn new(aws: &Aws, url: &str, function: Function, clock: Clock) -> Self {
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(POLL_TIMEOUT)
            .operation_timeout(POLL_TIMEOUT);
        let config = aws
            .sqs()
            .config()
            .to_builder()
            .timeout_config(timeouts.build())
            .build();
        Self {
            sqs: Client::from_conf(config),
            url: url.to_owned(),
            function,
            clock,
        }
    }

    /// Polls whenever the function has room for another batch.
    pub async fn run<Event: 'static>(
        self,
        handler: impl Handler<Event, Answer = SqsBatchResponse>,
        stopping: CancellationToken,
    ) {
        let mut backlog = Backlog::new(self.function.concurrency);
        let mut batches = JoinSet::new();
        let invocation = |messages: Vec<Message>| {
            let (poller, handler) = (self.clone(), handler.clone());
            async move {
                poller.deliver(&messages, handler).await;
                messages
            }
        };
        // A poll that was dropped could lose its messages for a while. As a stream's, it outlives each turn of the loop.
        let mut polls = pin!(stream::repeat(()).then(|()| self.next_batch()));
        loop {
            while let Some(messages) = backlog.next_batch(BATCH_SIZE as usize) {
                batches.spawn(invocation(messages));
            }
            tokio::select! {
                biased;
                () = stopping.cancelled() => break,
                Some(ended) = batches.join_next() => backlog.finish(&ended.unwrap_or_default()),
                Some(messages) = polls.next(), if backlog.has_room() => {
                    let (now, later) = backlog.admit(messages);
                    if !now.is_empty() {
                        batches.spawn(invocation(now));
                    }
                    self.keep_hidden(&later).await;
                }
            }
        }
        batches.join_all().await;
    }

    /// Keeps the queue from handing `messages` over again while they wait in the backlog.
    async fn keep_hidden(&self, messages: &[Message]) {
        if messages.is_empty() {
            return;
        }
        let seconds = (LONGEST_WAIT + self.function.visibility()).as_secs() as i32;
        let entries = messages
            .iter()
            .enumerate()
            .filter_map(|(position, message)| {
                ChangeMessageVisibilityBatchRequestEntry::builder()
                    .id(position.to_string())
                    .receipt_handle(message.receipt_handle()?)
                    .visibility_timeout(seconds)
                    .build()
                    .ok()
            });
        let request = self
            .sqs
            .change_message_visibility_batch()
            .queue_url(&self.url)
            .set_entries(Some(entries.collect()));
        if let Err(error) = request.send().await {
            let error = AwsError::from_sdk("keep waiting messages hidden", &error);
            tracing::warn!("{}: {error}", self.function.name);
        }
    }

    /// Waits for messages. An outage is logged once, however long it lasts.
    async fn next_batch(&self) -> Vec<Message> {
        let mut failing = false;
        loop {
            let request = (self.sqs.receive_message().queue_url(&self.url))
                .max_number_of_messages(BATCH_SIZE)
                .wait_time_seconds(LONG_POLL_SECONDS)
                .message_system_attribute_names(MessageSystemAttributeName::All);
            match request
                .send()
                .await
                .map(|answer| answer.messages.unwrap_or_default())
            {
                Ok(messages) if messages.is_empty() => failing = false,
                Ok(messages) => return messages,
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::error!(
                            "{}: {}",
                            self.function.name,
                            AwsError::from_sdk("poll", &error)
                        );
                    }
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    /// Deletes the messages that the function handled. The others come again.
    async fn deliver<Event>(
        self,
        messages: &[Message],
        handler: impl Handler<Event, Answer = SqsBatchResponse>,
    ) {
        let event = json!({"Records": messages.iter().map(record).collect::<Vec<_>>()});
        let Some(answer) = self.function.invoke(&handler, event, self.clock).await else {
            return;
        };
        let failed = |id| {
            answer
                .batch_item_failures
                .iter()
                .any(|failure| failure.item_identifier == id)
        };
        let handled: Vec<_> = (messages.iter().enumerate())
            .filter(|(_, message)| !message.message_id().is_some_and(failed))
            .filter_map(|(position, message)| {
                let entry = DeleteMessageBatchRequestEntry::builder().id(position.to_string());
                entry.receipt_handle(message.receipt_handle()?).build().ok()
            })
            .collect();
        if handled.is_empty() {
            return;
        }
        let request = self
            .sqs
            .delete_message_batch()
            .queue_url(&self.url)
            .set_entries(Some(handled));
        if let Err(error) = request.send().await {
            tracing::warn!(
                "{}: {}",
                self.function.name,
                AwsError::from_sdk("delete handled messages", &error)
            );
        }
    }
}

fn record(message: &Message) -> Value {
    let attributes = message.attributes().into_iter().flatten();
    let attributes: Map<_, _> = attributes
        .map(|(name, value)| (name.to_string(), json!(value)))
        .collect();
    json!({
        "messageId": message.message_id(),
        "receiptHandle": message.receipt_handle(),
        "body": message.body(),
        "md5OfBody": message.md5_of_body(),
        "attributes": attributes,
        "messageAttributes": {},
        "eventSource": "aws:sqs",
    })
}
