//! SQS's JSON protocol, answered by rustack, and the making of queues on any stand-in.

use std::sync::Arc;
use std::time::Duration;

use aws::{Aws, AwsError};
use aws_sdk_sqs::operation::create_queue::builders::CreateQueueFluentBuilder;
use aws_sdk_sqs::types::QueueAttributeName::{QueueArn, RedrivePolicy, VisibilityTimeout};
use effects::{Request, Response, TransportError};
use http_body_util::BodyExt;
use rustack_sqs_core::config::SqsConfig;
use rustack_sqs_core::handler::RustackSqsHandler;
use rustack_sqs_core::provider::RustackSqs;
use rustack_sqs_http::dispatch::dispatch_operation;
use rustack_sqs_http::response::error_to_response;
use rustack_sqs_http::router::resolve_operation;
use serde_json::json;

use crate::{message_groups, target};

/// How often a message is handed over before it goes to the dead-letter queue.
const MAX_RECEIVES: u32 = 5;

/// Each queue is a task of the runtime that made it, so its delays follow that runtime's clock.
#[derive(Clone, Debug)]
pub struct Sqs(Arc<RustackSqsHandler>);

impl Sqs {
    pub fn new() -> Self {
        Self(Arc::new(RustackSqsHandler::new(Arc::new(RustackSqs::new(
            SqsConfig::default(),
        )))))
    }

    pub async fn answer(&self, request: Request) -> Result<Response, TransportError> {
        let operation = target(&request).1.to_owned();
        let (head, body) = request.into_parts();
        let body = message_groups::hide(&operation, body);
        let answer =
            async { dispatch_operation(&*self.0, resolve_operation(&head.headers)?, body).await };
        let (mut head, body) = answer
            .await
            .unwrap_or_else(|error| error_to_response(&error, ""))
            .into_parts();
        let body = body
            .collect()
            .await
            .map_err(|error| TransportError(error.to_string()))?;
        head.headers.remove(http::header::CONTENT_LENGTH);
        Ok(Response::from_parts(
            head,
            message_groups::restore(&operation, body.to_bytes()),
        ))
    }
}

/// Makes the queue `name` and its dead-letter queue, unless they exist, and gives the first one's URL.
///
/// A message that is received and not deleted comes again after `visibility`.
pub async fn make_queue(aws: &Aws, name: &str, visibility: Duration) -> Result<String, AwsError> {
    let sqs = aws.sqs();
    let dead = sqs
        .get_queue_attributes()
        .queue_url(dead_letter_queue(aws, name).await?);
    let dead = dead.attribute_names(QueueArn).send().await;
    let dead = dead.map_err(|error| AwsError::from_sdk(format!("make queue {name}"), &error))?;
    let redrive = json!({
        "deadLetterTargetArn": dead.attributes().and_then(|attributes| attributes.get(&QueueArn)),
        "maxReceiveCount": MAX_RECEIVES,
    });
    let queue = (sqs.create_queue())
        .attributes(VisibilityTimeout, visibility.as_secs().to_string())
        .attributes(RedrivePolicy, redrive.to_string());
    create(queue, name).await
}

/// The URL of the queue where the messages of queue `name` end when they keep failing.
pub async fn dead_letter_queue(aws: &Aws, name: &str) -> Result<String, AwsError> {
    create(aws.sqs().create_queue(), &format!("{name}-dead")).await
}

async fn create(queue: CreateQueueFluentBuilder, name: &str) -> Result<String, AwsError> {
    let making = || format!("make queue {name}");
    let made = queue
        .queue_name(name)
        .send()
        .await
        .map_err(|error| AwsError::from_sdk(making(), &error))?;
    made.queue_url
        .ok_or_else(|| AwsError::new(making(), "the answer has no URL"))
}
