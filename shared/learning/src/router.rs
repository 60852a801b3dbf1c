//! Asks the lineup's models about a card, and draws lots for whose order is used.

use std::sync::Arc;

use itertools::Itertools;
use placement::{Candidate, Choice, Learned, ModelChoice, Ranker, Ranking};

use crate::features::{Context, Features};
use crate::{Case, Entrant, Scorer};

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
    fn rank(&self, choice: &Choice) -> Option<Ranking> {
        let context = Context::new(choice.candidates, Some(choice.tier), choice.now);
        let eligible: Vec<(&Candidate, Features)> = (choice.eligible())
            .filter_map(|member| Some((member, Features::of(member, &context)?)))
            .collect();
        let learned = Learned {
            formula: eligible.first()?.0.agent_id().clone(),
            models: Vec::new(),
            placed_by: None,
        };
        let mut ranking = Ranking {
            order: None,
            learned,
        };

        let mut lot = (self.draw)();
        for &(Entrant { version, share }, ref scorer) in &self.entrants {
            let scores = (eligible.iter())
                .map(|(member, features)| {
                    (
                        member.agent_id(),
                        scorer.score(case(choice, member, features)),
                    )
                })
                .collect_vec();
            // Weights that overflow give no probability, and JSON could not store that.
            if scores.iter().any(|(_, score)| !score.is_finite()) {
                return None;
            }
            let order = if scorer.refines_records() {
                choice.order_by_chances(&scores)
            } else {
                choice.order_by_scores(&scores)
            };
            let first = order.first()?;
            let (_, score) = scores.iter().find(|(agent, _)| *agent == first)?;
            ranking.learned.models.push(ModelChoice {
                version,
                choice: first.clone(),
                score: (score * SCORE_PRECISION).round() / SCORE_PRECISION,
                share,
            });
            if (0.0..share).contains(&lot) {
                ranking.learned.placed_by = Some(version);
                ranking.order = Some(order);
            }
            lot -= share;
        }
        Some(ranking)
    }
}

fn case<'a>(choice: &'a Choice, member: &'a Candidate, features: &'a Features) -> Case<'a> {
    Case {
        agent: member.agent_id(),
        board: &choice.card.board_id,
        stage: choice.stage,
        card: &choice.facts,
        features,
        estimate: member.estimate.as_ref(),
    }
}
