//! Keeps each board's advice up to date, from the table alone: it calls and changes nothing upstream.

mod board;
mod memory;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dispatch::PassSettings;
use effects::{Clock, Time};
use futures::{StreamExt, stream};
use memory::BoardMemory;
use placement::rules::seconds;
use placement::{Board, BoardId, Rules};
use settings::{Metrics, Reader, Unit};
use store::{Store, StoreError};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

const BOARDS_IN_FLIGHT: usize = 16;
/// Kept back from an invocation's time, to say which boards it did not finish.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);

/// How often advice is made, and from what.
#[derive(Clone, Debug)]
pub struct AdviceSettings {
    every: Duration,
    window: Duration,
    stall_after: Duration,
    rules: Rules,
}

impl AdviceSettings {
    /// Reads the section.
    pub fn read(reader: &mut Reader) -> Self {
        Self {
            every: seconds(reader.number("SUPERDISPATCH_SUGGEST_EVERY_SECONDS", 0..=86_400, 0)),
            window: Duration::from_hours(
                reader
                    .number("SUPERDISPATCH_SUGGEST_WINDOW_HOURS", 1..=720, 24)
                    .into(),
            ),
            stall_after: Duration::from_mins(
                reader
                    .number("SUPERDISPATCH_STALL_MINUTES", 1..=1440, 30)
                    .into(),
            ),
            rules: PassSettings::read(reader).rules,
        }
    }
}

/// Why some advice was left as it was.
#[derive(Debug, thiserror::Error)]
pub enum Unadvised {
    /// Nothing could be done.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The other boards' advice is up to date.
    #[error("the advice of {0} boards is out of date: the log says why")]
    Boards(u64),
}

/// The function. While it is warm it remembers the decisions that it has read, and reads only newer ones.
#[derive(Clone, Debug)]
pub struct Adviser {
    settings: AdviceSettings,
    store: Store,
    clock: Clock,
    metrics: Metrics,
    memory: Arc<Mutex<HashMap<BoardId, BoardMemory>>>,
}

impl Adviser {
    /// An adviser that has read nothing yet.
    pub fn new(settings: AdviceSettings, store: Store, clock: Clock, metrics: Metrics) -> Self {
        Self {
            settings,
            store,
            clock,
            metrics,
            memory: Arc::default(),
        }
    }

    /// Advises, unless that was last done less than `SUGGEST_EVERY_SECONDS` ago.
    pub async fn on_schedule(&self, deadline: Time) -> Result<(), Unadvised> {
        let every = self.settings.every;
        if every.is_zero() || self.store.take_advice_turn(self.clock.now(), every).await? {
            self.advise(deadline).await?;
        }
        Ok(())
    }

    /// Brings every board's advice up to date. Each stands alone: one that fails keeps the advice that it had.
    pub async fn advise(&self, deadline: Time) -> Result<(), Unadvised> {
        let mut memory = self.memory.lock().await;
        let now = self.clock.now();
        let stop = Instant::now() + (deadline - TIME_TO_REPORT).since(now);
        let (boards, registry) = futures::try_join!(self.store.boards(), self.store.registry())?;

        let registry = registry.last();
        let runs: Vec<_> = (boards
            .iter()
            .map(|board| (board, memory.remove(&board.board_id).unwrap_or_default())))
        .map(|(board, mut remembered)| async move {
            let result =
                timeout_at(stop, self.refresh(board, &mut remembered, registry, now)).await;
            let result = result.unwrap_or_else(|_| {
                Err(StoreError::new(
                    "finish",
                    "time ran out: the next run goes on",
                ))
            });
            (board, remembered, result)
        })
        .collect();
        let (mut runs, mut failed) = (stream::iter(runs).buffer_unordered(BOARDS_IN_FLIGHT), 0);
        while let Some((
            Board {
                board_id, enabled, ..
            },
            remembered,
            result,
        )) = runs.next().await
        {
            memory.extend(enabled.then(|| (board_id.clone(), remembered)));
            if let Err(error) = result {
                tracing::error!("advice: {board_id}: {error}");
                failed += 1;
            }
        }

        self.metrics
            .record("AdviceBoardsFailed", Unit::Count, failed);
        self.metrics.flush(self.clock.now());
        if failed == 0 {
            Ok(())
        } else {
            Err(Unadvised::Boards(failed))
        }
    }
}
