//! What SuperPipeline says of a board and its cards, and what it answers to a write.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use crate::{AgentId, CardId, DecisionId, Needs, PrincipalId, PullOrder, RunId, StageKey, Time};

/// Who works the cards at a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    /// Any agent with the capabilities: the only kind of stage with a choice to make.
    Capability,
    /// One named agent.
    Agent,
    /// A person, or nobody that we know of.
    Human,
}

/// The capabilities that a stage asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Requires {
    /// Every one of these.
    pub all: Vec<String>,
    /// At least one of these.
    pub any: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    pub key: StageKey,
    /// Who works it. A stage with no `ownerKind` counts as a lane, and eligibility then decides.
    pub owner: Owner,
    /// Its `requires`, or else its `owner` as the one capability.
    pub requires: Option<Requires>,
    /// Its `placement`.
    pub needs: Needs,
}

/// A live hold, as a card shows it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// Who it is for.
    pub agent_id: AgentId,
    /// Its end, on SuperPipeline's clock.
    pub reserved_until: Time,
    /// Whatever its maker sent. Ours is the id of the ladder's first decision.
    pub decision_id: Option<String>,
    /// Its maker.
    pub reserved_by: Option<PrincipalId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    pub id: CardId,
    pub title: String,
    /// The stage that it is at.
    pub stage: StageKey,
    /// `submitted`, `working`, and so on.
    pub state: String,
    /// Higher goes first.
    pub priority: f64,
    pub due_at: Option<Time>,
    /// The ids of its labels.
    pub labels: Vec<String>,
    /// The id of its project.
    pub project: Option<String>,
    /// Why it waits for a person, if it does: `repeated-failure`, `review`, and so on.
    pub needs_human: Option<String>,
    pub created_at: Option<Time>,
    /// When it came to its stage.
    pub stage_since: Option<Time>,
    /// When it last changed state.
    pub state_since: Option<Time>,
    pub archived: bool,
    /// All the runs that it ever had.
    pub attempt_count: u32,
    /// The agent of its newest run.
    pub last_agent: Option<AgentId>,
    /// Its run, while one is working.
    pub current_run: Option<RunId>,
    /// The principals that may run it: its `queuedGrant`.
    pub grant: Option<Vec<PrincipalId>>,
    /// Whether it has an unresolved blocker or an open child.
    pub held_back: bool,
    /// Whether its placement window is still open, which shows that SuperPipeline sent a `card.ready` for it.
    pub in_window: bool,
    /// Its `reservation`.
    pub hold: Option<Hold>,
}

/// Why there is nothing to place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum NotReady {
    /// The card is archived.
    Archived,
    /// An agent is working on it.
    Running,
    /// It is finished, or waits for a person.
    NotSubmitted,
    /// Its stage belongs to a person or to one agent, or is not on the board.
    NotALane,
    /// It has an unresolved blocker or an open child.
    HeldBack,
    /// Its board has spent its budget.
    OverBudget,
    /// SuperPipeline gives some other reason that nobody can claim it.
    NotClaimable,
}

impl Card {
    /// What keeps this card, at `stage`, from being placed. A hold on it is another matter.
    pub fn not_ready(&self, stage: Option<&Stage>) -> Option<NotReady> {
        [
            (self.archived, NotReady::Archived),
            (self.current_run.is_some(), NotReady::Running),
            (self.state != "submitted", NotReady::NotSubmitted),
            (
                stage.is_none_or(|stage| stage.owner != Owner::Capability),
                NotReady::NotALane,
            ),
            (self.held_back, NotReady::HeldBack),
        ]
        .into_iter()
        .find_map(|(applies, why)| applies.then_some(why))
    }

    /// Since when it has waited for an agent, on SuperPipeline's clock.
    pub fn ready_since(&self) -> Option<Time> {
        self.stage_since.max(self.state_since).or(self.created_at)
    }

    /// The order in which pull would take the cards of one board.
    pub fn pull_order(&self, other: &Self) -> Ordering {
        let by_place = self.place_in_pull().cmp(&other.place_in_pull());
        by_place.then_with(|| self.id.cmp(&other.id))
    }

    pub(crate) fn place_in_pull(&self) -> PullOrder {
        PullOrder {
            priority: self.priority,
            due_at: self.due_at,
            created_at: self.created_at,
        }
    }
}

/// A board, with those of its cards that the reader asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoardSnapshot {
    pub name: Option<String>,
    pub stages: Vec<Stage>,
    /// Its ready and held cards, and any that were asked for by id.
    pub cards: Vec<Card>,
    /// The newest of its cards that have had a run, newest first. They may be in `cards` too.
    pub past: Vec<Card>,
    /// Cards that are there but whose rows made no sense: they must not pass for deleted.
    pub unreadable: Vec<CardId>,
    /// Whether it has spent its budget.
    pub over_budget: bool,
    /// The size of the whole answer.
    pub bytes: u64,
}

/// One agent's attempt at a card.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub run_id: RunId,
    /// The stage that it was at.
    pub stage_key: StageKey,
    /// Who claimed the card.
    pub agent_id: AgentId,
    /// When, on SuperPipeline's clock.
    pub started_at: Option<Time>,
    /// How it ended, if it has: `completed`, `crashed`, and so on.
    pub outcome: Option<String>,
    pub ended_at: Option<Time>,
    /// Its cost as it was reported. [`Run::known_cost`] says whether to believe that.
    pub cost_usd: Option<f64>,
    /// The model that it used.
    pub model: Option<String>,
}

/// A hold to ask for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HoldRequest {
    pub agent_id: AgentId,
    pub ttl_seconds: u32,
    /// The ladder's first decision: under the same id, a hold moves to another agent with no gap.
    pub decision_id: DecisionId,
}

/// What came of a write to SuperPipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The hold was made.
    Granted(Hold),
    /// The card's hold, if it had one, was cleared.
    Cleared,
    /// It has not taken effect and never will: it was refused with this code, or never sent.
    Refused(String),
    /// It may take effect, or have done so: a 5xx, a success that cannot be read, or no answer.
    Unclear(String),
}
