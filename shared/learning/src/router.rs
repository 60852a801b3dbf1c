//! Asks the lineup's models about a card, and draws lots for whose order is used.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use placement::{
    AgentId, Candidates, CardRef, Learned, ModelChoice, Ranker, Ranking, StageKey, Tier, Time,
};

use crate::features::{Context, Features};
use crate::{Entrant, Scorer};

/// A recorded score keeps four digits, since decisions are billed by their size.
const SCORE_PRECISION: f64 = 1e4;

/// The models in play, and a source of uniform draws from 0 up to 1.
#[derive(Clone, Debug)]
pub struct Router<Draw> {
    entrants: Vec<(Entrant, Arc<Scorer>)>,
    draw: Draw,
}

impl<Draw: Fn() -> f64> Router<Draw> {
    /// `None` if there is no model to ask.
    pub fn new(entrants: Vec<(Entrant, Arc<Scorer>)>, draw: Draw) -> Option<Self> {
        (!entrants.is_empty()).then_some(Self { entrants, draw })
    }
}

impl<Draw: Fn() -> f64> Ranker for Router<Draw> {
    fn rank(
        &self,
        card: &CardRef,
        stage: &StageKey,
        tier: Tier,
        candidates: &Candidates,
        now: Time,
    ) -> Option<Ranking> {
        let context = Context::new(candidates, Some(tier), now);
        let by_formula: Vec<(&AgentId, Features)> = (candidates.members())
            .sorted_by_key(|member| Reverse(member.score.map(|score| score.total)))
            .filter_map(|member| Some((member.agent_id(), Features::of(member, &context)?)))
            .collect();
        let learned = Learned {
            formula: by_formula.first()?.0.clone(),
            models: Vec::new(),
            placed_by: None,
        };
        let mut ranking = Ranking {
            order: None,
            learned,
        };

        let mut lot = (self.draw)();
        for &(Entrant { version, share }, ref scorer) in &self.entrants {
            let scored = (by_formula.iter()).map(|(agent, features)| {
                (*agent, scorer.score(agent, &card.board_id, stage, features))
            });
            // The sort is stable, so a tie keeps the formula's order.
            let order = scored.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec();
            // Weights that overflow give no probability, and JSON could not store that.
            let &(choice, score) = order
                .first()
                .filter(|_| order.iter().all(|(_, score)| score.is_finite()))?;
            let score = (score * SCORE_PRECISION).round() / SCORE_PRECISION;
            ranking.learned.models.push(ModelChoice {
                version,
                choice: choice.clone(),
                score,
                share,
            });
            if (0.0..share).contains(&lot) {
                ranking.learned.placed_by = Some(version);
                ranking.order = Some(order.into_iter().map(|(agent, _)| agent.clone()).collect());
            }
            lot -= share;
        }
        Some(ranking)
    }
}
