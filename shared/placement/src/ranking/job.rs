//! What ranking needs to know of a card. Cards with the same job and pool get the same order.

use sha2::{Digest, Sha256};

use crate::records::failures_before_retry;
use crate::{AgentId, Card, Run, Time};

/// Of every 100 ordinary cards, so many go to a newcomer if one is free, and so many more to a stale agent.
const NEWCOMERS_PCT: u16 = 20;
const STALE_PCT: u16 = 2;

/// A bad run that the card has had at its stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Failure {
    pub agent: AgentId,
    pub model: Option<String>,
}

/// Whom a card is offered to first, to learn about them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Lot {
    #[default]
    Nobody,
    Newcomer,
    Stale,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Job {
    /// Newest first. Empty for a first try.
    pub failures: Vec<Failure>,
    pub urgent: bool,
    pub lot: Lot,
}

impl Job {
    /// `runs` are the card's attempts, if they were read. `usual_priority` is known only with records.
    pub fn of(card: &Card, runs: Option<&[Run]>, usual_priority: Option<f64>, now: Time) -> Self {
        let mut job = Self {
            failures: failures(card, runs),
            ..Self::default()
        };
        if let Some(usual) = usual_priority {
            // A due date reads as the start of its day.
            job.urgent = card.priority > usual || card.due_at.is_some_and(|due| due <= now);
            if job.is_ordinary() {
                job.lot = draw_lot(card);
            }
        }
        job
    }

    /// Whether it can be risked on an agent that we know little of: a failure would still leave it a try.
    pub fn is_ordinary(&self) -> bool {
        self.failures.is_empty() && !self.urgent
    }

    pub fn was_failed_by(&self, agent: &AgentId) -> bool {
        self.failures.iter().any(|failure| failure.agent == *agent)
    }
}

fn failures(card: &Card, runs: Option<&[Run]>) -> Vec<Failure> {
    let Some(runs) = runs else {
        // The card alone shows only that it was queued again at its stage, and who had it last.
        let was_requeued = card.stage_since.is_some() && card.state_since > card.stage_since;
        let suspect = card.last_agent.iter().filter(|_| was_requeued).cloned();
        return suspect
            .map(|agent| Failure { agent, model: None })
            .collect();
    };
    let failure = |run: &Run| Failure {
        agent: run.agent_id.clone(),
        model: run.model.clone(),
    };
    let failed = failures_before_retry(runs, &card.stage);
    failed.into_iter().map(failure).collect()
}

/// The lot comes from the card's id, so that a dry run, `why` and the pass all agree.
fn draw_lot(card: &Card) -> Lot {
    let digest = Sha256::digest(format!("{} {}", card.id, card.stage));
    match u16::from_be_bytes([digest[0], digest[1]]) % 100 {
        draw if draw < NEWCOMERS_PCT => Lot::Newcomer,
        draw if draw < NEWCOMERS_PCT + STALE_PCT => Lot::Stale,
        _ => Lot::Nobody,
    }
}
