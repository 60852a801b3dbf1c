//! One exchange with one service.

use std::time::Duration;

use bytes::Bytes;
use effects::{Chunks, Clock, Effects, Http, Response, TransportError};
use futures::TryStreamExt;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Method};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::error::{MALFORMED, PAST_LIMIT, TOO_LARGE};
use crate::{Product, SuiteError};

const USUAL_LIMIT: Duration = Duration::from_secs(10);
/// A streamed answer earns one more second for each so many bytes that have arrived.
const BYTES_FOR_A_SECOND: u64 = 16 << 20;
/// A refusal's code is at the start of a short body.
const MAX_REFUSAL_BYTES: usize = 64 << 10;
const JSON: &str = "application/json";

/// A request, less its host and its bearer.
#[derive(Debug)]
pub(crate) struct Call {
    /// Completes "cannot …".
    purpose: &'static str,
    method: Method,
    path: String,
    body: Option<Bytes>,
    limit: Duration,
}

impl Call {
    pub(crate) fn new(purpose: &'static str, method: Method, path: String) -> Self {
        Self {
            purpose,
            method,
            path,
            body: None,
            limit: USUAL_LIMIT,
        }
    }

    pub(crate) fn get(purpose: &'static str, path: String) -> Self {
        Self::new(purpose, Method::GET, path)
    }

    pub(crate) fn json(self, body: &impl Serialize) -> Self {
        let body =
            serde_json::to_vec(body).expect("bodies have string keys and no failing serialiser");
        Self {
            body: Some(body.into()),
            ..self
        }
    }

    pub(crate) fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }
}

/// Where a service is.
#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) product: Product,
    base: String,
    http: Http,
    clock: Clock,
}

impl Endpoint {
    pub(crate) fn new(product: Product, url: &str, effects: &Effects) -> Self {
        Self {
            product,
            base: url.trim_end_matches('/').to_owned(),
            http: effects.http.clone(),
            clock: effects.clock,
        }
    }

    /// Sends `call` once. Any answer but a 2xx is an error.
    pub(crate) async fn send(
        &self,
        call: Call,
        bearer: &SecretString,
    ) -> Result<Reply, SuiteError> {
        let exchange = self.begin(&call);
        let request = self
            .request(call, bearer)
            .map_err(|error| exchange.unsent(error))?;
        let answer = exchange.in_time(self.http.send(request)).await?;
        if !answer.status().is_success() {
            return Err(exchange.refused(&answer));
        }
        Ok(Reply { exchange, answer })
    }

    /// Like [`Self::send`], for an answer of up to `max_bytes` that is read as it arrives.
    pub(crate) async fn open(
        &self,
        call: Call,
        bearer: &SecretString,
        max_bytes: u64,
    ) -> Result<StreamedReply, SuiteError> {
        let exchange = self.begin(&call);
        let request = self
            .request(call, bearer)
            .map_err(|error| exchange.unsent(error))?;
        let (head, mut body) = exchange
            .in_time(self.http.open(request))
            .await?
            .into_parts();
        if !head.status.is_success() {
            let mut text = Vec::new();
            while text.len() < MAX_REFUSAL_BYTES
                && let Some(chunk) = exchange.in_time(body.try_next()).await?
            {
                text.extend_from_slice(&chunk);
            }
            return Err(exchange.refused(&Response::from_parts(head, text.into())));
        }
        let reply = StreamedReply {
            exchange,
            status: head.status.as_u16(),
            body,
            received: 0,
            max_bytes,
        };
        let stated = head
            .headers
            .get(CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        reply.check_size(stated.unwrap_or(0))?;
        Ok(reply)
    }

    fn begin(&self, call: &Call) -> Exchange {
        Exchange {
            product: self.product,
            purpose: call.purpose,
            clock: self.clock,
            started: Instant::now(),
            limit: call.limit,
        }
    }

    fn request(&self, call: Call, bearer: &SecretString) -> http::Result<effects::Request> {
        let mut authorization =
            HeaderValue::try_from(format!("Bearer {}", bearer.expose_secret()))?;
        authorization.set_sensitive(true);
        let request = http::Request::builder()
            .method(call.method)
            .uri(format!("{}{}", self.base, call.path))
            .header(AUTHORIZATION, authorization)
            .header(ACCEPT, JSON);
        match call.body {
            Some(body) => request.header(CONTENT_TYPE, JSON).body(body),
            None => request.body(Bytes::new()),
        }
    }
}

/// A call that is under way.
#[derive(Clone, Copy)]
struct Exchange {
    product: Product,
    purpose: &'static str,
    clock: Clock,
    started: Instant,
    limit: Duration,
}

impl Exchange {
    async fn in_time<T>(
        self,
        step: impl Future<Output = Result<T, TransportError>>,
    ) -> Result<T, SuiteError> {
        let cause = match tokio::time::timeout_at(self.started + self.limit, step).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {:?}", self.limit),
        };
        Err(SuiteError::unreachable(self.product, self.purpose, cause))
    }

    fn unsent(self, error: http::Error) -> SuiteError {
        SuiteError::unsent(self.product, self.purpose, error)
    }

    fn refused(self, answer: &Response) -> SuiteError {
        SuiteError::answered(self.product, self.purpose, answer, self.clock.now())
    }

    fn malformed(self, status: u16, fault: String) -> SuiteError {
        self.unusable(status, MALFORMED, fault)
    }

    fn unusable(self, status: u16, code: &str, fault: String) -> SuiteError {
        SuiteError::unusable(self.product, self.purpose, status, code, fault)
    }
}

/// A 2xx answer whose body is still arriving.
pub(crate) struct StreamedReply {
    exchange: Exchange,
    status: u16,
    body: Chunks,
    received: u64,
    max_bytes: u64,
}

impl StreamedReply {
    pub(crate) async fn next_chunk(&mut self) -> Result<Option<Bytes>, SuiteError> {
        let mut exchange = self.exchange;
        exchange.limit += Duration::from_secs(self.received / BYTES_FOR_A_SECOND);
        let chunk = exchange.in_time(self.body.try_next()).await?;
        self.received += chunk.as_ref().map_or(0, Bytes::len) as u64;
        self.check_size(self.received)?;
        Ok(chunk)
    }

    pub(crate) fn received(&self) -> u64 {
        self.received
    }

    pub(crate) fn malformed(&self, fault: String) -> SuiteError {
        self.exchange.malformed(self.status, fault)
    }

    fn check_size(&self, bytes: u64) -> Result<(), SuiteError> {
        if bytes <= self.max_bytes {
            return Ok(());
        }
        let fault = format!("over the limit of {} MiB", self.max_bytes >> 20);
        Err(self.exchange.unusable(self.status, TOO_LARGE, fault))
    }
}

/// A 2xx answer.
pub(crate) struct Reply {
    exchange: Exchange,
    answer: Response,
}

impl Reply {
    pub(crate) fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, SuiteError> {
        serde_json::from_slice(self.answer.body())
            .map_err(|error| self.malformed(error.to_string()))
    }

    pub(crate) fn past_limit(&self, limit: String) -> SuiteError {
        let status = self.answer.status().as_u16();
        self.exchange.unusable(status, PAST_LIMIT, limit)
    }

    pub(crate) fn malformed(&self, fault: String) -> SuiteError {
        self.exchange
            .malformed(self.answer.status().as_u16(), fault)
    }
}
