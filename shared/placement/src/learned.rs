//! Where a learned model meets placing: it may reorder the eligible agents, and the decision says if it did.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AgentId, Candidates, CardRef, StageKey, Tier, Time};

/// What one model made of one decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModelChoice {
    /// The model.
    pub version: u32,
    /// The agent that it ranked first.
    pub choice: AgentId,
    /// Its estimate that this agent claims the card and the run succeeds.
    pub score: f64,
    /// The probability with which it was to place this card: 0 in shadow. The formula had what no model had.
    pub share: f64,
}

/// The models' part in one decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Learned {
    /// The agent that the formula ranked first.
    pub formula: AgentId,
    /// Each model that was asked.
    pub models: Vec<ModelChoice>,
    /// The model whose order was used, if not the formula's. Matching may still have given its first elsewhere.
    pub placed_by: Option<u32>,
}

impl Learned {
    /// The probability with which this model, or the formula for `None`, was to place the card.
    pub fn share_of(&self, version: Option<u32>) -> f64 {
        match version {
            Some(version) => self
                .models
                .iter()
                .find(|model| model.version == version)
                .map_or(0.0, |model| model.share),
            None => 1.0 - self.models.iter().map(|model| model.share).sum::<f64>(),
        }
    }

    /// What the decision's policy name gains when a model placed.
    pub fn policy_suffix(&self) -> Option<String> {
        self.placed_by.map(|version| format!("+learned:v{version}"))
    }
}

/// A ranker's answer for one card.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// Every eligible agent, best first. `None` leaves the formula's order.
    pub order: Option<Vec<AgentId>>,
    /// What to record on the decision.
    pub learned: Learned,
}

/// Something that may rank a card's eligible agents otherwise than the formula does.
pub trait Ranker {
    /// Asked once for each due card, whose eligible `candidates` have their scores.
    fn rank(
        &self,
        card: &CardRef,
        stage: &StageKey,
        tier: Tier,
        candidates: &Candidates,
        now: Time,
    ) -> Option<Ranking>;
}

/// No ranker has no opinion.
impl<R: Ranker> Ranker for Option<R> {
    fn rank(
        &self,
        card: &CardRef,
        stage: &StageKey,
        tier: Tier,
        candidates: &Candidates,
        now: Time,
    ) -> Option<Ranking> {
        self.as_ref()?.rank(card, stage, tier, candidates, now)
    }
}
