//! What passes keep for later ones: cached reads, who is waiting, and what is failing.
//!
//! The last writer wins. Each cached read carries its own time, so a lost write costs only a read.

use std::collections::{BTreeMap, HashMap};

use aws::{Attribute, Consistency, Item, Key, Write, Written};
use itertools::Itertools;
use placement::{
    AgentId, Board, BoardId, CardRef, CardState, DirectLoad, LaneHistory, Owner, PolicyAnswer,
    PrincipalId, RosterRow, Stage, StageKey, Station, StationId, Stop, Time, WaitQueues,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::health::{BoardHealth, RefusedDelivery, Window};
use crate::states::{board_key, card_key, card_state};
use crate::{BODY, Store, StoreError, boards};

/// A larger cache would not fit in an item, so each pass reads its own.
const MAX_CACHE_BYTES: usize = 300 * 1024;
/// Each try has a winner. A card that still misses its place in a queue gets it at the next sweep.
const QUEUE_TRIES: usize = 8;
// These are attributes of their own, so that a pass which only refreshed a cache cannot undo them.
const QUEUES: &str = "waitQueues";
const HEALTH: &str = "health";
const WINDOW: &str = "placementWindow";

/// What one kind of read last gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cached<T> {
    /// The last good answer, and when that read was started.
    pub read: Option<(T, Time)>,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self { read: None }
    }
}

impl<T> Cached<T> {
    /// The last good answer, however old.
    pub fn last(&self) -> Option<&T> {
        self.read.as_ref().map(|(value, _)| value)
    }

    pub fn read_at(&self) -> Option<Time> {
        self.read.as_ref().map(|(_, at)| *at)
    }

    /// The last good answer and its time, if that is no earlier than `oldest`.
    pub fn since(&self, oldest: Time) -> Option<(&T, Time)> {
        let (value, at) = self.read.as_ref()?;
        (*at >= oldest).then_some((value, *at))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BoardCache {
    pub name: Option<String>,
    /// Its stages, and so its last read. An idle board's time may lag by five minutes.
    pub stages: Cached<Vec<Stage>>,
    /// When the last pass over all its cards read them. This may lag too.
    pub swept_at: Option<Time>,
    /// Whether its snapshot was large then. The times of such a board do not lag, since they say when to read it next.
    pub is_large: bool,
    pub roster: Cached<Vec<RosterRow>>,
    /// Each lane's past runs.
    pub history: BTreeMap<StageKey, Cached<LaneHistory>>,
    /// The policy's answer for each lane and principal.
    pub policy: BTreeMap<StageKey, BTreeMap<PrincipalId, Cached<PolicyAnswer>>>,
    /// The candidate set that it last had, whose leases can be read before the next is known.
    pub members: Vec<AgentId>,

    /// Boards that share agents with it.
    pub rivals: Vec<BoardId>,
    /// About when it last had a card to decide.
    pub active_at: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub benched: Vec<Benched>,
}

impl BoardCache {
    /// The stages that agents work by capability, as last read.
    pub fn lanes(&self) -> Vec<Stage> {
        let stages = self.stages.last().into_iter().flatten();
        stages
            .filter(|stage| stage.owner == Owner::Capability)
            .cloned()
            .collect()
    }
}

/// An agent that is benched in a lane.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Benched {
    pub agent: AgentId,
    pub principal: Option<PrincipalId>,
    /// Whether its principal has been looked up. It may have none.
    pub is_identified: bool,
    pub stage: StageKey,
    pub since: Time,
    /// Its bad runs in a row.
    pub failures: usize,
}

/// All that passes keep about one board.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoardMemory {
    pub cache: BoardCache,
    pub queues: WaitQueues,
    pub health: BoardHealth,
    pub window: Window,
}

impl BoardMemory {
    fn of(item: Option<&Item>) -> Self {
        Self {
            cache: cached_in(item, BODY),
            queues: cached_in(item, QUEUES),
            health: cached_in(item, HEALTH),
            window: cached_in(item, WINDOW),
        }
    }
}

pub type Registry = HashMap<StationId, Station>;
pub type Loads = HashMap<AgentId, DirectLoad>;

/// What a pass on any board may learn about the whole workspace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkspaceCache {
    /// Whether Accounts' last good answer said that the workspace has no policy.
    pub has_no_policy: bool,
    /// AgentPod has asked for no requests before this.
    pub hub_rests_until: Time,
}

