//! Signed requests to pipelines, bounded in address, time and size.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use effects::{Clock, Time, TransportError};
use hmac::{Hmac, KeyInit, Mac};
use http::Method;
use http::header::CONTENT_TYPE;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use sha2::Sha256;

use crate::life::Answer;
use crate::pipeline::PipelineRecord;
use crate::token::Credential;
use crate::{PushSettings, Reach, TaskId};

pub(crate) const MAX_ANSWER_BYTES: usize = 64 << 10;
const SIGNATURE: &str = "x-superdispatch-signature";
const MAX_CONNECT: Duration = Duration::from_secs(5);

/// Hands the client only addresses that may be called, so what was judged is what is connected to.
struct Gatekeeper(Reach);

impl Resolve for Gatekeeper {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = self.0;
        Box::pin(async move {
            let resolved = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let admitted: Vec<_> = resolved
                .filter(|socket| reach.admits_resolved(name.as_str(), socket.ip()))
                .collect();
            if admitted.is_empty() {
                return Err("its name resolves to no public address".into());
            }
            Ok(Box::new(admitted.into_iter()) as Addrs)
        })
    }
}

/// Calls pipelines. It is no `Transport`, because refunds hang on how far a request got.
#[derive(Clone, Debug)]
pub(crate) struct Courier {
    client: reqwest::Client,
    clock: Clock,
    pub settings: PushSettings,
}

impl Courier {
    pub(crate) fn new(settings: PushSettings, clock: Clock) -> Result<Self, TransportError> {
        let client = reqwest::Client::builder()
            .user_agent(format!("superdispatch/{}", ::settings::VERSION))
            .dns_resolver(Arc::new(Gatekeeper(settings.reach)))
            // A proxy would resolve names itself.
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            // A pooled connection that died while Lambda was frozen would look like a pipeline that hung up.
            .pool_max_idle_per_host(0)
            .connect_timeout(MAX_CONNECT.min(settings.answer_within / 2))
            .timeout(settings.answer_within)
            .build()?;
        Ok(Self {
            client,
            clock,
            settings,
        })
    }

    /// POSTs a task. Every attempt carries the same key.
    pub(crate) async fn push(
        &self,
        pipeline: &PipelineRecord,
        task: TaskId,
        body: String,
    ) -> Answer {
        let request = self
            .signed(Method::POST, pipeline, body)
            .header(CONTENT_TYPE, "application/json");
        self.exchange(
            pipeline,
            request.header("idempotency-key", task.to_string()),
        )
        .await
    }

    /// GETs the endpoint, to see whether anything is there.
    pub(crate) async fn probe(&self, pipeline: &PipelineRecord) -> Answer {
        self.exchange(pipeline, self.signed(Method::GET, pipeline, String::new()))
            .await
    }

    fn signed(
        &self,
        method: Method,
        pipeline: &PipelineRecord,
        body: String,
    ) -> reqwest::RequestBuilder {
        let signature = signature(&pipeline.signing_secret, self.clock.now(), &body);
        self.client
            .request(method, pipeline.shown.endpoint.0.clone())
            .header(SIGNATURE, signature)
            .body(body)
    }

    async fn exchange(
        &self,
        pipeline: &PipelineRecord,
        request: reqwest::RequestBuilder,
    ) -> Answer {
        // An address in the URL never meets the resolver, and may have been stored under laxer settings.
        if let Err(fault) = self.settings.reach.check(&pipeline.shown.endpoint) {
            return Answer::Unreachable(format!("its endpoint {fault}"));
        }
        let seconds = self.settings.answer_within.as_secs();
        let late = format!("it gave no whole answer within {seconds} s");
        let head = match request.send().await {
            Ok(head) => head,
            Err(error) if error.is_timeout() && !error.is_connect() => return Answer::Silent(late),
            Err(error) => return Answer::Unreachable(root_cause(&error.without_url())),
        };
        self.read_answer(head).await.unwrap_or_else(|error| {
            if error.is_timeout() {
                Answer::Broken(late)
            } else {
                Answer::Broken(format!(
                    "its answer is broken: {}",
                    root_cause(&error.without_url())
                ))
            }
        })
    }

    async fn read_answer(&self, mut answer: reqwest::Response) -> reqwest::Result<Answer> {
        // Only a result must be whole. A proxy's error page is still a 503 if it is long, or cut short.
        let is_result = answer.status() == http::StatusCode::OK;
        let mut body = Vec::new();
        loop {
            let chunk = match answer.chunk().await {
                Ok(Some(chunk)) => chunk,
                Err(error) if is_result => return Err(error),
                Ok(None) | Err(_) => break,
            };
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                if is_result {
                    return Ok(Answer::Broken(format!(
                        "its answer is larger than {MAX_ANSWER_BYTES} bytes"
                    )));
                }
                break;
            }
        }
        let retry_after = effects::retry_after(answer.headers(), self.clock.now());
        Ok(Answer::Http {
            status: answer.status().as_u16(),
            retry_after,
            body: Bytes::from(body),
        })
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The time is signed too, so that a pipeline can refuse a replay.
fn signature(secret: &Credential, now: Time, body: &str) -> String {
    let seconds = now.as_seconds();
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.expose().as_bytes())
        .expect("HMAC takes a key of any length");
    mac.update(format!("{seconds}.{body}").as_bytes());
    format!(
        "t={seconds},v1={}",
        hex::encode(mac.finalize().into_bytes())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_resolves_to_loopback_gives_the_client_no_address() {
        let resolve = |reach| Gatekeeper(reach).resolve("localhost".parse().unwrap());
        let refusal = resolve(Reach::Public).await.err().unwrap();
        assert_eq!(
            refusal.to_string(),
            "its name resolves to no public address"
        );
        assert!(
            resolve(Reach::PublicOrLoopback)
                .await
                .unwrap()
                .next()
                .unwrap()
                .ip()
                .is_loopback()
        );
    }
}
