//! What passes note down for later ones: cached reads, failing reads, and who is waiting.
//!
//! The last writer wins. Each entry carries its own time, so a lost write costs only a read.

use std::collections::{BTreeMap, HashMap};

use aws::{Attribute, Consistency, Item, Key, Write};
use placement::{
    AgentId, Board, BoardId, CardId, CardRef, CardState, DirectLoad, LaneHistory, Owner,
    PolicyAnswer, PrincipalId, RosterRow, Stage, StageKey, Station, StationId, Stop, Time,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::states::{board_key, card_key, card_state};
use crate::{BODY, Store, StoreError, boards};

/// A larger cache would not fit in an item, so each pass reads its own.
const MAX_CACHE_BYTES: usize = 380 * 1024;

/// A read that keeps failing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// Why it last failed.
    pub cause: String,
    /// When it first did.
    pub since: Time,
    /// How often it has.
    pub count: u32,
    /// It is not tried again before this.
    pub retry_at: Time,
}

/// What one kind of read last gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cached<T> {
    /// The last good answer, and when that read was started.
    pub read: Option<(T, Time)>,
    /// The failure since then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self {
            read: None,
            failure: None,
        }
    }
}

impl<T> Cached<T> {
    /// The last good answer, however old.
    pub fn last(&self) -> Option<&T> {
        self.read.as_ref().map(|(value, _)| value)
    }

    /// When the last good read was started.
    pub fn read_at(&self) -> Option<Time> {
        self.read.as_ref().map(|(_, at)| *at)
    }

    /// The last good answer and its time, if that is no earlier than `oldest` and no read has failed since.
    pub fn since(&self, oldest: Time) -> Option<(&T, Time)> {
        self.read
            .as_ref()
            .filter(|(_, at)| self.failure.is_none() && *at >= oldest)
            .map(|(value, at)| (value, *at))
    }
}

/// The first few cards that wait for the same agents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitQueue {
    /// The agents.
    pub agents: Vec<AgentId>,
    /// The cards, in their order.
    pub cards: Vec<CardId>,
}

/// The notes on one board.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BoardCache {
    /// Its name.
    pub name: Option<String>,
    /// Its stages, and so its last read. An idle board's time may lag by five minutes.
    pub stages: Cached<Vec<Stage>>,
    /// Its roster.
    pub roster: Cached<Vec<RosterRow>>,
    /// Whether its cards' eligibility can be read.
    pub eligibility: Cached<()>,
    /// The placement window that we last set.
    pub window: Cached<u32>,
    /// Each lane's past runs.
    pub history: BTreeMap<StageKey, Cached<LaneHistory>>,
    /// The policy's answer for each lane and principal.
    pub policy: BTreeMap<StageKey, BTreeMap<PrincipalId, Cached<PolicyAnswer>>>,
    /// The candidate set that it last had, whose leases can be read before the next is known.
    pub members: Vec<AgentId>,
    /// Its waiting cards.
    pub lines: Vec<WaitQueue>,
    /// Boards that share agents with it.
    pub rivals: Vec<BoardId>,
    /// About when it last had a card to decide.
    pub active_at: Option<Time>,
}

impl BoardCache {
    /// The stages that agents work by capability, as last read.
    pub fn lanes(&self) -> Vec<Stage> {
        self.stages
            .last()
            .into_iter()
            .flatten()
            .filter(|stage| stage.owner == Owner::Capability)
            .cloned()
            .collect()
    }

    /// Every read that is failing.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        let history = self.history.values().map(|cached| &cached.failure);
        let policy = self
            .policy
            .values()
            .flat_map(BTreeMap::values)
            .map(|cached| &cached.failure);
        let own = [
            &self.stages.failure,
            &self.roster.failure,
            &self.eligibility.failure,
            &self.window.failure,
        ];
        own.into_iter().chain(history).chain(policy).flatten()
    }
}

/// The station registry.
pub type Registry = HashMap<StationId, Station>;
/// Every agent's load.
pub type Loads = HashMap<AgentId, DirectLoad>;

/// What a pass needs from the table before it asks the suite anything.
#[derive(Debug, Default)]
pub struct Opening {
    /// Those of the boards that were ever opted in, with their notes.
    pub boards: BTreeMap<BoardId, (Board, BoardCache)>,
    /// The cards' states.
    pub cards: HashMap<CardRef, CardState>,
    /// The pause of the whole workspace.
    pub pause: Option<Stop>,
    /// Whether Accounts' last good answer said that the workspace has no policy.
    pub has_no_policy: bool,
    /// AgentPod has asked for no requests before this.
    pub hub_rests_until: Time,
}

