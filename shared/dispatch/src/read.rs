//! The read: the cards' states first, and only then what the suite shows of them.
//!
//! That order is what lets a read prove that a hold is gone.

use std::collections::{BTreeMap, HashMap};

use futures::future::{OptionFuture, join_all};
use itertools::Itertools;
use placement::{
    AgentId, AgentState, Board, BoardId, BoardSnapshot, Card, CardId, CardRef, CardSnapshot,
    CardState, Eligibility, NotReady, Observation, Stage, Time,
};
use store::StoreError;
use store::notes::{BoardCache, Cached};
use suite::{Keep, SuiteError};

use crate::fetch::{Fetcher, WorkspaceCache, bounded};
use crate::pass::{Pass, Scope};

/// A board's snapshot and eligibility can be megabytes each, so only this many are worked on at once.
const BOARDS_AT_ONCE: usize = 64;

/// Whether a single card's pass may use a cached roster. A whole board's never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freshness {
    Cached,
    Fresh,
}

/// What a pass knows of one board, besides its cards.
#[derive(Debug)]
pub(crate) struct BoardRead {
    pub board: Board,
    pub placing: bool,
    /// Whether all its cards were read, or only some.
    pub whole: bool,
    pub notes: BoardCache,
    /// The notes as the table had them.
    pub stored: BoardCache,
    /// The timers that its cards had when they were read.
    pub wakes: HashMap<CardId, Time>,
    /// Why it, or a card of it, could not be read.
    pub trouble: Option<String>,
}

/// The read of one board, under way.
pub(crate) struct Reading<'a> {
    pub fetcher: &'a Fetcher<'a>,
    pub id: BoardId,
    pub read: BoardRead,
    pub freshness: Freshness,
    pub cards: BTreeMap<CardId, CardSnapshot>,
    pub agents: HashMap<AgentId, AgentState>,
    /// Eligibility that was read together with its card.
    pub eligibility: HashMap<CardId, Result<Eligibility, SuiteError>>,
    /// The cards that could not be read, wholly or in part.
    pub unfinished: Vec<CardId>,
}

impl Pass<'_> {
    /// Adds `scope` to the view. A board that cannot be read leaves the others alone.
    pub async fn read(&mut self, scope: &Scope, freshness: Freshness) -> Result<(), StoreError> {
        let store = &self.dispatcher.store;
        let ids = scope
            .boards
            .iter()
            .chain(scope.cards.iter().map(|card| &card.board_id))
            .unique()
            .cloned()
            .collect_vec();
        let opening = store.opening(&ids, &scope.cards).await?;
        if self.fetcher.stored.is_none() {
            let stored = WorkspaceCache {
                has_no_policy: opening.has_no_policy,
                hub_rests_until: opening.hub_rests_until,
            };
            *self.fetcher.workspace_cache() = *self.fetcher.stored.insert(stored);
        }
        let mut states = opening
            .cards
            .into_iter()
            .map(|(card, state)| (card.board_id, (card.card_id, state)))
            .into_group_map();

        let (mut readings, mut rivals) = (Vec::new(), Vec::new());
        for (id, (board, notes)) in opening.boards {
            let (whole, placing) = (
                scope.boards.contains(&id),
                board.is_placing(opening.pause.as_ref(), self.now()),
            );
            if !whole {
                rivals.extend(
                    notes
                        .rivals
                        .iter()
                        .filter(|rival| !self.rivals.contains_key(*rival))
                        .cloned(),
                );
            }
            let read = match self.boards.remove(&id) {
                Some(earlier) => BoardRead {
                    board,
                    placing,
                    ..earlier
                },
                None => BoardRead {
                    board,
                    placing,
                    whole,
                    stored: notes.clone(),
                    notes,
                    wakes: HashMap::new(),
                    trouble: None,
                },
            };
            let cards = states
                .remove(&id)
                .filter(|_| !whole)
                .map(BTreeMap::from_iter);
            readings.push(Reading::new(&self.fetcher, id, read, freshness).run(cards));
        }
        let (readings, rivals) =
            futures::join!(bounded(readings, BOARDS_AT_ONCE), store.notes(&rivals));
        self.rivals.extend(rivals.unwrap_or_default());

        for Reading {
            id,
            read,
            cards,
            agents,
            unfinished,
            ..
        } in readings
        {
            self.report
                .unfinished
                .extend(unfinished.iter().map(|card| CardRef::new(&id, card)));
            let mut view = self.view();
            view.cards.extend(
                cards
                    .into_iter()
                    .map(|(card, seen)| (CardRef::new(&id, &card), seen)),
            );
            view.agents.extend(agents);
            drop(view);
            self.boards.insert(id, read);
        }
        self.cover_foreign_holds().await;
        Ok(())
    }
}

