//! The pass, from its first read to its last write.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use placement::{Action, BoardId, CardEvent, CardRef, Plan, Ranker, Snapshot, Step, Time, Wait};
use store::StoreError;
use store::notes::BoardCache;

use crate::Dispatcher;
use crate::carry_out::Ended;
use crate::fetch::Fetcher;
use crate::read::{BoardRead, Freshness};

/// Each round of a contested pass has a winner. What is left after this many is tried again by message.
const ROUNDS: usize = 6;
/// A roster this young is not read again just because it would make a card wait.
const ROSTER_JUST_READ: Duration = Duration::from_secs(1);

/// What a pass covers.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Single cards. Their boards are not read whole.
    pub cards: Vec<CardRef>,
    /// Whole boards.
    pub boards: Vec<BoardId>,
    /// For a sweep: how many rosters it may read, counting those that only keep a cache warm.
    pub roster_budget: Option<usize>,
}

/// What a pass left undone.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The whole boards that could not be read.
    pub unread_boards: Vec<BoardId>,
    /// The cards that met a passing fault, and are worth another pass within seconds.
    pub unfinished: BTreeSet<CardRef>,
    /// The cards with a deadline ahead, for which this pass queued no timer.
    pub deadlines: HashMap<CardRef, Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Live,
    /// Nothing is written, here or upstream.
    Dry,
    /// As `Dry`, and a card's agents are read even if nothing is due.
    Explain,
}

/// One run of the pass.
pub(crate) struct Pass<'a> {
    pub dispatcher: &'a Dispatcher,
    pub fetcher: Fetcher<'a>,
    /// The boards that have been read. Their cards and agents are in the view.
    pub boards: BTreeMap<BoardId, BoardRead>,
    /// The notes on boards that share agents with those.
    pub rivals: HashMap<BoardId, BoardCache>,
    pub events: Vec<CardEvent>,
    pub report: Report,
    /// Changes are made concurrently, and each takes the lock only to be drawn up or applied.
    view: Mutex<Snapshot>,
}

impl<'a> Pass<'a> {
    pub fn new(dispatcher: &'a Dispatcher, mode: Mode) -> Self {
        let view = Snapshot {
            rules: dispatcher.settings.pass.rules.clone(),
            ..Snapshot::default()
        };
        Self {
            dispatcher,
            fetcher: Fetcher::new(dispatcher, mode),
            boards: BTreeMap::new(),
            rivals: HashMap::new(),
            events: Vec::new(),
            report: Report::default(),
            view: Mutex::new(view),
        }
    }

    pub fn view(&self) -> MutexGuard<'_, Snapshot> {
        self.view.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now(&self) -> Time {
        self.fetcher.now()
    }

    pub async fn run(mut self, scope: Scope) -> Result<Report, StoreError> {
        let (mut plan, ranker) = self.open(&scope).await?;
        for round in 1..=ROUNDS {
            let (doubtful, sure): (Vec<_>, Vec<_>) = plan
                .steps
                .iter()
                .partition(|step| round == 1 && self.rests_on_old_roster(step));
            let mut ended = self.place(&plan, sure).await;
            ended.extend(
                doubtful
                    .into_iter()
                    .map(|step| (step.card.clone(), Ended::ReadAgain)),
            );
            if !self.prepare_another_round(ended, round).await {
                break;
            }
            plan = self.plan(&ranker).await;
        }
        self.note_what_is_left(&plan);
        self.note_lines(&plan);
        self.keep_up(scope.roster_budget).await;
        Ok(self.report)
    }

    /// Reads and plans as a pass does, and stops there.
    pub async fn rehearse(&mut self, scope: Scope) -> Result<Plan, StoreError> {
        Ok(self.open(&scope).await?.0)
    }

    async fn open(&mut self, scope: &Scope) -> Result<(Plan, impl Ranker + use<'a>), StoreError> {
        let freshness = if self.fetcher.mode == Mode::Explain {
            Freshness::Fresh
        } else {
            Freshness::Cached
        };
        let Dispatcher {
            routing,
            store,
            effects,
            ..
        } = self.dispatcher;
        let (read, ranker) =
            futures::join!(self.read(scope, freshness), routing.ranker(store, effects));
        read?;
        Ok((self.plan(&ranker).await, ranker))
    }

