//! The indexes of decisions. Each holds keys only, and all sort by position.

use std::fmt::Display;

use aws::Index;
use placement::{AgentId, BoardId, CardRef, Decision, DecisionId, NoChoice, StageKey, Status};

use super::position::{ORDER, digits};

/// A partition takes 1,000 writes a second, so one that most decisions would share is split in this many.
const SHARDS: u128 = 4;
/// Other services make up agent ids and stage keys. Lists compare the whole value again, so a cut is harmless.
const MAX_KEY_CHARS: usize = 100;

const fn index(name: &'static str) -> Index {
    Index { name, sort: ORDER }
}

const BY_TIME: Index = index("byTime");
const BY_BOARD: Index = index("byBoard");
const BY_CARD: Index = index("byCard");
const BY_STAGE: Index = index("byStage");
const BY_CHOICE: Index = index("byChoice");
const BY_OUTCOME: Index = index("byOutcome");

pub(crate) const INDEXES: &[Index] = &[BY_TIME, BY_BOARD, BY_CARD, BY_STAGE, BY_CHOICE, BY_OUTCOME];

/// The decisions that have one thing in common, and where an index keeps them.
pub(super) struct Group {
    pub index: Index,
    name: String,
    shards: u128,
}

impl Group {
    fn new(index: Index, name: impl Display, shards: u128) -> Self {
        Self {
            index,
            name: name.to_string().chars().take(MAX_KEY_CHARS).collect(),
            shards,
        }
    }

    pub fn all() -> Self {
        Self::new(BY_TIME, "all", SHARDS)
    }

    pub fn board(board_id: &BoardId) -> Self {
        Self::new(BY_BOARD, board_id, 1)
    }

    pub fn card(card: &CardRef) -> Self {
        Self::new(
            BY_CARD,
            format_args!("{}#{}", card.board_id, card.card_id),
            1,
        )
    }

    pub fn stage(stage_key: &StageKey) -> Self {
        Self::new(BY_STAGE, stage_key, SHARDS)
    }

    pub fn agent(agent_id: &AgentId) -> Self {
        Self::new(BY_CHOICE, format_args!("agent#{agent_id}"), 1)
    }

    pub fn reason(reason: NoChoice) -> Self {
        Self::new(BY_CHOICE, reason, SHARDS)
    }

    pub fn outcome(status: Status) -> Self {
        Self::new(BY_OUTCOME, status, SHARDS)
    }

    /// The groups that `decision` is in.
    pub fn all_of(decision: &Decision) -> impl Iterator<Item = Self> {
        let always = [
            Self::all(),
            Self::board(&decision.board_id),
            Self::card(&decision.card()),
            Self::stage(&decision.stage_key),
        ];
        (always.into_iter())
            .chain(
                decision
                    .chosen
                    .as_ref()
                    .map(Self::agent)
                    .or(decision.reason.map(Self::reason)),
            )
            .chain(
                decision
                    .outcome
                    .as_ref()
                    .map(|outcome| Self::outcome(outcome.status)),
            )
    }

    fn partition(&self, shard: u128) -> String {
        format!("{}#{shard}", self.name)
    }

    /// The partition that keeps decision `id`.
    pub fn partition_of(&self, id: &DecisionId) -> String {
        self.partition(digits(id) % self.shards)
    }

    pub fn partitions(&self) -> impl Iterator<Item = String> {
        (0..self.shards).map(|shard| self.partition(shard))
    }
}
