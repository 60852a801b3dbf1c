//! DynamoDB and SQS inside this process, behind the AWS SDK.
//!
//! [`Embedded`] is a [`Transport`]: the SDK signs and sends its usual requests, and they are answered without
//! a socket. So no other process can reach the table, and a paused runtime can run both in virtual time.

mod data_dir;
mod dynamo;
mod group_commit;
mod idempotency;
mod message_groups;
mod sqs;
mod target;

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use aws::Aws;
use axum::extract::DefaultBodyLimit;
use bytes::Bytes;
use effects::{Effects, Http, Request, Response, Transport, TransportError};
use futures::future::BoxFuture;
use http::StatusCode;
use tokio::net::TcpListener;

pub use crate::data_dir::OpenError;
use crate::dynamo::Dynamo;
use crate::sqs::Sqs;
pub use crate::sqs::{dead_letter_queue, make_queue};
pub use crate::target::target;

/// The SDK wants an endpoint, though nothing connects to it.
const ENDPOINT: &str = "http://embedded.invalid";

/// One DynamoDB and one SQS, shared by its clones. Messages are only ever kept in memory.
#[derive(Clone, Debug)]
pub struct Embedded {
    dynamo: Dynamo,
    sqs: Sqs,
}

impl Embedded {
    /// Tables that end with the process. Their items never expire, since time may be virtual.
    pub fn in_memory() -> Self {
        Self {
            dynamo: Dynamo::in_memory(),
            sqs: Sqs::new(),
        }
    }

    /// Tables kept in `folder`, which is made if need be, and which no other process may be using.
    pub fn on_file(folder: &Path) -> Result<Self, OpenError> {
        Ok(Self {
            dynamo: Dynamo::on_file(data_dir::open(folder)?),
            sqs: Sqs::new(),
        })
    }

    /// SDK clients for both services.
    pub async fn aws(&self, effects: &Effects) -> Aws {
        aws_over(Arc::new(self.clone()), effects).await
    }

    /// Also answers on a free loopback port, for tests of other processes, and gives its URL.
    pub async fn listen(&self) -> io::Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let embedded = self.clone();
        let answer = async move |head, body: Bytes| match embedded
            .send(Request::from_parts(head, body))
            .await
        {
            Ok(answer) => Ok(answer.map(axum::body::Body::from)),
            Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.0)),
        };
        let routes = axum::Router::new()
            .fallback(answer)
            .layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(url)
    }
}

/// SDK clients whose requests go to `http`: an [`Embedded`], or a wrapper that watches or harms one.
pub async fn aws_over(http: Http, effects: &Effects) -> Aws {
    Aws::stand_in(
        ENDPOINT,
        &Effects {
            http,
            ..effects.clone()
        },
    )
    .await
}

impl Transport for Embedded {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        match target(&request) {
            ("AmazonSQS", _) => Box::pin(self.sqs.answer(request)),
            _ => Box::pin(self.dynamo.answer(request)),
        }
    }
}

#[cfg(test)]
mod tests;
