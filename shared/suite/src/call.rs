//! One exchange with one service.

use std::time::Duration;

use bytes::Bytes;
use effects::{Http, Response};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::{Product, SuiteError};

const USUAL_LIMIT: Duration = Duration::from_secs(10);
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
}

impl Endpoint {
    pub(crate) fn new(product: Product, url: &str, http: &Http) -> Self {
        Self {
            product,
            base: url.trim_end_matches('/').to_owned(),
            http: http.clone(),
        }
    }

    /// Sends `call` once. Any answer but a 2xx is an error.
    pub(crate) async fn send(
        &self,
        call: Call,
        bearer: &SecretString,
    ) -> Result<Reply, SuiteError> {
        let (product, purpose, limit) = (self.product, call.purpose, call.limit);
        let request = self
            .request(call, bearer)
            .map_err(|error| SuiteError::unsent(product, purpose, error))?;
        let answer = tokio::time::timeout(limit, self.http.send(request))
            .await
            .map_err(|_| {
                SuiteError::unreachable(product, purpose, format!("no answer in {limit:?}"))
            })?
            .map_err(|error| SuiteError::unreachable(product, purpose, error))?;
        if !answer.status().is_success() {
            return Err(SuiteError::answered(product, purpose, &answer));
        }
        Ok(Reply {
            product,
            purpose,
            answer,
        })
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

/// A 2xx answer.
pub(crate) struct Reply {
    product: Product,
    purpose: &'static str,
    answer: Response,
}

impl Reply {
    pub(crate) fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, SuiteError> {
        serde_json::from_slice(self.answer.body())
            .map_err(|error| self.malformed(error.to_string()))
    }

    pub(crate) fn past_limit(&self, limit: String) -> SuiteError {
        let mut error = self.malformed(limit);
        error.code = "past_limit".to_owned();
        error
    }

    pub(crate) fn malformed(&self, fault: String) -> SuiteError {
        SuiteError::malformed(
            self.product,
            self.purpose,
            self.answer.status().as_u16(),
            fault,
        )
    }
}
