//! Where a learned model meets placing: it gives its own chances, and the usual rules make an order of them.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::ranking::Contest;
use crate::{AgentId, Candidate, Candidates, CardFacts, CardRef, Learned, StageKey, Tier, Time};

/// A due card and its agents, as a ranker is asked about them.
#[derive(Clone, Debug)]
pub struct Choice<'a> {
    pub card: &'a CardRef,
    pub stage: &'a StageKey,
    /// What else is known of it.
    pub facts: CardFacts,
    /// Its place on its ladder.
    pub tier: Tier,
    /// Its agents. The eligible have their scores.
    pub candidates: &'a Candidates,
    pub now: Time,
    pub(crate) contest: Option<&'a Contest>,
}

impl<'a> Choice<'a> {
    /// A choice outside any plan, as if in a lane with no records.
    pub fn new(
        card: &'a CardRef,
        stage: &'a StageKey,
        tier: Tier,
        candidates: &'a Candidates,
        now: Time,
    ) -> Self {
        Self {
            card,
            stage,
            facts: CardFacts::default(),
            tier,
            candidates,
            now,
            contest: None,
        }
    }

    /// The eligible agents, in the default order.
    pub fn eligible(&self) -> impl Iterator<Item = &'a Candidate> + use<'a> {
        (self.candidates.members())
            .filter(|member| member.score.is_some())
            .sorted_by_key(|member| Reverse(member.score.map(|score| score.total)))
    }

    /// The eligible agents as the default ranking would order them, if these were their `chances` of a good run.
    pub fn order_by_chances(&self, chances: &[(&AgentId, f64)]) -> Vec<AgentId> {
        let by_value = self.contest.and_then(|contest| contest.order_with(chances));
        by_value.unwrap_or_else(|| self.order_by_scores(chances))
    }

    /// The agents by their `scores` alone, but that a retry still goes elsewhere. A tie keeps the given order.
    pub fn order_by_scores(&self, scores: &[(&AgentId, f64)]) -> Vec<AgentId> {
        let has_failed = |agent| self.contest.is_some_and(|it| it.job.was_failed_by(agent));
        (scores.iter())
            .sorted_by(|a, b| {
                has_failed(a.0)
                    .cmp(&has_failed(b.0))
                    .then(b.1.total_cmp(&a.1))
            })
            .map(|(agent, _)| (*agent).clone())
            .collect()
    }
}

/// A ranker's answer for one card.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// Every eligible agent, best first. `None` leaves the default order.
    pub order: Option<Vec<AgentId>>,
    /// What to record on the decision.
    pub learned: Learned,
}

/// Something that may rank a card's eligible agents otherwise than the default ranking does.
pub trait Ranker {
    /// Asked once for each due card.
    fn rank(&self, choice: &Choice) -> Option<Ranking>;
}

/// No ranker has no opinion.
impl<R: Ranker> Ranker for Option<R> {
    fn rank(&self, choice: &Choice) -> Option<Ranking> {
        self.as_ref()?.rank(choice)
    }
}
