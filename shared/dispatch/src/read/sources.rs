//! All that a pass can read. The table and the suite are private here, so nothing else in `read` can write to them.

use std::collections::{BTreeMap, HashMap, HashSet};

use placement::{
    AgentId, AgentState, BoardId, BoardSnapshot, Card, CardId, CardRef, CardState, DecisionId,
    Eligibility, PastRun, PolicyAnswer, PrincipalId, Run, Stage, StageKey, Time, WaitQueues,
};
use store::StoreError;
use store::cache::{Cached, Loads, Opening, Registry};
use store::records::Results;
use suite::{Keep, SuiteError};
use tokio::sync::Semaphore;

use crate::budget::Priority;
use crate::shared_rosters::RosterRead;
use crate::{Dispatcher, PassSettings};

/// One pass has at most this many reads of the suite in flight.
const READS_IN_FLIGHT: usize = 64;

/// An answer, and the time just before its request was sent.
pub(crate) type Asked<T> = (Result<T, SuiteError>, Time);

pub(crate) struct Sources<'a> {
    dispatcher: &'a Dispatcher,
    slots: Semaphore,
}

impl<'a> Sources<'a> {
    pub fn new(dispatcher: &'a Dispatcher) -> Self {
        Self {
            dispatcher,
            slots: Semaphore::new(READS_IN_FLIGHT),
        }
    }

    pub fn now(&self) -> Time {
        self.dispatcher.now()
    }

    pub fn settings(&self) -> &'a PassSettings {
        &self.dispatcher.settings.pass
    }

    pub async fn opening(
        &self,
        boards: &[BoardId],
        cards: &[CardRef],
    ) -> Result<Opening, StoreError> {
        self.dispatcher.store.opening(boards, cards).await
    }

    pub async fn queues(
        &self,
        boards: &[BoardId],
    ) -> Result<HashMap<BoardId, WaitQueues>, StoreError> {
        self.dispatcher.store.queues(boards).await
    }

    pub async fn results(&self, board: &BoardId) -> Result<Results, StoreError> {
        self.dispatcher
            .store
            .results(std::slice::from_ref(board))
            .await
    }

    pub async fn board_states(
        &self,
        board: &BoardId,
    ) -> Result<BTreeMap<CardId, CardState>, StoreError> {
        self.dispatcher.store.board_states(board).await
    }

    pub async fn agents(
        &self,
        agents: &[AgentId],
    ) -> Result<HashMap<AgentId, AgentState>, StoreError> {
        self.dispatcher.store.agents(agents).await
    }

    pub async fn known_decisions(
        &self,
        ids: &[DecisionId],
    ) -> Result<HashSet<DecisionId>, StoreError> {
        self.dispatcher.store.known_decisions(ids).await
    }

    /// A cache that cannot be read counts as none.
    pub async fn cached_registry(&self) -> Cached<Registry> {
        Box::pin(self.dispatcher.store.registry())
            .await
            .unwrap_or_default()
    }

    pub async fn cached_loads(&self) -> Cached<Loads> {
        Box::pin(self.dispatcher.store.loads())
            .await
            .unwrap_or_default()
    }

    /// Whom SuperPipeline takes our holds to be from.
    pub fn principal(&self) -> Option<PrincipalId> {
        self.dispatcher.suite.principal()
    }

    pub fn has_witness(&self) -> bool {
        self.dispatcher.suite.has_witness()
    }

    pub async fn board(&self, board: &BoardId, keep: &Keep) -> Asked<BoardSnapshot> {
        self.ask(self.dispatcher.suite.board(board, keep)).await
    }

    pub async fn card(&self, card: &CardRef) -> Asked<Card> {
        self.ask(self.dispatcher.suite.card(card)).await
    }

    pub async fn attempts(&self, card: &CardRef) -> Asked<Vec<Run>> {
        self.ask(self.dispatcher.suite.attempts(card)).await
    }

    pub async fn eligibility(&self, card: &CardRef) -> Asked<Eligibility> {
        self.ask(self.dispatcher.suite.eligibility(card)).await
    }

    pub async fn loads(&self) -> Asked<Loads> {
        let (loads, at) = self.ask(self.dispatcher.suite.load()).await;
        (
            loads.map(|rows| {
                rows.into_iter()
                    .map(|row| (row.agent_id.clone(), row))
                    .collect()
            }),
            at,
        )
    }

    pub async fn past_runs(
        &self,
        board: &BoardId,
        stage: &StageKey,
        since: Time,
    ) -> Asked<Vec<PastRun>> {
        self.ask(self.dispatcher.suite.runs(board, stage, since))
            .await
    }

    /// `card` is only for Accounts' own record.
    pub async fn policy(
        &self,
        subject: &PrincipalId,
        board: &BoardId,
        stage: &Stage,
        card: Option<&CardId>,
    ) -> Asked<PolicyAnswer> {
        self.ask(self.dispatcher.suite.policy(subject, board, stage, card))
            .await
    }

    pub async fn roster(&self, board: &BoardId, priority: Priority) -> RosterRead {
        let read = || self.ask_hub(priority, self.dispatcher.suite.roster(board));
        Box::pin(self.dispatcher.rosters.get(board, read)).await
    }

    /// `None` if the budget does not allow the read.
    pub async fn registry(&self, priority: Priority) -> Option<Asked<Registry>> {
        let (stations, at) = self
            .ask_hub(priority, self.dispatcher.suite.stations())
            .await?;
        Some((
            stations.map(|rows| {
                rows.into_iter()
                    .map(|row| (row.station_id.clone(), row))
                    .collect()
            }),
            at,
        ))
    }

    async fn ask_hub<T>(
        &self,
        priority: Priority,
        request: impl Future<Output = Result<T, SuiteError>>,
    ) -> Option<Asked<T>> {
        if !Box::pin(self.dispatcher.budget.allows_hub(priority)).await {
            return None;
        }
        Some(self.ask(request).await)
    }

    async fn ask<T>(&self, request: impl Future<Output = Result<T, SuiteError>>) -> Asked<T> {
        let _slot = self.slots.acquire().await;
        let sent_at = self.now();
        let answer = Box::pin(request).await;
        if answer.as_ref().is_err_and(|error| !error.is_gone()) {
            self.dispatcher.metrics.count("UpstreamErrors");
        }
        (answer, sent_at)
    }
}
