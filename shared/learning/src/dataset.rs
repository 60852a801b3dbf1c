//! The dataset: one row for each candidate of each settled decision.

use std::collections::BTreeMap;

use placement::{
    AgentId, BoardId, Candidate, Candidates, CardFacts, CardId, Decision, DecisionId, Estimate,
    Filter, FilterResult, Outcome, Rejection, Requires, Score, Source, StageHistory, StageKey,
    Status, TierName, Time,
};
use serde::Serialize;

use crate::features::{Context, Features, Pool};
use crate::lesson::{RunEnd, success};

/// The version of [`Row`]. Keys are added without changing it.
pub const DATASET_SCHEMA: u32 = 1;

/// What a decision's outcome was for one of its candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Label {
    /// It was chosen, and claimed the card.
    WonClaimed,
    /// It was chosen, and another agent claimed the card.
    WonClaimedByOther,
    /// It was chosen, and did not come.
    WonExpired,
    /// It was not chosen, and claimed the card.
    LostClaimed,
    /// It was not chosen.
    Lost,
    /// The decision came to nothing.
    Void,
}

impl Label {
    fn new(status: Status, chosen: bool, claimed: bool) -> Self {
        match (status, chosen, claimed) {
            (Status::Superseded | Status::NotReserved | Status::Unknown, ..) => Self::Void,
            (Status::Expired, true, _) => Self::WonExpired,
            (Status::Expired, false, _) | (_, false, false) => Self::Lost,
            (_, true, true) => Self::WonClaimed,
            (_, true, false) => Self::WonClaimedByOther,
            (_, false, true) => Self::LostClaimed,
        }
    }

    fn claimed(self) -> Option<bool> {
        match self {
            Self::WonClaimed | Self::LostClaimed => Some(true),
            Self::WonClaimedByOther | Self::WonExpired => Some(false),
            Self::Lost | Self::Void => None,
        }
    }
}

/// `true`, or the rejection's code.
#[derive(Debug, Serialize)]
#[serde(untagged)]
enum FilterCell {
    Passed(bool),
    Rejected(Rejection),
}

fn verdict(result: &FilterResult) -> (Filter, FilterCell) {
    let rejection = result.reason.unwrap_or(result.filter.rejection());
    (
        result.filter,
        if result.passed {
            FilterCell::Passed(true)
        } else {
            FilterCell::Rejected(rejection)
        },
    )
}

/// One candidate of one decision. `docs/learning.md` describes each key.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row<'a> {
    schema: u32,
    decision_id: &'a DecisionId,
    board_id: &'a BoardId,
    card_id: &'a CardId,
    stage_key: &'a StageKey,
    capability: Option<&'a Requires>,
    policy: &'a str,
    tier: Option<TierName>,
    tier_step: Option<u32>,
    created_at: Time,
    hour: i8,
    outcome: Status,
    outcome_by: Option<&'a AgentId>,
    outcome_at: Option<Time>,
    agent_id: AgentId,
    source: Option<Source>,
    chosen: bool,
    eligible: bool,
    filters: BTreeMap<Filter, FilterCell>,
    score: Option<Score>,
    stage_history: Option<StageHistory>,
    pool: Pool,
    label: Label,
    target: Option<u8>,
    features: Option<Features>,
    run: Option<RunEnd>,
    success: Option<u8>,
    placed_by: Option<u32>,
    probability: f64,
    estimate: Option<Estimate>,
    card: &'a CardFacts,
}

impl<'a> Row<'a> {
    fn new(
        decision: &'a Decision,
        outcome: &'a Outcome,
        context: &Context,
        run: RunEnd,
        of: &Candidate,
    ) -> Self {
        let chosen = decision.chosen.as_ref() == Some(of.agent_id());
        let label = Label::new(
            outcome.status,
            chosen,
            outcome.by.as_ref() == Some(of.agent_id()),
        );
        let features = Features::of(of, context);
        let placed_by = decision
            .learned
            .as_ref()
            .and_then(|learned| learned.placed_by);
        Self {
            schema: DATASET_SCHEMA,
            decision_id: &decision.id,
            board_id: &decision.board_id,
            card_id: &decision.card_id,
            stage_key: &decision.stage_key,
            capability: decision.requires.as_ref(),
            policy: &decision.policy,
            tier: decision.tier.map(|tier| tier.name),
            tier_step: decision.tier.map(|tier| tier.step),
            created_at: decision.created_at,
            hour: context.hour,
            outcome: outcome.status,
            outcome_by: outcome.by.as_ref(),
            outcome_at: outcome.at,
            agent_id: of.agent_id().clone(),
            source: of.candidate.source,
            chosen,
            eligible: features.is_some(),
            filters: of.filters.iter().map(verdict).collect(),
            score: of.score,
            stage_history: of.stage_history,
            pool: context.pool,
            label,
            target: features.and(label.claimed()).map(u8::from),
            features,
            run: (label.claimed() == Some(true)).then_some(run),
            success: features
                .filter(|_| chosen)
                .and(success(decision, run))
                .map(u8::from),
            placed_by,
            probability: decision
                .learned
                .as_ref()
                .map_or(1.0, |learned| learned.share_of(placed_by)),
            estimate: of.estimate.clone(),
            card: &decision.card_facts,
        }
    }
}

/// The rows of `decision`, whose claimant's run came to `run`. It has none until it is settled.
pub fn rows<'a>(
    decision: &'a Decision,
    candidates: &'a Candidates,
    run: RunEnd,
) -> impl Iterator<Item = Row<'a>> {
    let context = Context::new(candidates, decision.tier, decision.created_at);
    decision.outcome.iter().flat_map(move |outcome| {
        candidates
            .iter()
            .map(move |candidate| Row::new(decision, outcome, &context, run, &candidate))
    })
}
