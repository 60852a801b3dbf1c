//! The SDK's configuration: our transport, and time limits that suit a 10 s placement window.

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use effects::{Effects, Http};
use futures::future::BoxFuture;

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
const OPERATION_TIMEOUT: Duration = Duration::from_secs(8);
const FIRST_BACKOFF: Duration = Duration::from_millis(25);
const ATTEMPTS: u32 = 4;

/// Access to one AWS account, or to servers that stand in for it.
#[derive(Clone, Debug)]
pub struct Aws {
    pub(crate) config: SdkConfig,
    pub(crate) effects: Effects,
}

impl Aws {
    /// The account, region and endpoints that the SDK's usual settings name.
    pub async fn from_environment(effects: &Effects) -> Self {
        Self::load(aws_config::defaults(BehaviorVersion::latest()), effects).await
    }

    /// A stand-in at `endpoint`. It gets dummy keys, so nothing looks for real ones.
    pub async fn stand_in(endpoint: &str, effects: &Effects) -> Self {
        let loader = aws_config::defaults(BehaviorVersion::latest())
            .empty_test_environment()
            .region(Region::from_static("us-east-1"))
            .credentials_provider(Credentials::new("local", "local", None, None, "static"))
            .endpoint_url(endpoint);
        Self::load(loader, effects).await
    }

    fn load(loader: ConfigLoader, effects: &Effects) -> BoxFuture<'_, Self> {
        Box::pin(async move {
            let connector = SharedHttpConnector::new(OverTransport(effects.http.clone()));
            let timeouts = TimeoutConfig::builder()
                .operation_attempt_timeout(ATTEMPT_TIMEOUT)
                .operation_timeout(OPERATION_TIMEOUT);
            let loader = loader
                .http_client(http_client_fn(move |_, _| connector.clone()))
                .retry_config(
                    RetryConfig::standard()
                        .with_max_attempts(ATTEMPTS)
                        .with_initial_backoff(FIRST_BACKOFF),
                )
                .timeout_config(timeouts.build())
                .stalled_stream_protection(
                    aws_config::stalled_stream_protection::StalledStreamProtectionConfig::disabled(
                    ),
                );
            Self {
                config: loader.load().await,
                effects: effects.clone(),
            }
        })
    }
}

/// Lets the SDK share the suite's connection pool and trust store, and meet injected faults in tests.
#[derive(Debug)]
struct OverTransport(Http);

impl HttpConnector for OverTransport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let http = self.0.clone();
        HttpConnectorFuture::new(async move {
            let request = request
                .try_into_http1x()
                .map_err(|error| ConnectorError::user(error.into()))?;
            // No service that we call takes a streamed body.
            let request =
                request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()));
            let answer = http
                .send(request)
                .await
                .map_err(|error| ConnectorError::io(error.into()))?;
            HttpResponse::try_from(answer.map(SdkBody::from))
                .map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}
