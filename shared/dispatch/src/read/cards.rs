//! The first half of a board's read: its cards, from its snapshot or one by one.

use std::collections::BTreeMap;

use futures::future::{OptionFuture, join_all};
use itertools::Itertools;
use placement::{
    BoardId, BoardSnapshot, CardId, CardRef, CardState, NotReady, PAST_CARDS, Stage, Time,
};
use store::StoreError;
use store::cache::{BoardCache, Cached};
use store::health::{Dependency, Fault};
use suite::Keep;

use super::board::BoardReading;
use super::large::LARGE_FROM_BYTES;
use super::reader::Reader;
use super::signals::Need;
use crate::monitor::{Monitor, suite_fault};

/// A card to read by itself.
pub(super) struct WantedCard {
    pub state: CardState,
    pub announced_at: Option<Time>,
}

impl BoardReading<'_> {
    pub async fn whole_board(mut self) -> Self {
        let reader = self.reader;
        let id = self.id.clone();
        let read = async {
            let results = reader.results(&id, self.read.placing);
            let (seen, results) = futures::join!(Box::pin(self.see_board()), results);
            self.take_in_results(results);
            seen?;
            Box::pin(self.complete()).await
        };
        if let Err(error) = read.await {
            self.fail_on_table(&error);
        }
        self
    }

    pub async fn single_cards(mut self, cards: BTreeMap<CardId, WantedCard>) -> Self {
        let reader = self.reader;
        let id = self.id.clone();
        let read = async {
            let results = reader.results(&id, self.read.placing && self.read.counts.is_none());
            let (seen, results) = futures::join!(Box::pin(self.see_cards(cards)), results);
            self.take_in_results(results);
            seen?;
            Box::pin(self.complete()).await
        };
        if let Err(error) = read.await {
            self.fail_on_table(&error);
        }
        self
    }

    async fn see_board(&mut self) -> Result<(), StoreError> {
        let reader = self.reader;
        let mut states = reader.sources.board_states(&self.id).await?;
        if states.is_empty() && (!self.read.placing || reader.may_skip(&self.read)) {
            return Ok(());
        }
        let keep = Keep {
            named: states.keys().cloned().collect(),
            past: PAST_CARDS,
            ..Keep::live()
        };
        let BoardCache {
            stages, members, ..
        } = &mut self.read.cache;
        // The leases tell whether a roster could matter. An idle board has none worth reading.
        let members = if states.is_empty() { &[][..] } else { members };
        let (snapshot, agents) = futures::join!(
            reader.snapshot(&self.id, &self.read.monitor, &keep, stages),
            reader.sources.agents(members)
        );
        self.agents = agents?;
        if self.read.monitor.is_failing(&Dependency::Board) {
            self.failed = Some(self.read.monitor.outcome(Dependency::Board));
        }
        let Some((snapshot, read_at)) = snapshot else {
            return Ok(());
        };
        self.read.cache.swept_at = Some(read_at);
        self.read.cache.is_large = snapshot.bytes >= LARGE_FROM_BYTES;
        self.read.cache.name = snapshot.name.or(self.read.cache.name.take());
        self.read.sample_card = snapshot
            .past
            .iter()
            .chain(&snapshot.cards)
            .next()
            .map(|card| card.id.clone());
        self.note_unreadable(&snapshot.unreadable);
        self.read.past = snapshot.past;

        for card in snapshot.cards {
            let state = states.remove(&card.id).unwrap_or_default();
            let in_window = card.in_window;
            let seen = self.add_card(card.id.clone(), state, Some(card), read_at);
            seen.not_ready = seen
                .not_ready
                .or(snapshot.over_budget.then_some(NotReady::OverBudget));
            let is_new = seen.not_ready.is_none() && !seen.is_on_same_visit();
            self.read.unannounced += usize::from(in_window && is_new);
        }
        for (id, state) in states {
            if !snapshot.unreadable.contains(&id) {
                self.add_card(id, state, None, read_at);
            }
        }
        Ok(())
    }

    fn note_unreadable(&self, unreadable: &[CardId]) {
        let Some(first) = unreadable.first() else {
            return self.read.monitor.worked(Dependency::CardRows);
        };
        let fault = Fault::new(
            format!(
                "SuperPipeline lists {} cards that we cannot make sense of, such as {first}",
                unreadable.len()
            ),
            "Those cards are left to pull. The log names the field that is wrong.",
        );
        self.read.monitor.failed(Dependency::CardRows, fault);
    }

    /// A card with no hold of ours is probably due, so all that a decision needs is read along with it.
    async fn see_cards(&mut self, cards: BTreeMap<CardId, WantedCard>) -> Result<(), StoreError> {
        let reader = self.reader;
        let id = &self.id;
        let placing = self.read.placing;
        let looks_due = |card: &WantedCard| placing && card.state.holds().is_none();
        let any_due = cards.values().any(looks_due);
        let need = Need {
            oldest: self.oldest_load(),
            priority: self.priority(true),
        };
        let lanes = self.read.cache.lanes();
        let oldest_stages = reader.oldest_stages(&self.read);
        let monitor = &self.read.monitor;
        let BoardCache {
            stages,
            roster,
            members,
            ..
        } = &mut self.read.cache;
        let holders = cards
            .values()
            .flat_map(|card| card.state.open())
            .map(|open| &open.agent);
        let members = if any_due { &members[..] } else { &[] };
        let agents = holders.chain(members).cloned().collect_vec();

        let may_ask = monitor.may_try(&Dependency::Eligibility, reader.now());
        let mut reads = Vec::new();
        for (card, wanted) in cards {
            let with_eligibility = may_ask && looks_due(&wanted);
            reads.push(async move {
                let at = CardRef::new(id, &card);
                let eligibility =
                    OptionFuture::from(with_eligibility.then(|| reader.sources.eligibility(&at)));
                let runs =
                    OptionFuture::from(with_eligibility.then(|| reader.earlier_runs(&at, monitor)));
                let (seen, eligibility, runs) =
                    futures::join!(reader.sources.card(&at), eligibility, runs);
                (card, wanted, seen, eligibility, runs.flatten())
            });
        }
        // While the snapshot cannot be read, the last known stages serve, and only sweeps try it again.
        let can_do_without = stages.last().is_some() && monitor.was_failing(&Dependency::Board);
        let wants_stages = stages.since(oldest_stages).is_none() && !can_do_without;
        let keep = Keep::default();
        let (reads, agents, ..) = futures::join!(
            join_all(reads),
            reader.sources.agents(&agents),
            OptionFuture::from(wants_stages.then(|| reader.snapshot(id, monitor, &keep, stages))),
            OptionFuture::from(any_due.then(|| reader.refresh_roster(id, monitor, roster, need))),
            OptionFuture::from(any_due.then(|| reader.refresh_workspace(monitor, &lanes, need))),
        );

        for (card, wanted, (seen, read_at), eligibility, runs) in reads {
            self.eligibility
                .extend(eligibility.map(|(answer, _)| (card.clone(), answer)));
            let monitor = &self.read.monitor;
            let seen = match seen {
                Err(error) if !error.is_gone() => {
                    let outcome =
                        monitor.failed(Dependency::Cards, suite_fault(&error, reader.now()));
                    self.failed_cards.insert(card, outcome);
                    continue;
                }
                seen => seen.ok(),
            };
            monitor.worked(Dependency::Cards);
            if seen.is_some() && self.read.cache.stages.last().is_none() {
                self.failed_cards
                    .insert(card, monitor.outcome(Dependency::Board));
            } else {
                self.add_card(card.clone(), wanted.state, seen, read_at)
                    .announced_at = wanted.announced_at;
                if let Some(runs) = runs {
                    self.add_runs(&card, runs);
                }
            }
        }
        self.agents = agents?;
        Ok(())
    }
}

impl Reader<'_> {
    /// Reads a board, and caches its stages. One that is gone has no cards.
    async fn snapshot(
        &self,
        board: &BoardId,
        monitor: &Monitor,
        keep: &Keep,
        stages: &mut Cached<Vec<Stage>>,
    ) -> Option<(BoardSnapshot, Time)> {
        if !monitor.may_try(&Dependency::Board, self.now()) {
            return None;
        }
        let (answer, read_at) = self.sources.board(board, keep).await;
        let is_gone = answer.as_ref().is_err_and(|error| error.is_gone());
        let Some(snapshot) = monitor.note(Dependency::Board, answer, self.now()) else {
            return is_gone.then(|| (BoardSnapshot::default(), read_at));
        };
        stages.read = Some((snapshot.stages.clone(), read_at));
        Some((snapshot, read_at))
    }
}
