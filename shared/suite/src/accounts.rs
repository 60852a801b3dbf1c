//! Accounts: it turns our credential into tokens, and states the dispatch policy.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use effects::{Effects, Secret};
use http::Method;
use placement::{BoardId, CardId, Limit, PolicyAnswer, PrincipalId, Stage};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::call::{Call, Endpoint, Reply};
use crate::error::clipped;
use crate::{Product, Suite, SuiteError};

const MAX_REASONS: usize = 20;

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

    async fn post(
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

/// Unlike other answers this one is read whole or not at all: a limit that was skipped would allow too much.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicyReply {
    allow: bool,
    reasons: Vec<String>,
    /// Null means that there is no policy, so a missing one must not pass for null.
    #[serde(deserialize_with = "Option::deserialize")]
    policy_version: Option<NonZeroU64>,
    limits: Vec<LimitRow>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LimitRow {
    id: String,
    max_runs: NonZeroU32,
    window_hours: NonZeroU32,
}

impl Suite {
    /// Whether `principal` may take a card at `stage`. The card is only for Accounts' own record.
    pub async fn policy(
        &self,
        principal: &PrincipalId,
        board: &BoardId,
        stage: &Stage,
        card: Option<&CardId>,
    ) -> Result<PolicyAnswer, SuiteError> {
        let capabilities: Vec<_> = stage
            .requires
            .iter()
            .flat_map(|of| of.all.iter().chain(&of.any))
            .collect();
        let mut resource =
            json!({"board": board, "stage": stage.key, "labels": [], "capabilities": capabilities});
        if let Some(card) = card {
            resource["card"] = json!(card);
        }
        let question = json!({"subject": principal, "action": "take", "resource": resource});
        let verdict: PolicyReply = self
            .accounts
            .post("ask the policy", "/api/policy/decide", question)
            .await?
            .json()?;
        let limit = |LimitRow {
                         id,
                         max_runs,
                         window_hours,
                     }| Limit {
            id,
            max_runs: max_runs.get(),
            window_hours: window_hours.get(),
        };
        Ok(PolicyAnswer {
            allow: verdict.allow,
            reasons: verdict
                .reasons
                .iter()
                .take(MAX_REASONS)
                .map(|reason| clipped(reason))
                .collect(),
            policy_version: verdict.policy_version.map(NonZeroU64::get),
            limits: verdict.limits.into_iter().map(limit).collect(),
        })
    }
}
