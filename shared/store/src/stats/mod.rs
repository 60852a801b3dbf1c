//! Counters: an item for each lane and hour, one for each board's agent and day, and one for each board and hour.
//!
//! A hold is counted when it settles. So nothing is written between an event and its hold, and a placement
//! costs two writes at most: one to its lane's item and one to its agent's.

mod counters;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use aws::{Attribute, Item, Key, Query, Write};
pub use counters::{Counters, Histogram, Span};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use placement::{
    AgentId, BoardId, CardEvent, Detail, EventKind, Outcome, StageKey, Status, Time, Totals,
};

use crate::{Store, StoreError};

const KEPT_FOR: Duration = Duration::from_hours(400 * 24);
const WRITES_IN_FLIGHT: usize = 8;
const BOARDS_IN_FLIGHT: usize = 32;

/// What an item counts for, and over how long.
#[derive(Clone, Copy, Debug)]
pub struct Grain {
    name: &'static str,
    /// The time that one item covers.
    pub length: Duration,
}

impl Grain {
    /// Lanes are counted by the hour.
    pub const LANE: Self = Self {
        name: "lane",
        length: Duration::from_hours(1),
    };
    /// A card may pass through several lanes, so finished cards and their cost are counted by the board.
    const BOARD: Self = Self {
        name: "board",
        ..Self::LANE
    };
    /// Agents are many, so they are counted by the UTC day.
    pub const AGENT: Self = Self {
        name: "agent",
        length: Duration::from_hours(24),
    };

    fn start_of(self, time: Time) -> Time {
        time - Duration::from_millis(
            time.as_millis()
                .rem_euclid(self.length.as_millis() as i64)
                .unsigned_abs(),
        )
    }

    /// The whole hours or days that `period` touches.
    pub fn widen(self, period: &Range<Time>) -> Range<Time> {
        self.start_of(period.start)
            ..self.start_of(period.end + self.length - Duration::from_millis(1))
    }

    fn sort_key(self, time: Time, subject: &str) -> String {
        format!("{}#{}#{subject}", self.name, self.start_of(time))
    }
}

fn partition(board: &BoardId) -> String {
    format!("stats#{board}")
}

/// One board's counters over a period.
#[derive(Debug, Default)]
pub struct BoardCounters {
    /// What its agents got done.
    pub work: Counters,
    /// By stage.
    pub lanes: BTreeMap<StageKey, Counters>,
    /// By the start of the hour, over all stages.
    pub hours: BTreeMap<Time, Counters>,
    /// By agent.
    pub agents: BTreeMap<AgentId, Counters>,
}

/// Whether a hold kept other agents away for nothing, from a card that still wanted one.
fn lapsed(outcome: &Outcome) -> bool {
    matches!(outcome.status, Status::Expired | Status::ClaimedByOther)
        || matches!(
            outcome.detail,
            Some(Detail::LapsedUnproven | Detail::AgentUnavailable)
        )
}

/// What one pass adds to each item.
#[derive(Default)]
struct Additions(BTreeMap<Key, Counters>);

impl Additions {
    /// Counts something for the happening's lane, and for `agent`.
    fn count(&mut self, event: &CardEvent, agent: Option<&AgentId>, add: impl Fn(&mut Counters)) {
        let lane = (Grain::LANE, event.stage.as_str());
        for (grain, subject) in agent
            .map(|agent| (Grain::AGENT, agent.as_str()))
            .into_iter()
            .chain([lane])
        {
            let key = Key::new(
                partition(&event.card.board_id),
                grain.sort_key(event.at, subject),
            );
            add(self.0.entry(key).or_default());
        }
    }

    fn sample(
        &mut self,
        event: &CardEvent,
        agent: Option<&AgentId>,
        span: Span,
        sample: Option<Duration>,
    ) {
        if let Some(sample) = sample {
            self.count(event, agent, |counters| counters.add_sample(span, sample));
        }
    }

    fn take(&mut self, event: &CardEvent) {
        match &event.what {
            EventKind::Settled {
                agent,
                tier,
                outcome,
                held_for,
                held_after,
                ready_for,
                ..
            } => {
                self.count(event, agent.as_ref(), |counters| {
                    counters.add_outcome(tier.name, outcome.status);
                    if agent.is_some() && lapsed(outcome) {
                        counters.add_lost(*held_for);
                    }
                });
                self.sample(event, agent.as_ref(), Span::ReadyToHold, *held_after);
                self.sample(event, outcome.by.as_ref(), Span::ReadyToClaim, *ready_for);
            }
            EventKind::Pulled { by, ready_for, .. } => {
                self.count(event, by.as_ref(), Counters::add_pulled);
                self.sample(event, by.as_ref(), Span::ReadyToClaim, *ready_for);
            }
            _ => {}
        }
    }
}

