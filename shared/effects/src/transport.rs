//! One HTTP exchange. The AWS SDK and the suite's clients both go through it.

use std::error::Error;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Limited};

/// A request with its whole body.
pub type Request = http::Request<Bytes>;
/// An answer with its whole body.
pub type Response = http::Response<Bytes>;
/// A body that is still arriving.
pub type Chunks = BoxStream<'static, Result<Bytes, TransportError>>;
/// An answer of which only the head is sure to have come.
pub type StreamedResponse = http::Response<Chunks>;
pub type Http = Arc<dyn Transport>;

/// No whole answer came. The request may still have taken effect.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct TransportError(pub String);

impl TransportError {
    /// Keeps only the innermost cause: the outer ones repeat the URL, which may hold a secret.
    fn root_of(error: &(dyn Error + 'static)) -> Self {
        error
            .source()
            .map_or_else(|| Self(error.to_string()), Self::root_of)
    }
}

impl From<reqwest::Error> for TransportError {
    fn from(error: reqwest::Error) -> Self {
        Self::root_of(&error.without_url())
    }
}

/// Sends a request once: no retry, no redirect, no time limit. Dropping the future abandons it.
pub trait Transport: Debug + Send + Sync {
    /// The answer to `request`, whatever its status.
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>>;

    /// Like [`Self::send`], for an answer that may be too large to keep. The caller bounds how much it reads.
    fn open(&self, request: Request) -> BoxFuture<'_, Result<StreamedResponse, TransportError>> {
        Box::pin(async move {
            let answer = self.send(request).await?;
            Ok(answer.map(|body| stream::iter([Ok(body)]).boxed()))
        })
    }
}

/// The transport over real sockets.
#[derive(Clone, Debug)]
pub struct Network {
    client: reqwest::Client,
    max_answer_bytes: usize,
}

impl Network {
    /// The most that [`Transport::send`] keeps of one answer.
    pub const MAX_ANSWER_BYTES: usize = 64 << 20;
    /// Pooled connections die while Lambda freezes a function, so none is trusted for long.
    const POOL_IDLE: Duration = Duration::from_secs(20);

    /// A transport to any host.
    pub fn new() -> Result<Self, TransportError> {
        Self::with(reqwest::Client::builder(), Self::MAX_ANSWER_BYTES)
    }

    /// A transport to servers in this process, which needs no certificates and must not meet a proxy.
    pub fn loopback() -> Result<Self, TransportError> {
        Self::with(
            reqwest::Client::builder().no_proxy().tls_certs_only([]),
            Self::MAX_ANSWER_BYTES,
        )
    }

    /// A transport from `builder`, which refuses an answer larger than `max_answer_bytes`.
    pub fn with(
        builder: reqwest::ClientBuilder,
        max_answer_bytes: usize,
    ) -> Result<Self, TransportError> {
        let client = builder
            .user_agent(concat!("superdispatch/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(Self::POOL_IDLE)
            .build()?;
        Ok(Self {
            client,
            max_answer_bytes,
        })
    }

    pub fn shared(self) -> Http {
        Arc::new(self)
    }
}

impl Transport for Network {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move {
            let answer = self.client.execute(request.try_into()?).await?;
            let (head, body) = http::Response::from(answer).into_parts();
            let body = Limited::new(body, self.max_answer_bytes).collect().await;
            Ok(Response::from_parts(
                head,
                body.map_err(|error| TransportError::root_of(&*error))?
                    .to_bytes(),
            ))
        })
    }

    fn open(&self, request: Request) -> BoxFuture<'_, Result<StreamedResponse, TransportError>> {
        Box::pin(async move {
            let answer = self.client.execute(request.try_into()?).await?;
            Ok(http::Response::from(answer).map(|body| body.into_data_stream().err_into().boxed()))
        })
    }
}
