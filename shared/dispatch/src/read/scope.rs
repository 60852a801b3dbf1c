//! Reads a scope into the pass's snapshot, many boards at once. One that cannot be read leaves the others alone.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use itertools::Itertools;
use placement::rules::CLOCK_ALLOWANCE;
use placement::{CardRef, CardState, DecisionId, Hold, Phase, Snapshot};
use store::StoreError;
use store::cache::BoardCache;

use super::board::{BoardReading, Freshness};
use super::cards::WantedCard;
use super::reader::Reader;
use crate::pass_state::{BoardRead, PassState};
use crate::{Announcement, Purpose, Scope};

/// A board's snapshot and eligibility can be megabytes each, so only this many are worked on at once.
const BOARDS_AT_ONCE: usize = 64;

/// Whether an earlier pass has done all that the event calls for: it is a repeat, or it was long in the queue.
fn is_answered(event: &Announcement, state: &CardState, cache: &BoardCache) -> bool {
    let is_same_stage = state
        .visit
        .as_ref()
        .is_some_and(|visit| visit.stage == event.stage);
    let is_repeat = is_same_stage
        && state.announced_at >= Some(event.ready_at)
        && state.phase != Phase::Undecided;
    let is_overtaken = event
        .heard_at
        .is_some_and(|at| cache.swept_at > Some(at + CLOCK_ALLOWANCE));
    is_repeat || is_overtaken
}

impl Reader<'_> {
    /// The first read of a pass. It fails only if the table does before anything is known.
    pub async fn read(&self, scope: &Scope, pass: &mut PassState) -> Result<(), StoreError> {
        let freshness = if self.purpose == Purpose::Why {
            Freshness::Fresh
        } else {
            Freshness::Cached
        };
        self.read_scope(scope, freshness, pass).await
    }

    /// A later read, of `cards`, with rosters no older than the pass. After a lost race the agents are read too.
    pub async fn read_again(
        &self,
        cards: &BTreeSet<CardRef>,
        lost_a_race: bool,
        pass: &mut PassState,
    ) -> Result<(), StoreError> {
        if lost_a_race {
            let agents = pass.snapshot.agents.keys().cloned().sorted().collect_vec();
            pass.snapshot.agents = self.sources.agents(&agents).await?;
        }
        if cards.is_empty() {
            return Ok(());
        }
        let scope = Scope {
            cards: cards.iter().cloned().collect(),
            ..Scope::default()
        };
        self.read_scope(&scope, Freshness::Fresh, pass).await
    }

    async fn read_scope(
        &self,
        scope: &Scope,
        freshness: Freshness,
        pass: &mut PassState,
    ) -> Result<(), StoreError> {
        let cards = scope
            .cards
            .iter()
            .chain(scope.announced.keys())
            .cloned()
            .collect_vec();
        let boards = scope
            .boards
            .iter()
            .chain(cards.iter().map(|card| &card.board_id));
        let opening = self
            .sources
            .opening(&boards.unique().cloned().collect_vec(), &cards)
            .await?;
        self.learn_workspace(opening.workspace);
        let mut states = opening
            .cards
            .into_iter()
            .into_group_map_by(|(card, _)| card.board_id.clone());

        let mut readings: Vec<BoxFuture<'_, BoardReading<'_>>> = Vec::new();
        let mut rivals = BTreeSet::new();
        for (id, (board, memory)) in opening.boards {
            let whole = scope.boards.contains(&id);
            let mut wanted = BTreeMap::new();
            for (card, state) in states.remove(&id).unwrap_or_default() {
                let event = scope.announced.get(&card);
                if scope.cards.contains(&card)
                    || event.is_some_and(|event| !is_answered(event, &state, &memory.cache))
                {
                    let announced_at = event.map(|event| event.ready_at);
                    wanted.insert(
                        card.card_id,
                        WantedCard {
                            state,
                            announced_at,
                        },
                    );
                }
            }
            if !whole && wanted.is_empty() {
                continue;
            }
            let mut read = pass
                .boards
                .remove(&id)
                .unwrap_or_else(|| BoardRead::new(board.clone(), memory, self.purpose));
            read.placing = board.is_placing(opening.pause.as_ref(), self.now());
            read.board = board;
            read.whole |= whole;
            if read.whole {
                pass.snapshot.queues.remove(&id);
            } else {
                pass.snapshot
                    .queues
                    .insert(id.clone(), read.stored.queues.clone());
                rivals.extend(read.cache.rivals.iter().cloned());
            }
            let reading = BoardReading::new(self, read, freshness);
            readings.push(if whole {
                reading.whole_board().boxed()
            } else {
                reading.single_cards(wanted).boxed()
            });
        }
        let rivals = rivals
            .into_iter()
            .filter(|rival| !pass.snapshot.queues.contains_key(rival))
            .collect_vec();
        let readings = stream::iter(readings)
            .buffer_unordered(BOARDS_AT_ONCE)
            .collect::<Vec<_>>()
            .boxed();
        let (readings, rivals) = futures::join!(readings, self.sources.queues(&rivals));

        for reading in readings {
            reading.add_to(pass);
        }
        // Without the rivals' queues this pass is less fair, and no less safe.
        for (id, queues) in rivals.unwrap_or_default() {
            if !pass.boards.contains_key(&id) {
                pass.snapshot.queues.insert(id, queues);
            }
        }
        self.find_foreign_holds(&mut pass.snapshot).await;
        Ok(())
    }

    async fn find_foreign_holds(&self, snapshot: &mut Snapshot) {
        let Some(us) = self.sources.principal() else {
            return;
        };
        let mut suspects = BTreeMap::new();
        for (card, seen) in &snapshot.cards {
            if let Some(hold) = seen.card().and_then(|card| card.hold.as_ref())
                && hold.reserved_by.as_ref() == Some(&us)
                && seen.shown_hold().is_none()
            {
                suspects.insert(card.clone(), hold.clone());
            }
        }
        // A hold that another pass of ours made since the states were read has its decision in the table.
        let decision_of = |hold: &Hold| hold.decision_id.as_ref()?.parse::<DecisionId>().ok();
        let ids = suspects.values().filter_map(decision_of).collect_vec();
        if let Ok(known) = self.sources.known_decisions(&ids).await {
            suspects.retain(|_, hold| decision_of(hold).is_none_or(|id| !known.contains(&id)));
            snapshot.foreign_holds = suspects;
        }
    }
}
