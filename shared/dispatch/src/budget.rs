//! One budget of requests for each service, shared by all functions through the table.
//!
//! A request is allowed while the service's count for the last minute is under the ceiling of its priority. So as
//! the count rises, readers are refused first and cards that are due last.

use std::sync::Arc;
use std::time::Duration;

use effects::Clock;
use store::spending::{Spend, Spending};
use store::{Store, StoreError};
use tokio::sync::Mutex;

const SLOT_SECONDS: i64 = 10;
/// The current slot and these cover any minute that ends now, wherever the service's own minute begins.
const EARLIER_SLOTS: i64 = 6;

/// How long a refused reader should wait: by then the oldest slot has left the count.
pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(SLOT_SECONDS as u64);

/// Who is asking, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// A card whose event or timer has come.
    Due,
    /// A sweep that has a new card, or has gone without the answer for a minute.
    Overdue,
    Sweep,
    /// Keeping a cache warm.
    Background,
    /// A person's `plan` or `why`.
    Reader,
}

impl Priority {
    /// AgentPod allows 600 requests a minute. The last 30 are for `doctor`, advice, and clocks that differ.
    fn hub_ceiling(self) -> u32 {
        match self {
            Self::Due => 570,
            Self::Overdue => 500,
            Self::Sweep => 400,
            Self::Background => 250,
            Self::Reader => 150,
        }
    }
}

/// SuperPipeline states no limit, so placing is not counted. This many reads of a board or a card are for readers.
const PIPELINE_READERS_CEILING: u32 = 2_000;

/// What this process knows of one service's count.
#[derive(Debug, Default)]
struct Known {
    /// The slot in which `spending` was read. Earlier slots no longer change, so once a slot is enough.
    slot: Option<i64>,
    spending: Spending,
}

/// Clones share what they know.
#[derive(Clone, Debug)]
pub(crate) struct Budget {
    store: Store,
    clock: Clock,
    hub: Arc<Mutex<Known>>,
    pipeline: Arc<Mutex<Known>>,
}

impl Budget {
    pub fn new(store: Store, clock: Clock) -> Self {
        Self {
            store,
            clock,
            hub: Arc::default(),
            pipeline: Arc::default(),
        }
    }

    /// Whether one request may go to AgentPod. If so, it has been counted.
    pub async fn allows_hub(&self, priority: Priority) -> bool {
        let allowed = self
            .spend("AgentPod", &self.hub, 1, priority.hub_ceiling())
            .await;
        // A fault of the table must not cost a card its hold, but whatever can wait does.
        allowed.unwrap_or(priority <= Priority::Sweep)
    }

    /// Whether a reader may have so many boards or cards read from SuperPipeline.
    pub async fn allows_reader(&self, reads: usize) -> bool {
        let reads = u32::try_from(reads)
            .unwrap_or(u32::MAX)
            .min(PIPELINE_READERS_CEILING);
        let allowed = self
            .spend(
                "SuperPipeline",
                &self.pipeline,
                reads,
                PIPELINE_READERS_CEILING,
            )
            .await;
        // While the table takes no writes nothing is placed, and people need their answers most.
        allowed.unwrap_or(true)
    }

    async fn spend(
        &self,
        service: &str,
        known: &Mutex<Known>,
        requests: u32,
        ceiling: u32,
    ) -> Result<bool, StoreError> {
        let slot = self.clock.now().as_seconds().div_euclid(SLOT_SECONDS);
        let spend = {
            let mut known = known.lock().await;
            if known.slot != Some(slot) {
                *known = Known {
                    slot: Some(slot),
                    spending: self.store.spending(service).await?,
                };
            }
            let counted = known.spending.split_off(&(slot - EARLIER_SLOTS));
            let forget = std::mem::replace(&mut known.spending, counted)
                .into_keys()
                .collect();
            let total: u32 = known.spending.values().sum();
            if total + requests > ceiling {
                return Ok(false);
            }
            let in_slot = known.spending.entry(slot).or_default();
            let at_most = ceiling - (total - *in_slot);
            *in_slot += requests;
            Spend {
                slot,
                requests,
                at_most,
                forget,
            }
        };
        // Other functions count in the same slot, so only the table's condition can say that there is room.
        let Err(met) = self.store.spend(service, spend).await? else {
            return Ok(true);
        };
        known.lock().await.spending.extend(met);
        Ok(false)
    }
}
