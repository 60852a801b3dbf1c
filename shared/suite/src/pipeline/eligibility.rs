//! An eligibility answer, as it comes over the wire.
//!
//! Each lists the whole workspace, so a sweep reads boards times agents rows. Nearly all are letter for letter those
//! of the answer before, and such a row is not parsed again.

use std::sync::{Arc, Mutex};

use itertools::Itertools;
use placement::{AgentEligibility, AgentId, Eligibility, Objections, PrincipalId, StageKey};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::lenient::warn_of_skipped;
use crate::tokens::locked;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct EligibilityBody<'a> {
    stage_key: StageKey,
    reasons: Option<Vec<String>>,
    #[serde(borrow)]
    agents: Vec<&'a RawValue>,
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

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "AgentRow")]
struct Row {
    agent: AgentEligibility,
    reserved: bool,
    /// It is a no, and the row gives no reason.
    unexplained: bool,
}

impl From<AgentRow> for Row {
    fn from(row: AgentRow) -> Self {
        let reasons = row.reasons.unwrap_or_default();
        let objections = Objections {
            capability: reasons.contains(&Reason::CapabilityMismatch),
            grant: reasons.contains(&Reason::GrantDenied),
            concurrency: reasons.contains(&Reason::ConcurrencyReached),
            other: reasons.contains(&Reason::Unknown),
        };
        Self {
            agent: AgentEligibility {
                agent_id: row.agent_id,
                principal_id: row.principal_id,
                objections,
            },
            reserved: reasons.contains(&Reason::CardReserved),
            unexplained: row.eligible != Some(true) && reasons.is_empty(),
        }
    }
}

/// The rows of an earlier answer, with their text. No two are of one agent.
type KnownRows = Arc<[(Box<str>, Row)]>;

/// Reads eligibility answers.
#[derive(Debug, Default)]
pub(crate) struct EligibilityReader(Mutex<KnownRows>);

impl EligibilityReader {
    pub(super) fn read(&self, body: EligibilityBody) -> Eligibility {
        let reasons = body.reasons.unwrap_or_default();
        let rows = self.rows(&body.agents);
        let reserved = rows.iter().any(|(_, row)| row.reserved);
        let agent = |(_, mut row): (_, Row)| {
            row.agent.objections.other |= row.unexplained && reasons.is_empty();
            row.agent
        };
        Eligibility {
            stage: body.stage_key,
            agents: rows.into_iter().map(agent).collect(),
            reasons,
            reserved,
        }
    }

    /// The first good row of each agent, with its text.
    fn rows<'a>(&self, texts: &[&'a RawValue]) -> Vec<(&'a str, Row)> {
        let known = locked(&self.0).clone();
        let mut rows = Vec::with_capacity(texts.len());
        let mut parsed = 0;
        let mut first_fault = None;
        for (position, text) in texts.iter().map(|text| text.get()).enumerate() {
            match known.get(position) {
                Some((known_text, row)) if **known_text == *text => rows.push((text, row.clone())),
                _ => {
                    parsed += 1;
                    match serde_json::from_str(text) {
                        Ok(row) => rows.push((text, row)),
                        Err(fault) => first_fault = first_fault.or(Some(fault)),
                    }
                }
            }
        }
        warn_of_skipped::<AgentRow>(texts.len() - rows.len(), first_fault);

        let known_agents = known.iter().map(|(_, row)| &row.agent.agent_id);
        let has_same_agents = known_agents.eq(rows.iter().map(|(_, row)| &row.agent.agent_id));
        if !has_same_agents {
            rows = rows
                .into_iter()
                .unique_by(|(_, row)| row.agent.agent_id.clone())
                .collect();
        }
        // Remembering costs a copy of every row, which a few changed ones do not repay.
        if !has_same_agents || parsed > rows.len() / 4 {
            let remembered = rows
                .iter()
                .map(|(text, row)| (Box::from(*text), row.clone()))
                .collect();
            *locked(&self.0) = remembered;
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_answer_reads_the_same_whatever_came_before(
            answers in vec(vec(r#"7|\{"agentId":"[abc]","eligible":(true|false),"reasons":\[("card_reserved")?\]\}"#, 0..4), 1..12),
        ) {
            let reader = EligibilityReader::default();
            for rows in answers {
                let text = format!(r#"{{"stageKey":"build","agents":[{}]}}"#, rows.join(","));
                let body = || serde_json::from_str(&text).unwrap();
                prop_assert_eq!(reader.read(body()), EligibilityReader::default().read(body()));
            }
        }
    }
}
