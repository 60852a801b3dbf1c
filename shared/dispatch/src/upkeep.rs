//! What a pass does once its holds are out: windows, warm caches, notes and counters.

use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use itertools::Itertools;
use placement::Time;
use placement::rules::DOUBT;
use store::StoreError;
use store::notes::BoardCache;

use crate::fetch::{Fetcher, bounded};
use crate::pass::Pass;
use crate::read::BoardRead;
use crate::signals::HISTORY_MAX_AGE;

/// The sweep keeps a board's caches warm for this long after it was active or opted in.
const WARM_FOR: Duration = Duration::from_mins(10);
/// An idle board's notes are rewritten this often, if only their times have changed.
const IDLE_NOTED_EVERY: Duration = Duration::from_mins(5);
/// A board's admin can change its window, so it is set again this often.
const WINDOW_SET_EVERY: Duration = Duration::from_hours(1);
const SAVES_IN_FLIGHT: usize = 16;

impl BoardRead {
    fn is_warm(&self, now: Time) -> bool {
        self.placing
            && now.since(
                self.notes
                    .active_at
                    .unwrap_or_default()
                    .max(self.board.updated_at),
            ) < WARM_FOR
    }

    fn is_worth_saving(&self, now: Time) -> bool {
        let (stages, stored) = (&self.notes.stages, &self.stored.stages);
        let only_read_again = stages.failure == stored.failure
            && stages.last() == stored.last()
            && self.notes
                == BoardCache {
                    stages: stages.clone(),
                    ..self.stored.clone()
                };
        let is_noted = stored
            .read_at()
            .is_some_and(|at| now.since(at) < IDLE_NOTED_EVERY);
        self.notes != self.stored && (self.is_warm(now) || !only_read_again || !is_noted)
    }
}

impl Fetcher<'_> {
    async fn sync_window(
        &self,
        BoardRead {
            board,
            placing,
            notes,
            ..
        }: &mut BoardRead,
    ) {
        let (id, wanted) = (&board.board_id, self.dispatcher.window_of(board, *placing));
        let oldest = match notes.window.last() {
            Some(set) if *set != wanted => self.now() + WINDOW_SET_EVERY,
            _ if *placing => board.updated_at.max(self.now() - WINDOW_SET_EVERY),
            // A pass that began before the opt-out may still have been opening the window.
            _ => board.updated_at + DOUBT,
        };
        let set = async {
            match self.dispatcher.suite.set_window(id, wanted).await {
                Err(error) if *placing || !error.is_gone() => Err(error),
                _ => Ok(wanted),
            }
        };
        self.refresh(&mut notes.window, oldest, id, set).await;
    }

    /// Refreshes whatever would be too old for a `card.ready` that comes before the next sweep has run.
    async fn warm(&self, read: &mut BoardRead, with_roster: bool) {
        let (id, settings) = (&read.board.board_id, &self.dispatcher.settings.pass);
        let lanes = read.notes.lanes();
        let BoardCache {
            roster,
            history,
            policy,
            ..
        } = &mut read.notes;
        history.retain(|key, _| lanes.iter().any(|lane| lane.key == *key));
        policy.retain(|key, _| settings.rules.policy && lanes.iter().any(|lane| lane.key == *key));
        let oldest_history =
            self.started_at - HISTORY_MAX_AGE.saturating_sub(2 * settings.sweep_every);
        futures::join!(
            OptionFuture::from(with_roster.then(|| self.refresh_roster(
                id,
                roster,
                self.started_at
            ))),
            self.refresh_history(id, history, &lanes, oldest_history),
            self.refresh_workspace(&lanes, self.started_at),
        );
        for lane in lanes.iter().filter(|_| settings.rules.policy) {
            let answers = policy.entry(lane.key.clone()).or_default();
            answers.retain(|_, answer| {
                answer.failure.is_some() || answer.since(self.oldest_cache()).is_some()
            });
            let rostered = roster
                .last()
                .into_iter()
                .flatten()
                .filter(|row| row.enabled)
                .map(|row| row.principal_id.clone());
            self.refresh_policy(
                (id, lane, None),
                answers,
                rostered.collect(),
                self.started_at,
            )
            .await;
        }
    }

    async fn save(&self) -> Result<(), StoreError> {
        let (store, workspace_cache, stored) = (
            &self.dispatcher.store,
            *self.workspace_cache(),
            self.stored.unwrap_or_default(),
        );
        if workspace_cache.has_no_policy != stored.has_no_policy {
            store
                .save_has_no_policy(workspace_cache.has_no_policy)
                .await?;
        }
        if workspace_cache.hub_rests_until != stored.hub_rests_until {
            store.save_hub_rest(workspace_cache.hub_rests_until).await?;
        }
        if let Some((registry, true)) = self.registry.get() {
            store.save_registry(registry).await?;
        }
        if let Some((loads, true)) = self.loads.get() {
            store.save_loads(loads).await?;
        }
        Ok(())
    }
}

impl Pass<'_> {
    /// None of this can fail the pass: the next one makes up for it.
    pub async fn keep_up(&mut self, roster_budget: Option<usize>) {
        let (fetcher, now) = (&self.fetcher, self.now());
        join_all(
            self.boards
                .values_mut()
                .filter(|board| board.whole)
                .map(|board| fetcher.sync_window(board))
                .collect_vec(),
        )
        .await;

        let just_read =
            |board: &BoardRead| board.notes.roster.read_at() >= Some(fetcher.started_at);
        let spent = self
            .boards
            .values()
            .filter(|board| just_read(board))
            .count();
        let budget = roster_budget.map_or(usize::MAX, |budget| budget.saturating_sub(spent));
        let warm = self
            .boards
            .values_mut()
            .filter(|board| board.whole && board.trouble.is_none() && board.is_warm(now));
        let oldest_first = warm.sorted_by_key(|board| board.notes.roster.read_at());
        join_all(
            oldest_first
                .enumerate()
                .map(|(rank, board)| fetcher.warm(board, rank < budget))
                .collect_vec(),
        )
        .await;
        if roster_budget.is_some() {
            self.note_rivals();
        }

        let store = &self.dispatcher.store;
        let changed = self
            .boards
            .iter()
            .filter(|(_, board)| board.is_worth_saving(now));
        let saves = changed
            .map(|(id, board)| store.save_notes(id, &board.notes))
            .collect_vec();
        let saves = bounded(saves, SAVES_IN_FLIGHT);
        let (notes, workspace, counted) =
            futures::join!(saves, self.fetcher.save(), store.count(&self.events));
        if let Some(error) = notes
            .into_iter()
            .chain([workspace, counted])
            .find_map(Result::err)
        {
            tracing::warn!("loop: notes or counters not stored: {error}");
        }
    }
}
