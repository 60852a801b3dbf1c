//! The states of cards and agents. Each carries a version, on which every write to it is conditional.

use std::collections::{BTreeMap, HashMap};

use aws::{Attribute, Consistency, Item, Key, Query, Tried, Write};
use placement::{AgentId, AgentState, BoardId, CardId, CardRef, CardState, Lease, Stop, Version};
use serde::Serialize;

use crate::{BODY, Store, StoreError, contended};

const VERSION: &str = "version";
const CARD_PREFIX: &str = "card_";
const DRAINS: &str = "drains";

/// A board's partition holds its cards' states, its notes and its turn.
pub(crate) fn board_key(board: &BoardId, sort: &str) -> Key {
    Key::new(board.as_str(), sort)
}

pub(crate) fn card_key(card: &CardRef) -> Key {
    board_key(&card.board_id, card.card_id.as_str())
}

pub(crate) fn agent_key(agent: &AgentId) -> Key {
    Key::new(format!("agent#{agent}"), "agent")
}

pub(crate) fn version_of(item: &Item) -> Version {
    item.number(VERSION)
        .map_or(Version::Absent, Version::Written)
}

pub(crate) fn card_state(item: Option<&Item>) -> Result<CardState, StoreError> {
    item.map_or(Ok(CardState::default()), |item| {
        Ok(CardState {
            version: version_of(item),
            ..item.json(BODY)?
        })
    })
}

/// Makes `write` conditional on its item being unchanged since it was read as `read`.
pub(crate) fn if_unchanged(write: Write, read: Version) -> Write {
    let read = match read {
        Version::Absent => None,
        Version::Written(number) => Some(Attribute::number(number)),
    };
    write.only_if_unchanged(VERSION, read)
}

pub(crate) fn put_state(key: &Key, state: &impl Serialize, read: Version, version: u64) -> Write {
    let item = Item::at(key)
        .with(BODY, Attribute::json(state))
        .with(VERSION, Attribute::number(version));
    if_unchanged(Write::put(item), read)
}

impl Store {
    /// The states of `cards`. One with nothing stored has the default state.
    pub async fn card_states(
        &self,
        cards: &[CardRef],
    ) -> Result<HashMap<CardRef, CardState>, StoreError> {
        let items = self
            .table
            .get_many(cards.iter().map(card_key), Consistency::Strong)
            .await?;
        cards
            .iter()
            .map(|card| Ok((card.clone(), card_state(items.get(&card_key(card)))?)))
            .collect()
    }

    /// The states of all the cards of `board` that have one: those that are held, wait or are left to pull.
    pub async fn board_states(
        &self,
        board: &BoardId,
    ) -> Result<BTreeMap<CardId, CardState>, StoreError> {
        let items = self
            .table
            .query(&Query::partition(board.as_str()).prefixed(CARD_PREFIX))
            .await?;
        let card = |item: &Item| {
            item.key()
                .sort
                .parse()
                .map_err(|error| StoreError::new(format!("read item {}", item.key()), error))
        };
        items
            .iter()
            .map(|item| Ok((card(item)?, card_state(Some(item))?)))
            .collect()
    }

    /// The states of `agents`. One with nothing stored has the default state.
    pub async fn agents(
        &self,
        agents: &[AgentId],
    ) -> Result<HashMap<AgentId, AgentState>, StoreError> {
        let items = self
            .table
            .get_many(agents.iter().map(agent_key), Consistency::Strong)
            .await?;
        let state = |agent| match items.get(&agent_key(agent)) {
            Some(item) => Ok(item.json::<AgentState>(BODY)?.read_as(version_of(item))),
            None => Ok::<_, StoreError>(AgentState::default()),
        };
        agents
            .iter()
            .map(|agent| Ok((agent.clone(), state(agent)?)))
            .collect()
    }

    /// Drains `agent`, or with `None` lifts its drain.
    pub async fn set_drain(&self, agent: &AgentId, drain: Option<Stop>) -> Result<(), StoreError> {
        let key = Key::new(DRAINS, agent.as_str());
        let listing = match &drain {
            Some(drain) => Write::put(Item::at(&key).with(BODY, Attribute::json(drain))),
            None => Write::delete(&key),
        };
        self.change_agent(agent, |state| state.drain.clone_from(&drain), Some(listing))
            .await
            .map(drop)
    }

    /// Every drain, ended ones too, by agent.
    pub async fn drains(&self) -> Result<Vec<(AgentId, Stop)>, StoreError> {
        let items = self.table.query(&Query::partition(DRAINS)).await?;
        items
            .iter()
            .map(|item| Ok((item.key().sort.as_str().into(), item.json(BODY)?)))
            .collect()
    }

    /// Counts a hold that another dispatcher made as `agent`'s one hold.
    pub async fn cover_hold(
        &self,
        agent: &AgentId,
        lease: &Lease,
    ) -> Result<AgentState, StoreError> {
        self.change_agent(agent, |state| state.cover(lease), None)
            .await
    }

    async fn change_agent(
        &self,
        agent: &AgentId,
        change: impl Fn(&mut AgentState),
        along: Option<Write>,
    ) -> Result<AgentState, StoreError> {
        let attempt = |()| async {
            let mut states = self.agents(std::slice::from_ref(agent)).await?;
            let read = states.remove(agent).unwrap_or_default();
            let mut state = read.clone();
            change(&mut state);
            if state == read {
                return Ok(Tried::Done(state));
            }
            let version = self.chance.draw();
            let mut writes = vec![put_state(&agent_key(agent), &state, read.version, version)];
            writes.extend(along.clone());
            let written = self.table.transact(writes).await?;
            Ok(written.done_with(state.read_as(Version::Written(version))))
        };
        let state = self.table.retry_races((), attempt).await?;
        state.ok_or_else(|| contended(format!("change agent {agent}")))
    }
}