/// What a pass needs from the table before it asks the suite anything.
#[derive(Debug, Default)]
pub struct Opening {
    /// Those of the boards that were ever opted in.
    pub boards: BTreeMap<BoardId, (Board, BoardMemory)>,
    pub cards: HashMap<CardRef, CardState>,
    /// The pause of the whole workspace.
    pub pause: Option<Stop>,
    pub workspace: WorkspaceCache,
}

fn memory_key(board: &BoardId) -> Key {
    board_key(board, "notes")
}

/// The key of something that a running dispatcher makes afresh, and that an export therefore leaves out.
pub(crate) fn workspace_key(name: &str) -> Key {
    Key::new(format!("workspace#{name}"), "note")
}

/// What cannot be read is only a cache, so it counts as none.
fn cached_in<T: DeserializeOwned + Default>(item: Option<&Item>, attribute: &str) -> T {
    item.and_then(|item| item.json(attribute).ok())
        .unwrap_or_default()
}

impl Store {
    /// Reads, in one round trip, all that a pass over `boards` and `cards` starts from.
    pub async fn opening(
        &self,
        boards: &[BoardId],
        cards: &[CardRef],
    ) -> Result<Opening, StoreError> {
        let no_policy = workspace_key("no-policy");
        let hub = workspace_key("hub");
        let mut keys = vec![boards::pause_key(), no_policy.clone(), hub.clone()];
        keys.extend(
            boards
                .iter()
                .flat_map(|board| [boards::key(board), memory_key(board)]),
        );
        keys.extend(cards.iter().map(card_key));
        let items = self.table.get_many(keys, Consistency::Strong).await?;
        let mut opening = Opening {
            pause: items
                .get(&boards::pause_key())
                .map(|item| item.json(BODY))
                .transpose()?,
            workspace: WorkspaceCache {
                has_no_policy: cached_in(items.get(&no_policy), BODY),
                hub_rests_until: cached_in(items.get(&hub), BODY),
            },
            ..Opening::default()
        };
        for id in boards {
            if let Some(item) = items.get(&boards::key(id)) {
                let memory = BoardMemory::of(items.get(&memory_key(id)));
                opening
                    .boards
                    .insert(id.clone(), (item.json(BODY)?, memory));
            }
        }
        for card in cards {
            opening
                .cards
                .insert(card.clone(), card_state(items.get(&card_key(card)))?);
        }
        Ok(opening)
    }

    /// The cache of each of `boards`, which may be a moment behind.
    pub async fn caches(
        &self,
        boards: &[BoardId],
    ) -> Result<HashMap<BoardId, BoardCache>, StoreError> {
        self.part_of_each(boards, BODY).await
    }

    /// The wait queues of each of `boards`, which may be a moment behind.
    pub async fn queues(
        &self,
        boards: &[BoardId],
    ) -> Result<HashMap<BoardId, WaitQueues>, StoreError> {
        self.part_of_each(boards, QUEUES).await
    }

    async fn part_of_each<T: DeserializeOwned + Default>(
        &self,
        boards: &[BoardId],
        attribute: &str,
    ) -> Result<HashMap<BoardId, T>, StoreError> {
        let keys = boards.iter().map(memory_key).collect_vec();
        let items = self.table.get_many(keys, Consistency::Eventual).await?;
        let part = |board: &BoardId| {
            (
                board.clone(),
                cached_in(items.get(&memory_key(board)), attribute),
            )
        };
        Ok(boards.iter().map(part).collect())
    }

    /// Stores what `change` makes of the board's queues, which were last `stored`.
    ///
    /// A burst of events makes racing passes that each add a card, so a pass that loses starts from the winner's queues.
    pub async fn change_queues(
        &self,
        board: &BoardId,
        mut stored: WaitQueues,
        change: impl Fn(&mut WaitQueues),
    ) -> Result<(), StoreError> {
        for _ in 0..QUEUE_TRIES {
            let mut changed = stored.clone();
            change(&mut changed);
            if changed == stored {
                break;
            }
            let write = Write::update(&memory_key(board), format!("SET {QUEUES} = :changed"))
                .only_if(format!(
                    "attribute_not_exists({QUEUES}) OR {QUEUES} = :stored"
                ))
                .value(":changed", Attribute::json(&changed))
                .value(":stored", Attribute::json(&stored));
            let Written::Refused(met) = self.table.write(write).await? else {
                break;
            };
            stored = cached_in(met.first().and_then(|(_, item)| item.as_ref()), QUEUES);
        }
        Ok(())
    }

