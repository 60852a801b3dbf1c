//! Who claimed a card since we last saw it.

use std::time::Duration;

use crate::{AgentId, CardSnapshot, Detail, Outcome, Rejection, RunId, Status, Time};

/// The first claim after the visit that our state is about.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub by: Option<AgentId>,
    pub run: Option<RunId>,
    /// Whether it was at that visit's stage. If not, somebody had moved the card.
    pub at_our_stage: bool,
    /// How long the card had been ready.
    pub ready_for: Option<Duration>,
    /// Our rejections of the claimant, which pull knows nothing of.
    pub defeated: Vec<Rejection>,
}

impl CardSnapshot {
    pub(crate) fn claim(&self) -> Option<Claim> {
        let card = self.card()?;
        let visit = self.state.visit.as_ref()?;
        if card.attempt_count <= visit.attempts {
            return None;
        }
        let (by, run, at_our_stage, at) = match self
            .runs
            .as_ref()
            .and_then(|runs| runs.get(visit.attempts as usize))
        {
            Some(run) => (
                Some(run.agent_id.clone()),
                Some(run.run_id.clone()),
                run.stage_key == visit.stage,
                run.started_at,
            ),
            // The card itself tells only of its newest run.
            None if card.attempt_count == visit.attempts + 1 => {
                let at = card.current_run.as_ref().and(card.state_since);
                (card.last_agent.clone(), card.current_run.clone(), true, at)
            }
            None => (None, None, true, None),
        };
        let defeated = match &by {
            Some(agent) if at_our_stage => self.state.barred.get(agent),
            _ => None,
        };
        Some(Claim {
            defeated: defeated.cloned().unwrap_or_default(),
            ready_for: at
                .zip(self.state.ready_since)
                .map(|(claimed, ready)| claimed.since(ready)),
            by,
            run,
            at_our_stage,
        })
    }
}

impl Claim {
    /// The outcome of a decision that chose `chosen`.
    pub fn outcome(&self, chosen: Option<&AgentId>, now: Time) -> Outcome {
        if !self.at_our_stage {
            return Outcome::unclaimed(Status::Superseded, Detail::CardMoved, now);
        }
        let by_chosen = chosen.is_some() && self.by.as_ref() == chosen;
        let defeated = if by_chosen {
            Vec::new()
        } else {
            self.defeated.clone()
        };
        Outcome {
            status: if by_chosen {
                Status::Claimed
            } else {
                Status::ClaimedByOther
            },
            by: self.by.clone(),
            at: Some(now),
            detail: (!defeated.is_empty()).then_some(Detail::RuleDefeated),
            exact_detail: None,
            run_id: self.run.clone(),
            defeated,
        }
    }
}
