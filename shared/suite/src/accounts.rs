//! Accounts, which turns our credential into tokens.

use std::time::Duration;

use effects::{Effects, Secret};
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::call::{Call, Endpoint, Reply};
use crate::{Product, SuiteError};

#[derive(Debug)]
pub(crate) struct Accounts {
    endpoint: Endpoint,
    credential: Secret,
}

impl Accounts {
    pub(crate) fn new(url: &str, credential: Secret, effects: &Effects) -> Self {
        Self {
            endpoint: Endpoint::new(Product::Accounts, url, effects),
            credential,
        }
    }

    pub(crate) async fn post(
        &self,
        purpose: &'static str,
        path: &str,
        body: Value,
    ) -> Result<Reply, SuiteError> {
        let credential = self.credential.current().await;
        let credential =
            credential.map_err(|error| SuiteError::unsent(Product::Accounts, purpose, error))?;
        self.endpoint
            .send(
                Call::new(purpose, Method::POST, path.to_owned()).json(&body),
                &credential,
            )
            .await
    }

    /// A new token for `product`, and how long it lasts.
    pub(crate) async fn mint(
        &self,
        product: Product,
        audience: &str,
    ) -> Result<(String, Duration), SuiteError> {
        #[derive(Deserialize)]
        struct Minted {
            access_token: String,
            expires_in: f64,
        }
        let purpose = match product {
            Product::SuperPipeline => "get a token for SuperPipeline",
            Product::AgentPod => "get a token for AgentPod",
            Product::SuperWitness => "get a token for SuperWitness",
            Product::Accounts => "get a token",
        };
        let reply = self
            .post(purpose, "/api/token/service", json!({"audience": audience}))
            .await?;
        // The parser's own message could quote the token.
        let minted = reply.json::<Minted>().ok().and_then(
            |Minted {
                 access_token,
                 expires_in,
             }| {
                let life = Duration::try_from_secs_f64(expires_in).ok()?;
                (!access_token.is_empty() && !life.is_zero()).then_some((access_token, life))
            },
        );
        minted
            .ok_or_else(|| reply.malformed("no access_token with a positive expires_in".to_owned()))
    }
}