fn notes_key(board: &BoardId) -> Key {
    board_key(board, "notes")
}

fn workspace_key(name: &str) -> Key {
    Key::new(format!("workspace#{name}"), "note")
}

/// A note that cannot be read is only a cache, so it counts as none.
fn note_in<T: DeserializeOwned + Default>(item: Option<&Item>) -> T {
    item.and_then(|item| item.json(BODY).ok())
        .unwrap_or_default()
}

impl Store {
    /// Reads, in one round trip, all that a pass over `boards` and `cards` starts from.
    pub async fn opening(
        &self,
        boards: &[BoardId],
        cards: &[CardRef],
    ) -> Result<Opening, StoreError> {
        let (no_policy, hub) = (workspace_key("no-policy"), workspace_key("hub"));
        let keys = boards
            .iter()
            .flat_map(|board| [boards::key(board), notes_key(board)]);
        let keys = keys.chain(cards.iter().map(card_key)).chain([
            boards::pause_key(),
            no_policy.clone(),
            hub.clone(),
        ]);
        let items = self
            .table
            .get_many(keys.collect::<Vec<_>>(), Consistency::Strong)
            .await?;
        let mut opening = Opening {
            pause: items
                .get(&boards::pause_key())
                .map(|item| item.json(BODY))
                .transpose()?,
            has_no_policy: note_in(items.get(&no_policy)),
            hub_rests_until: note_in(items.get(&hub)),
            ..Opening::default()
        };
        for id in boards {
            if let Some(item) = items.get(&boards::key(id)) {
                opening.boards.insert(
                    id.clone(),
                    (item.json(BODY)?, note_in(items.get(&notes_key(id)))),
                );
            }
        }
        for card in cards {
            opening
                .cards
                .insert(card.clone(), card_state(items.get(&card_key(card)))?);
        }
        Ok(opening)
    }

    /// The notes on each of `boards`.
    pub async fn notes(
        &self,
        boards: &[BoardId],
    ) -> Result<HashMap<BoardId, BoardCache>, StoreError> {
        let items = self
            .table
            .get_many(
                boards.iter().map(notes_key).collect::<Vec<_>>(),
                Consistency::Eventual,
            )
            .await?;
        Ok(boards
            .iter()
            .map(|board| (board.clone(), note_in(items.get(&notes_key(board)))))
            .collect())
    }

    /// Stores the notes on `board`.
    pub async fn save_notes(&self, board: &BoardId, notes: &BoardCache) -> Result<(), StoreError> {
        self.save_note(notes_key(board), notes).await
    }

    /// The station registry, as last read.
    pub async fn registry(&self) -> Result<Cached<Registry>, StoreError> {
        Ok(note_in(
            self.table.get(&workspace_key("registry")).await?.as_ref(),
        ))
    }

    /// Stores the station registry.
    pub async fn save_registry(&self, registry: &Cached<Registry>) -> Result<(), StoreError> {
        self.save_note(workspace_key("registry"), registry).await
    }

    /// Every agent's load, as last read.
    pub async fn loads(&self) -> Result<Cached<Loads>, StoreError> {
        Ok(note_in(
            self.table.get(&workspace_key("loads")).await?.as_ref(),
        ))
    }

    /// Stores every agent's load.
    pub async fn save_loads(&self, loads: &Cached<Loads>) -> Result<(), StoreError> {
        self.save_note(workspace_key("loads"), loads).await
    }

    /// Stores whether the workspace has no policy, so that a cold start in an outage still knows.
    pub async fn save_has_no_policy(&self, has_no_policy: bool) -> Result<(), StoreError> {
        self.save_note(workspace_key("no-policy"), &has_no_policy)
            .await
    }

    /// Stores AgentPod's `Retry-After`, for every function to honour.
    pub async fn save_hub_rest(&self, until: Time) -> Result<(), StoreError> {
        self.save_note(workspace_key("hub"), &until).await
    }

    async fn save_note(&self, key: Key, note: &impl Serialize) -> Result<(), StoreError> {
        let body = Attribute::json(note);
        if body.bytes().len() > MAX_CACHE_BYTES {
            return Err(StoreError::new(
                format!("cache {key}"),
                "it is too large for an item",
            ));
        }
        self.table
            .write(Write::put(Item::at(&key).with(BODY, body)))
            .await
            .map(drop)
    }
}
