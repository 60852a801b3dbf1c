//! Secrets in Secrets Manager, cached briefly so that a rotation needs no deploy.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::error::ProvideErrorMetadata;
use effects::{Clock, Secret, SecretSource, SecretUnread, Time};
use futures::future::BoxFuture;
use secrecy::SecretString;
use settings::SecretSetting;
use tokio::sync::Mutex;

use crate::{Aws, AwsError};

const KEPT_FOR: Duration = Duration::from_mins(1);
/// Anyone can send a wrong signature, so a mismatch may cause a fetch only this often.
const REFETCH_AFTER: Duration = Duration::from_secs(5);

impl Aws {
    /// The secret that `setting` holds or names.
    pub fn secret(&self, setting: &SecretSetting) -> Secret {
        match setting {
            SecretSetting::Value(value) => Arc::new(value.clone()),
            SecretSetting::Managed(id) => Arc::new(Managed {
                client: Client::new(&self.config),
                id: id.clone(),
                clock: self.effects.clock,
                current: Version::staged("AWSCURRENT"),
                previous: Version::staged("AWSPREVIOUS"),
            }),
        }
    }
}

#[derive(Debug)]
struct Version {
    stage: &'static str,
    fetched: Mutex<Option<(Time, Option<SecretString>)>>,
}

impl Version {
    fn staged(stage: &'static str) -> Self {
        Self {
            stage,
            fetched: Mutex::default(),
        }
    }
}

#[derive(Debug)]
struct Managed {
    client: Client,
    id: String,
    clock: Clock,
    current: Version,
    previous: Version,
}

impl Managed {
    async fn read(
        &self,
        version: &Version,
        max_age: Duration,
    ) -> Result<Option<SecretString>, SecretUnread> {
        let mut fetched = version.fetched.lock().await;
        let now = self.clock.now();
        if let Some((_, value)) = fetched.as_ref().filter(|(at, _)| now.since(*at) < max_age) {
            return Ok(value.clone());
        }
        let value = match self
            .client
            .get_secret_value()
            .secret_id(&self.id)
            .version_stage(version.stage)
            .send()
            .await
        {
            // A value that was saved from a file ends with its line end.
            Ok(answer) => answer
                .secret_string
                .as_deref()
                .map(str::trim)
                .filter(|text| !text.is_empty())
                .map(Into::into),
            Err(error) if error.code() == Some("ResourceNotFoundException") => None,
            Err(error) => {
                return Err(SecretUnread(
                    AwsError::from_sdk(format!("read secret {}", self.id), &error).to_string(),
                ));
            }
        };
        *fetched = Some((now, value.clone()));
        Ok(value)
    }
}

impl SecretSource for Managed {
    fn current(&self) -> BoxFuture<'_, Result<SecretString, SecretUnread>> {
        Box::pin(async move {
            let missing = || {
                SecretUnread(format!(
                    "secret {} does not exist or holds no text: give it a value",
                    self.id
                ))
            };
            self.read(&self.current, KEPT_FOR)
                .await?
                .ok_or_else(missing)
        })
    }

    fn alternatives(&self) -> BoxFuture<'_, Result<Vec<SecretString>, SecretUnread>> {
        Box::pin(async move {
            let (current, previous) = futures::try_join!(
                self.read(&self.current, REFETCH_AFTER),
                self.read(&self.previous, REFETCH_AFTER)
            )?;
            Ok(current.into_iter().chain(previous).collect())
        })
    }
}
