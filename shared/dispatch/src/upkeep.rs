//! What a pass does once its holds are out: it counts runs, probes, keeps the windows, and stores what later passes need.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use itertools::Itertools;

use placement::{BoardId, Plan, PrincipalId, Time, WaitQueues};
use store::StoreError;
use store::cache::{BoardCache, BoardMemory};

use crate::Dispatcher;

use crate::pass_state::{BoardRead, PassState};
use crate::read::Reader;
use crate::records::count_new_runs;

/// An idle board's cache is rewritten this often, if only its times have changed.
const IDLE_SAVED_EVERY: Duration = Duration::from_mins(5);
const BOARDS_IN_FLIGHT: usize = 64;
const RIVALS_A_BOARD: usize = 32;

/// It fails only if a board's failures could not be stored. Whatever else fails, the next pass makes up for.
pub(crate) async fn keep_up(
    dispatcher: &Dispatcher,
    reader: &Reader<'_>,
    plan: &Plan,
    pass: &mut PassState,
) -> Result<(), StoreError> {
    // The queues go first: another pass may be about to give away an agent that these cards wait for.
    let mut queues = Vec::new();
    for (id, read) in &pass.boards {
        let is_all_decided = read.whole && !pass.outcomes.of_board(id).is_unfinished();
        let snapshot = &pass.snapshot;
        let update = move |queues: &mut _| snapshot.update_queues(id, queues, plan, is_all_decided);
        queues.push(
            dispatcher
                .store
                .change_queues(id, read.stored.queues.clone(), update)
                .boxed(),
        );
    }
    if let Some(error) = join_all(queues).await.into_iter().find_map(Result::err) {
        tracing::warn!("loop: wait queues not stored: {error}");
    }
    count_new_runs(dispatcher, pass).await;
    // When the budget is tight, the rosters that are the oldest get what there is.
    let swept = pass
        .boards
        .values_mut()
        .filter(|read| read.whole && read.placing);
    let oldest_first = swept.sorted_by_key(|read| read.cache.roster.read_at());
    join_all(
        oldest_first
            .map(|read| reader.probe_and_warm(read).boxed())
            .collect_vec(),
    )
    .await;
    if reader.purpose.is_sweep() {
        note_rivals(&mut pass.boards);
    }

    let saves = pass
        .boards
        .values()
        .map(|read| save_board(dispatcher, reader, read).boxed())
        .collect_vec();
    let saves = stream::iter(saves)
        .buffer_unordered(BOARDS_IN_FLIGHT)
        .collect::<Vec<_>>()
        .boxed();
    let (boards, workspace, counted) = futures::join!(
        saves,
        save_workspace(dispatcher, reader),
        dispatcher.store.count(&pass.events)
    );
    if let Err(error) = workspace.and(counted) {
        tracing::warn!("loop: caches or counters not stored: {error}");
    }
    boards.into_iter().collect()
}

async fn save_board(
    dispatcher: &Dispatcher,
    reader: &Reader<'_>,
    read: &BoardRead,
) -> Result<(), StoreError> {
    let id = &read.board.board_id;
    let now = dispatcher.now();
    // Only a pass over the whole board probes, so only it can tell that a failure is no longer met.
    let forget_before = if read.whole {
        reader.started_at - 2 * dispatcher.settings.pass.sweep_every
    } else {
        Time::default()
    };
    let mut window = read.stored.window;
    if read.whole {
        let loads = reader.loads.get().and_then(|loads| loads.cached.last());
        let health = read.monitor.health(forget_before, now);
        window = dispatcher
            .keep_window(read, &health, loads, reader.purpose)
            .await;
        window.unannounced = dispatcher.count_unannounced(read, window.unannounced).await;
    }
    let health = read.monitor.health(forget_before, now);
    read.monitor.log_changes(id, &health);
    let cache = if is_worth_saving(read, now) {
        &read.cache
    } else {
        &read.stored.cache
    };
    let memory = BoardMemory {
        cache: cache.clone(),
        queues: WaitQueues::default(),
        health,
        window,
    };
    match dispatcher
        .store
        .save_memory(id, &memory, &read.stored)
        .await
    {
        Err(error) if memory.health == read.stored.health => {
            tracing::warn!(board = %id, "loop: the cache of {id} was not stored: {error}");
            Ok(())
        }
        saved => saved,
    }
}

fn is_worth_saving(read: &BoardRead, now: Time) -> bool {
    let stored = &read.stored.cache;
    let with_stored_times = BoardCache {
        stages: stored.stages.clone(),
        swept_at: stored.swept_at,
        ..read.cache.clone()
    };
    let is_only_read_again =
        read.cache.stages.last() == stored.stages.last() && with_stored_times == *stored;
    let is_recent = stored
        .swept_at
        .is_some_and(|at| now.since(at) < IDLE_SAVED_EVERY);
    read.is_warm(now) || read.cache.is_large || !is_only_read_again || !is_recent
}

async fn save_workspace(dispatcher: &Dispatcher, reader: &Reader<'_>) -> Result<(), StoreError> {
    let store = &dispatcher.store;
    let workspace = *reader.workspace();
    store
        .save_workspace(
            workspace,
            reader.stored_workspace.get().copied().unwrap_or_default(),
        )
        .await?;
    if let Some(registry) = reader.registry.get().and_then(|read| read.refreshed()) {
        store.save_registry(registry).await?;
    }
    if let Some(loads) = reader.loads.get().and_then(|read| read.refreshed()) {
        store.save_loads(loads).await?;
    }
    Ok(())
}

/// Notes which boards of a sweep share agents. If there are too many, those with waiting cards come first.
fn note_rivals(boards: &mut BTreeMap<BoardId, BoardRead>) {
    let principals = |read: &BoardRead| {
        let rows = read.cache.roster.last().into_iter().flatten();
        rows.map(|row| row.principal_id.clone()).collect_vec()
    };
    let mut boards_of = HashMap::<PrincipalId, Vec<(bool, BoardId)>>::new();
    for (id, read) in boards.iter().filter(|(_, read)| read.placing) {
        for principal in principals(read) {
            boards_of
                .entry(principal)
                .or_default()
                .push((read.stored.queues.is_empty(), id.clone()));
        }
    }
    for (id, read) in boards {
        let principals = principals(read);
        let sharing = principals
            .iter()
            .filter_map(|principal| boards_of.get(principal))
            .flatten();
        let others = sharing
            .filter(|(_, other)| other != id)
            .unique()
            .sorted()
            .take(RIVALS_A_BOARD);
        read.cache.rivals = others.map(|(_, other)| other.clone()).sorted().collect();
    }
}
