//! Commits each change, and only then asks SuperPipeline for what it records.

use std::sync::{Mutex, PoisonError};

use futures::channel::mpsc::{self, UnboundedSender};
use futures::{FutureExt, StreamExt};
use itertools::Itertools;
use placement::{
    Action, AgentId, Answer, CardEvent, CardRef, Change, Observation, Outgoing, Plan, Snapshot,
    Step, Time,
};
use store::{Committed, StoreError};
use wire::queue::{Message, Work};

use crate::fetch::bounded;
use crate::pass::{Mode, Pass};

/// One pass has at most this many changes, and so writes to SuperPipeline, in flight.
const CHANGES_IN_FLIGHT: usize = 48;
/// While this many sends are in flight, timers gather into full batches.
const TIMER_SENDS_IN_FLIGHT: usize = 2;
const TIMERS_A_SEND: usize = 10;
/// How often an answer is applied to a state that other passes keep changing. After that a read ends the doubt.
const ANSWER_TRIES: usize = 3;

/// How the work on one card ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ended {
    Done,
    /// Its agent was taken or refused. What was read of the card still holds.
    PlanAgain,
    /// What was read of it no longer holds.
    ReadAgain,
    /// The table failed.
    Failed,
}

/// Carries out the changes of one round.
struct Round<'a> {
    pass: &'a Pass<'a>,
    timers: UnboundedSender<(CardRef, Time)>,
    events: &'a Mutex<Vec<CardEvent>>,
}

impl Pass<'_> {
    /// Settles every card of the view.
    pub async fn settle(&mut self) -> Vec<(CardRef, Ended)> {
        let known = self
            .view()
            .cards
            .iter()
            .filter(|(_, seen)| !seen.state.is_empty())
            .map(|(card, _)| card.clone())
            .collect_vec();
        let clock = self.dispatcher.effects.clock;
        self.carry_out(
            known.into_iter().map(|card| (card, ())).collect(),
            &|view, card, ()| view.settle(card, clock.now()),
        )
        .await
    }

    /// Carries out `steps` of `plan`, holds first.
    pub async fn place(&mut self, plan: &Plan, mut steps: Vec<&Step>) -> Vec<(CardRef, Ended)> {
        steps.sort_by_key(|step| !matches!(step.action, Action::Hold { .. }));
        let (effects, steps) = (
            &self.dispatcher.effects,
            steps
                .into_iter()
                .map(|step| (step.card.clone(), step))
                .collect(),
        );
        self.carry_out(steps, &|view, _, step| {
            plan.enact(view, step, effects.chance.id(), effects.clock.now())
        })
        .await
    }

    /// Each change is drawn up only when its turn comes, so that its send deadline counts from then.
    async fn carry_out<T: Send>(
        &mut self,
        cards: Vec<(CardRef, T)>,
        draw_up: &(dyn Fn(&Snapshot, &CardRef, T) -> Option<Change> + Sync),
    ) -> Vec<(CardRef, Ended)> {
        let (events, (timers, due)) = (Mutex::default(), mpsc::unbounded());
        let round = Round {
            pass: self,
            timers,
            events: &events,
        };
        let changes = async move {
            let mut work = Vec::with_capacity(cards.len());
            for (card, subject) in cards {
                let round = &round;
                work.push(async move {
                    let change = draw_up(&round.pass.view(), &card, subject)?;
                    let ended = Box::pin(round.carry_out(change)).await.unwrap_or_else(|error| {
                        tracing::warn!(board = %card.board_id, card = %card.card_id, "loop: {card} not stored: {error}");
                        Ended::Failed
                    });
                    Some((card, ended))
                });
            }
            bounded(work, CHANGES_IN_FLIGHT).await
        };
        let timers = due
            .ready_chunks(TIMERS_A_SEND)
            .for_each_concurrent(TIMER_SENDS_IN_FLIGHT, |timers| self.queue_timers(timers))
            .boxed();
        let (ended, ()) = futures::join!(changes, timers);
        self.events
            .extend(events.into_inner().unwrap_or_else(PoisonError::into_inner));
        ended.into_iter().flatten().collect()
    }

    /// Timers are hints: without them the sweep reaches the same end, later.
    async fn queue_timers(&self, timers: Vec<(CardRef, Time)>) {
        let now = self.now();
        let messages = timers
            .into_iter()
            .map(|(card, due)| (Message::from(Work::Timer { card, due }), due.since(now)));
        if let Err(error) = self.dispatcher.queue.send_all(messages.collect()).await {
            tracing::warn!("loop: timers not queued, so the sweep stands in: {error}");
        }
    }
}

