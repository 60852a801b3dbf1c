//! What one settled decision teaches: whether the agent that it chose claimed the card and did the work.

use placement::{
    AgentId, BoardId, Candidates, CardFacts, CardId, Decision, DecisionId, Detail, Run, StageKey,
    Status, Time, judge,
};
use serde::{Deserialize, Serialize};

use crate::features::{Context, Features, OWN_INPUTS};

/// How the run that a claim started came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunEnd {
    /// It was completed, or submitted for review.
    Succeeded,
    /// It crashed, was reclaimed, was blocked or gave the card up, or its work was sent back.
    Failed,
    /// It has not ended.
    Running,
    /// There was no run, or nobody can say.
    Unknown,
}

impl RunEnd {
    /// The end of the run that settled `decision`, given all the `attempts` at its card.
    pub fn of(decision: &Decision, attempts: &[Run]) -> Self {
        let Some(run) = claimed_run(decision, attempts) else {
            return Self::Unknown;
        };
        let judged = judge(attempts)
            .into_iter()
            .find(|it| it.run.run_id == run.run_id);
        match (judged, run.outcome.as_deref()) {
            (Some(judged), _) if judged.good => Self::Succeeded,
            (Some(_), _) | (None, Some("released")) => Self::Failed,
            (None, None) => Self::Running,
            (None, Some(_)) => Self::Unknown,
        }
    }

    /// Whether the claim counts as a success. It does unless the run is known to have failed.
    pub(crate) fn counts(self) -> bool {
        self != Self::Failed
    }
}

/// The run that settled `decision`, among all the `attempts` at its card.
pub(crate) fn claimed_run<'a>(decision: &Decision, attempts: &'a [Run]) -> Option<&'a Run> {
    let outcome = decision.outcome.as_ref()?;
    match &outcome.run_id {
        Some(id) => attempts.iter().find(|run| run.run_id == *id),
        // Imported decisions name no run: theirs is the claimant's first since.
        None => (attempts.iter().skip(decision.attempts_before as usize)).find(|run| {
            Some(&run.agent_id) == outcome.by.as_ref() && run.stage_key == decision.stage_key
        }),
    }
}

/// Whether the chosen agent claimed the card and its run succeeded. `None` if it never had a fair chance.
pub(crate) fn success(decision: &Decision, run: RunEnd) -> Option<bool> {
    let outcome = decision
        .outcome
        .as_ref()
        .filter(|_| decision.chosen.is_some())?;
    match outcome.status {
        Status::Claimed => Some(run.counts()),
        Status::ClaimedByOther | Status::Expired => Some(false),
        // A lapse too doubtful to blame the agent for still cost the card a whole hold.
        Status::Superseded if outcome.detail == Some(Detail::LapsedUnproven) => Some(false),
        Status::Superseded | Status::NotReserved | Status::Unknown => None,
    }
}

/// One held agent, as it looked beforehand, and what came of the hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// The board.
    pub board: BoardId,
    /// The card.
    pub card: CardId,
    /// The stage.
    pub stage: StageKey,
    /// The agent.
    pub agent: AgentId,
    /// `stageRecord`, `stageRuns`, `successRate`, `recency`, `neverDispatched` and `direct`.
    pub features: [f64; OWN_INPUTS.len()],
    /// The chance that the records gave it, if the lane had any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chance: Option<f64>,
    /// Its model, if that was known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// What was known of the card.
    #[serde(default, skip_serializing_if = "CardFacts::is_plain")]
    pub facts: CardFacts,
    /// Whether it claimed the card and the run succeeded.
    pub success: bool,
}

/// All that training and the dataset need to keep of a settled decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    /// The decision.
    pub decision: DecisionId,
    /// When it was made.
    pub at: Time,
    /// How many dataset rows it has.
    pub rows: usize,
    /// How the claimant's run came out.
    pub run: RunEnd,
    /// Only the chosen agent gives one: of the others we would see the successes and never the failures.
    pub example: Option<Example>,
}

impl Lesson {
    /// `None` for a decision with no outcome.
    pub fn of(decision: &Decision, candidates: &Candidates, run: RunEnd) -> Option<Self> {
        decision.outcome.as_ref()?;
        let example = success(decision, run).and_then(|success| {
            let chosen = candidates
                .members()
                .find(|member| Some(member.agent_id()) == decision.chosen.as_ref())?;
            let features = Features::of(
                chosen,
                &Context::new(candidates, decision.tier, decision.created_at),
            )?;
            Some(Example {
                board: decision.board_id.clone(),
                card: decision.card_id.clone(),
                stage: decision.stage_key.clone(),
                agent: chosen.agent_id().clone(),
                features: OWN_INPUTS.map(|input| input.value(&features, [0.0; 2], [0.0; 3])),
                chance: chosen.estimate.as_ref().map(|estimate| estimate.chance),
                model: chosen.estimate.as_ref().and_then(|it| it.model.clone()),
                facts: decision.card_facts.clone(),
                success,
            })
        });
        let rows = candidates.workspace.len();
        Some(Self {
            decision: decision.id.clone(),
            at: decision.created_at,
            rows,
            run,
            example,
        })
    }
}