    /// Plans the view, with any waiting card that has a claim on an agent that the plan would give away.
    async fn plan(&mut self, ranker: &impl Ranker) -> Plan {
        let plan = self.settle_and_plan(ranker).await;
        let overlooked = Scope {
            cards: self.overlooked_cards(&plan),
            ..Scope::default()
        };
        // Their own board's cached roster may still have that agent at work.
        if overlooked.cards.is_empty() || self.read(&overlooked, Freshness::Fresh).await.is_err() {
            return plan;
        }
        self.settle_and_plan(ranker).await
    }

    /// A settlement that loses to another pass is tried again on what that pass left.
    async fn settle_and_plan(&mut self, ranker: &impl Ranker) -> Plan {
        for round in 1..=ROUNDS {
            let ended = self.settle().await;
            if !self.prepare_another_round(ended, round).await {
                break;
            }
        }
        self.view().plan(ranker, self.now())
    }

    /// Whether a card would go without a hold on the word of a cached roster.
    fn rests_on_old_roster(&self, step: &Step) -> bool {
        let read_at = self.boards[&step.card.board_id].notes.roster.read_at();
        !matches!(step.action, Action::Hold { .. })
            && read_at < Some(self.fetcher.started_at - ROSTER_JUST_READ)
    }

    /// Whether some card needs another round and can have one. If so, what was stale has been read again.
    async fn prepare_another_round(&mut self, ended: Vec<(CardRef, Ended)>, round: usize) -> bool {
        let (mut again, mut read_again) = (Vec::new(), Vec::new());
        for (card, how) in ended {
            if matches!(how, Ended::ReadAgain | Ended::Failed) {
                self.view().cards.remove(&card);
            }
            match how {
                Ended::Done => {}
                Ended::PlanAgain => again.push(card),
                // In a whole board, a card that another pass is changing is left to that pass.
                Ended::ReadAgain if self.boards[&card.board_id].whole => {}
                Ended::ReadAgain => {
                    again.push(card.clone());
                    read_again.push(card);
                }
                Ended::Failed => drop(self.report.unfinished.insert(card)),
            }
        }
        if !again.is_empty() && round < ROUNDS && self.catch_up(read_again).await.is_ok() {
            return true;
        }
        self.report.unfinished.extend(again);
        false
    }

    /// Reads again what a lost race has shown to be stale: the agents, and `cards`.
    async fn catch_up(&mut self, cards: Vec<CardRef>) -> Result<(), StoreError> {
        let agents: Vec<_> = self.view().agents.keys().cloned().collect();
        let agents = self.dispatcher.store.agents(&agents).await?;
        self.view().agents = agents;
        if !cards.is_empty() {
            self.read(
                &Scope {
                    cards,
                    ..Scope::default()
                },
                Freshness::Fresh,
            )
            .await?;
        }
        Ok(())
    }

    fn note_what_is_left(&mut self, plan: &Plan) {
        let on_policy = |step: &&Step| matches!(&step.action, Action::Wait(waiting) if waiting.on == Wait::Policy);
        self.report.unfinished.extend(
            plan.steps
                .iter()
                .filter(on_policy)
                .map(|step| step.card.clone()),
        );
        self.report.unread_boards = self
            .unread_boards()
            .into_iter()
            .map(|(board, _)| board)
            .collect();
        let now = self.now();
        let read_with = |card: &CardRef| {
            self.boards
                .get(&card.board_id)?
                .wakes
                .get(&card.card_id)
                .copied()
        };
        let deadlines = (self.view().cards.iter())
            .filter_map(|(card, seen)| {
                Some((
                    card.clone(),
                    seen.state
                        .wake
                        .filter(|wake| now < *wake && read_with(card) == Some(*wake))?,
                ))
            })
            .collect();
        self.report.deadlines = deadlines;
    }

    /// The whole boards that could not be read, and why.
    pub fn unread_boards(&self) -> Vec<(BoardId, String)> {
        let whole = self.boards.iter().filter(|(_, board)| board.whole);
        whole
            .filter_map(|(id, board)| Some((id.clone(), board.trouble.clone()?)))
            .collect()
    }
}