impl Round<'_> {
    async fn carry_out(&self, change: Change) -> Result<Ended, StoreError> {
        if self.pass.fetcher.mode != Mode::Live {
            self.pass.view().apply(&change, change.state.version);
            return Ok(Ended::Done);
        }
        match (self.commit(&change).await?, &change.outgoing) {
            (Committed::Stored(_), Some(outgoing)) => self.send(&change, outgoing).await,
            (Committed::Stored(_), None) => Ok(Ended::Done),
            (Committed::LostAgent, _) => Ok(Ended::PlanAgain),
            (Committed::LostCard, _) => Ok(Ended::ReadAgain),
        }
    }

    async fn commit(&self, change: &Change) -> Result<Committed, StoreError> {
        let dispatcher = self.pass.dispatcher;
        let committed = Box::pin(dispatcher.store.commit(change)).await?;
        let Committed::Stored(version) = committed else {
            dispatcher.metrics.count("LostRaces");
            return Ok(committed);
        };
        self.pass.view().apply(change, version);
        if let Some(due) = change.timer {
            self.timers.unbounded_send((change.card.clone(), due)).ok();
        }
        change
            .events
            .iter()
            .for_each(|event| dispatcher.report(event));
        self.events
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend_from_slice(&change.events);
        Ok(committed)
    }

    /// Sends the write, once, and stores its answer.
    async fn send(
        &self,
        Change { card, agents, .. }: &Change,
        outgoing: &Outgoing,
    ) -> Result<Ended, StoreError> {
        let (pass, dispatcher) = (self.pass, self.pass.dispatcher);
        let answer = match &outgoing.hold {
            Some(hold) => dispatcher.suite.hold(card, hold, outgoing.send_by).await,
            None => dispatcher.suite.release(card, outgoing.send_by).await,
        };
        if let Answer::Unclear(code) = &answer {
            dispatcher.metrics.count("UpstreamErrors");
            tracing::warn!(board = %card.board_id, card = %card.card_id, "loop: {card} write in doubt ({code})");
        }
        let is_refused = matches!(answer, Answer::Refused(_));
        for attempt in 0..ANSWER_TRIES {
            if attempt > 0 {
                self.read_states_again(card, agents.keys().cloned().collect())
                    .await?;
            }
            let Some(change) = pass.view().answered(card, outgoing, &answer, pass.now()) else {
                break;
            };
            if let Committed::Stored(_) = self.commit(&change).await? {
                let sight_holds = attempt == 0;
                return Ok(if !is_refused {
                    Ended::Done
                } else if sight_holds {
                    Ended::PlanAgain
                } else {
                    Ended::ReadAgain
                });
            }
        }
        pass.view().cards.remove(card);
        Ok(Ended::Done)
    }

    /// The card's state is now newer than its sight, which therefore proves nothing.
    async fn read_states_again(
        &self,
        card: &CardRef,
        agents: Vec<AgentId>,
    ) -> Result<(), StoreError> {
        let store = &self.pass.dispatcher.store;
        let (mut states, agents) = futures::try_join!(
            store.card_states(std::slice::from_ref(card)),
            store.agents(&agents)
        )?;
        let mut view = self.pass.view();
        view.agents.extend(agents);
        if let Some(seen) = view.cards.get_mut(card) {
            (seen.state, seen.observation) =
                (states.remove(card).unwrap_or_default(), Observation::Stale);
        }
        Ok(())
    }
}