    /// Stores the cache, the health and the window of `memory`, each if it differs from `stored`.
    pub async fn save_memory(
        &self,
        board: &BoardId,
        memory: &BoardMemory,
        stored: &BoardMemory,
    ) -> Result<(), StoreError> {
        let mut parts = Vec::new();
        if memory.cache != stored.cache {
            let cache = Attribute::json(&memory.cache);
            if cache.bytes().len() <= MAX_CACHE_BYTES {
                parts.push((BODY, cache));
            } else {
                tracing::warn!(%board, "store: the cache of {board} is too large for an item, so each pass reads afresh");
            }
        }
        if memory.health != stored.health {
            parts.push((HEALTH, Attribute::json(&memory.health)));
        }
        if memory.window != stored.window {
            parts.push((WINDOW, Attribute::json(&memory.window)));
        }
        if parts.is_empty() {
            return Ok(());
        }
        let assignments = parts
            .iter()
            .map(|(name, _)| format!("#{name} = :{name}"))
            .join(", ");
        let mut write = Write::update(&memory_key(board), format!("SET {assignments}"));
        for (name, value) in parts {
            write = write
                .name(&format!("#{name}"), name)
                .value(&format!(":{name}"), value);
        }
        self.table.write(write).await.map(drop)
    }

    /// Forgets what the window of `board` was set to, so that the next pass over it sets it.
    pub async fn forget_window(&self, board: &BoardId) -> Result<(), StoreError> {
        let write = Write::update(&memory_key(board), format!("REMOVE {WINDOW}"));
        self.table.write(write).await.map(drop)
    }

    /// The station registry, as last read.
    pub async fn registry(&self) -> Result<Cached<Registry>, StoreError> {
        self.note("registry").await
    }

    pub async fn save_registry(&self, registry: &Cached<Registry>) -> Result<(), StoreError> {
        self.save_note("registry", registry).await
    }

    /// Every agent's load, as last read.
    pub async fn loads(&self) -> Result<Cached<Loads>, StoreError> {
        self.note("loads").await
    }

    pub async fn save_loads(&self, loads: &Cached<Loads>) -> Result<(), StoreError> {
        self.save_note("loads", loads).await
    }

    /// Stores those parts of `cache` that differ from `stored`, so that every function knows them after a cold start.
    pub async fn save_workspace(
        &self,
        cache: WorkspaceCache,
        stored: WorkspaceCache,
    ) -> Result<(), StoreError> {
        if cache.has_no_policy != stored.has_no_policy {
            self.save_note("no-policy", &cache.has_no_policy).await?;
        }
        if cache.hub_rests_until != stored.hub_rests_until {
            self.save_note("hub", &cache.hub_rests_until).await?;
        }
        Ok(())
    }

    /// About when the last `card.ready` came, for any board.
    pub async fn last_event(&self) -> Result<Option<Time>, StoreError> {
        self.note("last-event").await
    }

    pub async fn save_last_event(&self, at: Time) -> Result<(), StoreError> {
        self.save_note("last-event", &at).await
    }

    pub async fn refused_delivery(&self) -> Result<Option<RefusedDelivery>, StoreError> {
        self.note("refused-delivery").await
    }

    pub async fn save_refused_delivery(&self, refused: &RefusedDelivery) -> Result<(), StoreError> {
        self.save_note("refused-delivery", refused).await
    }

    /// Writes an item that nothing reads, to show that the table takes writes.
    pub async fn probe_write(&self, now: Time) -> Result<(), StoreError> {
        self.save_note("write-probe", &now).await
    }

    async fn note<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, StoreError> {
        Ok(cached_in(
            self.table.get(&workspace_key(name)).await?.as_ref(),
            BODY,
        ))
    }

    async fn save_note(&self, name: &str, note: &impl Serialize) -> Result<(), StoreError> {
        let body = Attribute::json(note);
        if body.bytes().len() > MAX_CACHE_BYTES {
            return Err(StoreError::new(
                format!("cache the {name}"),
                "it is too large for an item",
            ));
        }
        let item = Item::at(&workspace_key(name)).with(BODY, body);
        self.table.write(Write::put(item)).await.map(drop)
    }
}
