//! What one settled decision teaches: whether the agent that it chose claimed the card and did the work.

use placement::{
    AgentId, BoardId, Candidates, CardId, Decision, DecisionId, Detail, Run, StageKey, Status, Time,
};
use serde::{Deserialize, Serialize};

use crate::features::{Context, Features, OWN_INPUTS};

/// How the run that a claim started came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunEnd {
    /// It was completed, or submitted for review.
    Succeeded,
    /// It crashed, was reclaimed, was blocked, or gave the card back.
    Failed,
    /// It has not ended.
    Running,
    /// There was no run, or nobody can say.
    Unknown,
}

impl RunEnd {
    /// The end of the run that settled `decision`, given all the `attempts` at its card.
    pub fn of(decision: &Decision, attempts: &[Run]) -> Self {
        let run = decision
            .outcome
            .as_ref()
            .and_then(|outcome| match &outcome.run_id {
                Some(id) => attempts.iter().find(|run| run.run_id == *id),
                // Imported decisions name no run: theirs is the claimant's first since.
                None => (attempts.iter().skip(decision.attempts_before as usize)).find(|run| {
                    Some(&run.agent_id) == outcome.by.as_ref()
                        && run.stage_key == decision.stage_key
                }),
            });
        match run.map(|run| run.outcome.as_deref()) {
            Some(Some("completed" | "submitted")) => Self::Succeeded,
            Some(Some("crashed" | "reclaimed" | "blocked" | "released")) => Self::Failed,
            Some(None) => Self::Running,
            Some(Some(_)) | None => Self::Unknown,
        }
    }

    /// Whether the claim counts as a success. It does unless the run is known to have failed.
    pub(crate) fn counts(self) -> bool {
        self != Self::Failed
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
                features: OWN_INPUTS.map(|input| input.value(&features, [0.0; 2])),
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
