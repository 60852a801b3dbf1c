//! The dispatch policy, which Accounts states.

use crate::error::clipped;
use crate::{Suite, SuiteError};
use placement::{BoardId, CardId, Limit, PolicyAnswer, PrincipalId, Stage};
use serde::Deserialize;
use serde_json::json;
use std::num::{NonZeroU32, NonZeroU64};

const MAX_REASONS: usize = 20;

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