impl Store {
    /// Counts what one pass saw. It is no transaction: after a failure, part of it may stay uncounted.
    pub async fn count(&self, events: &[CardEvent]) -> Result<(), StoreError> {
        let Some(newest) = events.iter().map(|event| event.at).max() else {
            return Ok(());
        };
        let mut additions = Additions::default();
        events.iter().for_each(|event| additions.take(event));
        self.add_all(additions, newest).await
    }

    /// Counts what a board's agents got done, each part in the hour of its time.
    pub async fn count_work(
        &self,
        board: &BoardId,
        work: &[(Time, Totals)],
    ) -> Result<(), StoreError> {
        let Some(newest) = work.iter().map(|(at, _)| *at).max() else {
            return Ok(());
        };
        let mut additions = Additions::default();
        for (at, totals) in work {
            let key = Key::new(partition(board), Grain::BOARD.sort_key(*at, "all"));
            additions.0.entry(key).or_default().add_totals(totals);
        }
        self.add_all(additions, newest).await
    }

    async fn add_all(&self, additions: Additions, newest: Time) -> Result<(), StoreError> {
        let writes: Vec<_> = (additions.0.iter())
            .map(|(key, counters)| {
                self.table
                    .write(self.addition(key, counters, newest + KEPT_FOR))
            })
            .collect();
        stream::iter(writes)
            .buffer_unordered(WRITES_IN_FLIGHT)
            .try_collect::<Vec<_>>()
            .await
            .map(drop)
    }

    /// The mark keeps the SDK's repeat of a write whose reply was lost from counting twice.
    fn addition(&self, key: &Key, counters: &Counters, expires: Time) -> Write {
        let adds = (0..counters.0.len())
            .map(|n| format!("#{n} :{n}"))
            .join(",");
        let write = Write::update(
            key,
            format!("SET mark = :mark, expires = :expires ADD {adds}"),
        )
        .only_if("attribute_not_exists(mark) OR mark <> :mark")
        .value(":mark", self.chance.hex(6))
        .value(":expires", Attribute::number(expires.as_seconds()));
        counters
            .0
            .iter()
            .enumerate()
            .fold(write, |write, (n, (name, amount))| {
                write
                    .name(&format!("#{n}"), name)
                    .value(&format!(":{n}"), Attribute::number(amount))
            })
    }

    /// The counters of each of `boards`, for every hour or day that `period` touches.
    pub async fn counters(
        &self,
        boards: Vec<BoardId>,
        period: &Range<Time>,
    ) -> Result<BTreeMap<BoardId, BoardCounters>, StoreError> {
        let reads: Vec<_> = boards
            .into_iter()
            .map(|board| self.board_counters(board, period))
            .collect();
        stream::iter(reads)
            .buffer_unordered(BOARDS_IN_FLIGHT)
            .try_collect()
            .await
    }

    async fn board_counters(
        &self,
        board: BoardId,
        period: &Range<Time>,
    ) -> Result<(BoardId, BoardCounters), StoreError> {
        let BoardCounters {
            mut work,
            mut lanes,
            mut hours,
            mut agents,
        } = BoardCounters::default();
        futures::try_join!(
            self.each_item(&board, Grain::BOARD, period, |_, _, counters| work +=
                counters),
            self.each_item(&board, Grain::LANE, period, |hour, stage, counters| {
                *lanes.entry(stage.into()).or_default() += counters;
                *hours.entry(hour).or_default() += counters;
            }),
            self.each_item(&board, Grain::AGENT, period, |_, agent, counters| {
                *agents.entry(agent.into()).or_default() += counters;
            }),
        )?;
        Ok((
            board,
            BoardCounters {
                work,
                lanes,
                hours,
                agents,
            },
        ))
    }

    async fn each_item(
        &self,
        board: &BoardId,
        grain: Grain,
        period: &Range<Time>,
        mut take: impl FnMut(Time, &str, &Counters),
    ) -> Result<(), StoreError> {
        let whole = grain.widen(period);
        let query = Query::partition(partition(board)).between(
            grain.sort_key(whole.start, ""),
            grain.sort_key(whole.end, ""),
        );
        let mut start = None;
        loop {
            let page = self.table.query_page(&query, start).await?;
            for item in &page.items {
                let sort = item.key().sort;
                if let Some((_, time, subject)) = sort.splitn(3, '#').collect_tuple()
                    && let Ok(time) = time.parse()
                {
                    take(time, subject, &read(item));
                }
            }
            start = page.next;
            if start.is_none() {
                return Ok(());
            }
        }
    }
}

fn read(item: &Item) -> Counters {
    let names = item.0.keys().filter(|name| *name != "expires");
    Counters(
        names
            .filter_map(|name| Some((name.clone(), item.number(name)?)))
            .collect(),
    )
}