impl<'a> Reading<'a> {
    fn new(fetcher: &'a Fetcher<'a>, id: BoardId, read: BoardRead, freshness: Freshness) -> Self {
        let freshness = if read.whole {
            Freshness::Fresh
        } else {
            freshness
        };
        Self {
            fetcher,
            id,
            read,
            freshness,
            cards: BTreeMap::new(),
            agents: HashMap::new(),
            eligibility: HashMap::new(),
            unfinished: Vec::new(),
        }
    }

    /// Reads `cards`, whose states are given, or else the whole board.
    async fn run(mut self, cards: Option<BTreeMap<CardId, CardState>>) -> Self {
        let seen = match cards {
            Some(cards) => Box::pin(self.see_cards(cards)).await,
            None => Box::pin(self.see_board()).await,
        };
        if let Err(error) = async { seen.and(Box::pin(self.complete()).await) }.await {
            tracing::warn!(board = %self.id, "loop: {} skipped: {error}", self.id);
            self.unfinished
                .extend(std::mem::take(&mut self.cards).into_keys());
            self.read.trouble = Some(error.to_string());
        }
        self
    }

    async fn see_board(&mut self) -> Result<(), StoreError> {
        let mut states = self.fetcher.dispatcher.store.board_states(&self.id).await?;
        if !self.read.placing && states.is_empty() {
            return Ok(());
        }
        let keep = Keep {
            named: states.keys().cloned().collect(),
            ..Keep::live()
        };
        let (answer, read_at) = self
            .fetcher
            .snapshot(&self.id, keep, &mut self.read.notes.stages)
            .await;
        self.read.trouble = self
            .read
            .notes
            .stages
            .failure
            .as_ref()
            .map(|failure| failure.cause.clone());
        let Some(snapshot) = answer else {
            return Ok(());
        };
        self.read.notes.name = snapshot.name.or(self.read.notes.name.take());
        for card in snapshot.cards {
            let not_ready = self
                .not_ready(&card)
                .or(snapshot.over_budget.then_some(NotReady::OverBudget));
            let state = states.remove(&card.id);
            // Most of a snapshot is finished cards.
            if state.is_some() || not_ready.is_none() || card.hold.is_some() {
                self.add(
                    card.id.clone(),
                    state.unwrap_or_default(),
                    Observation::Seen(Box::new(card)),
                    read_at,
                    not_ready,
                );
            }
        }
        for (id, state) in states
            .into_iter()
            .filter(|(id, _)| !snapshot.unreadable.contains(id))
        {
            self.add(id, state, Observation::Gone, read_at, None);
        }
        Ok(())
    }

