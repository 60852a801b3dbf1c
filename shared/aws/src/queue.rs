//! An SQS queue of one kind of message: sending, and taking apart the batch that Lambda hands over.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{QueueAttributeName, SendMessageBatchRequestEntry};
use backon::ConstantBuilder;
use futures::future::BoxFuture;
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::retry::{Tried, retry};
use crate::table::built;
use crate::{Aws, AwsError};

const MAX_MESSAGES_A_SEND: usize = 10;
const MAX_DELAY_SECONDS: u128 = 900;
const RESENDS: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_millis(10))
    .with_max_times(2);

/// A queue of `M`s, as JSON.
#[derive(Clone, Debug)]
pub struct Queue<M> {
    client: Client,
    url: String,
    group: Option<fn(&M) -> String>,
}

impl Aws {
    pub fn queue<M>(&self, url: &str) -> Queue<M> {
        Queue {
            client: self.sqs(),
            url: url.to_owned(),
            group: None,
        }
    }

    /// The bare client, for a host that makes and polls queues as AWS would.
    pub fn sqs(&self) -> Client {
        Client::new(&self.config)
    }
}

impl<M: Serialize> Queue<M> {
    /// Makes it a fair queue: when one `group` has a backlog, SQS hands over the messages of the others first.
    pub fn grouped_by(self, group: fn(&M) -> String) -> Self {
        Self {
            group: Some(group),
            ..self
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// About how many messages are ready to be received.
    pub async fn depth(&self) -> Result<u64, AwsError> {
        let reading = format!("read queue {}", self.url);
        let name = QueueAttributeName::ApproximateNumberOfMessages;
        let request = self
            .client
            .get_queue_attributes()
            .queue_url(&self.url)
            .attribute_names(name.clone());
        let answer = Box::pin(request.send())
            .await
            .map_err(|error| AwsError::from_sdk(&reading, &error))?;
        let depth = answer
            .attributes()
            .and_then(|attributes| attributes.get(&name)?.parse().ok());
        depth.ok_or_else(|| AwsError::new(reading, "the answer has no number of messages"))
    }

    /// Queues `message`, to arrive after `delay`.
    pub async fn send(&self, message: M, delay: Duration) -> Result<(), AwsError> {
        self.send_all(vec![(message, delay)]).await
    }

    /// Queues each message, to arrive after its delay: rounded up to a second, and at most 15 minutes.
    pub async fn send_all(&self, messages: Vec<(M, Duration)>) -> Result<(), AwsError> {
        let entry = |(position, (message, delay)): (usize, (M, Duration))| {
            let seconds = delay.as_millis().div_ceil(1000).min(MAX_DELAY_SECONDS) as i32;
            let body = serde_json::to_string(&message)
                .expect("messages have string keys and no failing serialiser");
            built(
                SendMessageBatchRequestEntry::builder()
                    .id(position.to_string())
                    .message_body(body)
                    .set_message_group_id(self.group.map(|group| group(&message)))
                    .delay_seconds(seconds)
                    .build(),
            )
        };
        let entries: Vec<_> = messages.into_iter().enumerate().map(entry).collect();
        try_join_all(
            entries
                .chunks(MAX_MESSAGES_A_SEND)
                .map(|batch| send_batch(&self.client, &self.url, batch.to_vec())),
        )
        .await
        .map(drop)
    }
}

fn send_batch<'a>(
    client: &'a Client,
    url: &'a str,
    entries: Vec<SendMessageBatchRequestEntry>,
) -> BoxFuture<'a, Result<(), AwsError>> {
    let sending = move || format!("send to queue {url}");
    let attempt = move |(mut unsent, _): (Vec<SendMessageBatchRequestEntry>, String)| async move {
        let request = client
            .send_message_batch()
            .queue_url(url)
            .set_entries(Some(unsent.clone()));
        // A 200 can hide failed entries.
        let failed = request
            .send()
            .await
            .map_err(|error| AwsError::from_sdk(sending(), &error))?
            .failed;
        let Some(first) = failed.first() else {
            return Ok(Tried::Done(()));
        };
        let message = first.message().unwrap_or("no message");
        let cause = format!("{}: {message}", first.code);
        unsent.retain(|entry| failed.iter().any(|failure| failure.id == entry.id));
        Ok(Tried::Again((unsent, cause)))
    };
    Box::pin(async move {
        match retry(RESENDS, (entries, String::new()), attempt).await? {
            Tried::Done(()) => Ok(()),
            Tried::Again((_, cause)) => Err(AwsError::new(sending(), cause)),
        }
    })
}

/// The messages of one invocation, and which of them must come again.
#[derive(Debug)]
pub struct Batch<M> {
    /// Each message that could be read, with its id.
    pub messages: Vec<(String, M)>,
    failures: SqsBatchResponse,
}

impl<M: DeserializeOwned> Batch<M> {
    /// Reads each body by itself. One that is no `M` fails alone, and so ends in the dead-letter queue.
    pub fn read(event: SqsEvent) -> Self {
        let mut batch = Self {
            messages: Vec::new(),
            failures: SqsBatchResponse::default(),
        };
        for record in event.records {
            let id = record.message_id.unwrap_or_default();
            match serde_json::from_str(record.body.as_deref().unwrap_or_default()) {
                Ok(message) => batch.messages.push((id, message)),
                Err(error) => {
                    tracing::error!(
                        message_id = id,
                        "queue: message {id} cannot be read: {error}"
                    );
                    batch.failures.add_failure(id);
                }
            }
        }
        batch
    }

    /// The answer for Lambda: the unreadable messages and `unhandled` come again, and the rest are deleted.
    pub fn answer(mut self, unhandled: impl IntoIterator<Item = String>) -> SqsBatchResponse {
        for id in unhandled {
            self.failures.add_failure(id);
        }
        self.failures
    }
}
