//! An eligibility answer, as it comes over the wire. It lists the whole workspace, so rows stay small.

use itertools::Itertools;
use placement::{AgentEligibility, AgentId, Eligibility, Objections, PrincipalId, StageKey};
use serde::Deserialize;

use crate::lenient::Rows;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct EligibilityBody {
    stage_key: StageKey,
    reasons: Option<Vec<String>>,
    agents: Rows<AgentRow>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AgentRow {
    agent_id: AgentId,
    principal_id: Option<PrincipalId>,
    eligible: Option<bool>,
    reasons: Option<Vec<Reason>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reason {
    CapabilityMismatch,
    GrantDenied,
    ConcurrencyReached,
    CardReserved,
    #[serde(other)]
    Unknown,
}

impl AgentRow {
    fn has(&self, reason: Reason) -> bool {
        self.reasons
            .as_ref()
            .is_some_and(|reasons| reasons.contains(&reason))
    }

    fn objections(&self, card_has_reasons: bool) -> Objections {
        let explained = card_has_reasons
            || self
                .reasons
                .as_ref()
                .is_some_and(|reasons| !reasons.is_empty());
        Objections {
            capability: self.has(Reason::CapabilityMismatch),
            grant: self.has(Reason::GrantDenied),
            concurrency: self.has(Reason::ConcurrencyReached),
            other: self.has(Reason::Unknown) || (self.eligible != Some(true) && !explained),
        }
    }
}

impl From<EligibilityBody> for Eligibility {
    fn from(body: EligibilityBody) -> Self {
        let (reasons, rows) = (body.reasons.unwrap_or_default(), body.agents.good);
        let reserved = rows.iter().any(|row| row.has(Reason::CardReserved));
        let agent = |row: AgentRow| AgentEligibility {
            objections: row.objections(!reasons.is_empty()),
            agent_id: row.agent_id,
            principal_id: row.principal_id,
        };
        let agents = rows
            .into_iter()
            .unique_by(|row| row.agent_id.clone())
            .map(agent)
            .collect();
        Self {
            stage: body.stage_key,
            reasons,
            reserved,
            agents,
        }
    }
}