    /// A card with no hold of ours is probably due, so all that a decision needs is read along with it.
    async fn see_cards(&mut self, cards: BTreeMap<CardId, CardState>) -> Result<(), StoreError> {
        let (fetcher, id, oldest) = (self.fetcher, &self.id, self.oldest_load());
        let (suite, placing) = (&fetcher.dispatcher.suite, self.read.placing);
        let looks_due = |state: &CardState| placing && state.open.is_empty();
        let any_due = cards.values().any(looks_due);
        let lanes = self.read.notes.lanes();
        let BoardCache {
            stages,
            roster,
            members,
            eligibility,
            ..
        } = &mut self.read.notes;
        let may_ask = !fetcher.is_backing_off(eligibility);
        let holders = cards
            .values()
            .flat_map(|state| &state.open)
            .map(|open| &open.agent);
        let agents = holders
            .chain(members.iter().filter(|_| any_due))
            .cloned()
            .collect_vec();

        let see = async |card: CardRef, state: CardState| {
            let eligibility =
                (may_ask && looks_due(&state)).then(|| fetcher.ask(suite.eligibility(&card)));
            let (seen, eligibility) = futures::join!(
                fetcher.ask(suite.card(&card)),
                OptionFuture::from(eligibility)
            );
            (card.card_id, state, seen, eligibility)
        };
        let observations = cards
            .into_iter()
            .map(|(card, state)| see(CardRef::new(id, &card), state))
            .collect_vec();
        let stale_stages = stages.since(fetcher.oldest_cache()).is_none();
        let (observations, agents, ..) = futures::join!(
            join_all(observations),
            fetcher.dispatcher.store.agents(&agents),
            OptionFuture::from(stale_stages.then(|| fetcher.snapshot(id, Keep::default(), stages))),
            OptionFuture::from(any_due.then(|| fetcher.refresh_roster(id, roster, oldest))),
            OptionFuture::from(any_due.then(|| fetcher.refresh_workspace(&lanes, oldest))),
        );

        for (card, state, (seen, read_at), eligibility) in observations {
            self.eligibility
                .extend(eligibility.map(|(answer, _)| (card.clone(), answer)));
            let stages_unread = self
                .read
                .notes
                .stages
                .failure
                .as_ref()
                .map(|failure| failure.cause.clone());
            match (seen, stages_unread) {
                (Err(error), _) if error.is_gone() => {
                    self.add(card, state, Observation::Gone, read_at, None)
                }
                (Err(error), _) => {
                    tracing::warn!(board = %self.id, %card, "loop: {} {card} unread: {error}", self.id);
                    self.skip(card, error.to_string());
                }
                (Ok(_), Some(cause)) => self.skip(card, cause),
                (Ok(seen), None) => {
                    let not_ready = self.not_ready(&seen);
                    self.add(
                        card,
                        state,
                        Observation::Seen(Box::new(seen)),
                        read_at,
                        not_ready,
                    );
                }
            }
        }
        self.agents = agents?;
        Ok(())
    }

    fn skip(&mut self, card: CardId, cause: String) {
        self.unfinished.push(card);
        self.read.trouble = Some(cause);
    }

    fn add(
        &mut self,
        id: CardId,
        state: CardState,
        observation: Observation,
        read_at: Time,
        not_ready: Option<NotReady>,
    ) {
        self.read
            .wakes
            .extend(state.wake.map(|wake| (id.clone(), wake)));
        let placing = self.read.placing;
        self.cards.insert(
            id,
            CardSnapshot {
                state,
                observation,
                read_at,
                placing,
                not_ready,
                pool: None,
                runs: None,
            },
        );
    }

    pub fn stage_of(&self, card: &Card) -> Option<&Stage> {
        self.read
            .notes
            .stages
            .last()?
            .iter()
            .find(|stage| stage.key == card.stage)
    }

    fn not_ready(&self, card: &Card) -> Option<NotReady> {
        card.not_ready(self.stage_of(card))
    }

    /// The time before which a roster or a load is too old for this read.
    pub fn oldest_load(&self) -> Time {
        match self.freshness {
            Freshness::Cached => self.fetcher.oldest_cache(),
            Freshness::Fresh => self.fetcher.started_at,
        }
    }
}

impl Fetcher<'_> {
    /// Reads a board, and notes its stages. One that is gone has no cards.
    async fn snapshot(
        &self,
        board: &BoardId,
        keep: Keep,
        stages: &mut Cached<Vec<Stage>>,
    ) -> (Option<BoardSnapshot>, Time) {
        if self.is_backing_off(stages) {
            return (None, self.now());
        }
        let (answer, read_at) = self.ask(self.dispatcher.suite.board(board, &keep)).await;
        match &answer {
            Ok(snapshot) => {
                *stages = Cached {
                    read: Some((snapshot.stages.clone(), read_at)),
                    failure: None,
                }
            }
            Err(error) => self.note_failure(stages, board, error),
        }
        (
            answer.map_or_else(|error| error.is_gone().then(BoardSnapshot::default), Some),
            read_at,
        )
    }
}
