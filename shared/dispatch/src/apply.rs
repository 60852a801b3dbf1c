//! Applies what was decided: commits each change, and only then asks SuperPipeline for what it records.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use placement::{
    Action, AgentId, Answer, BoardId, CardEvent, CardRef, Change, Changes, EventKind, Lease,
    Observation, Outgoing, Snapshot, Step, Time,
};
use store::health::{Dependency, Fault};
use store::{Committed, StoreError};
use wire::queue::{Message, Work};

use crate::Dispatcher;
use crate::monitor::{Monitor, table_fault};
use crate::pass_state::{BoardRead, PassState};

/// One pass has at most this many changes, and so writes to SuperPipeline, in flight.
const CHANGES_IN_FLIGHT: usize = 48;
/// While this many sends are in flight, timers gather into full batches.
const TIMER_SENDS_IN_FLIGHT: usize = 2;
const TIMERS_A_SEND: usize = 10;
/// How often an answer is applied to a state that other passes keep changing. After that a read ends the doubt.
const ANSWER_TRIES: usize = 3;

/// Why a card needs another round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Again {
    /// Its agent was taken or refused. What was read of the card still holds.
    Decide,
    /// Another pass has changed its state, so what was read of it no longer holds.
    AfterOtherPass,
    /// Its hold was cleared for another card's sake, and only a read can free the agent's lease.
    AfterRelease,
}

/// One thing to do to one card.
#[derive(Clone, Copy)]
enum Task<'a> {
    Settle(&'a CardRef),
    GiveWay(&'a CardRef),
    Enact(&'a Step),
}

impl<'a> Task<'a> {
    fn card(self) -> &'a CardRef {
        match self {
            Self::Settle(card) | Self::GiveWay(card) => card,
            Self::Enact(step) => &step.card,
        }
    }
}

type Applied = Result<Option<Again>, StoreError>;

struct Applier<'a> {
    dispatcher: &'a Dispatcher,
    changes: &'a Changes,
    boards: &'a BTreeMap<BoardId, BoardRead>,
    /// Changes are made concurrently, and each takes the lock only to be drawn up or taken in.
    snapshot: Mutex<&'a mut Snapshot>,
    events: Mutex<&'a mut Vec<CardEvent>>,
    timers: UnboundedSender<(CardRef, Time)>,
}

/// Applies `changes` to the table, to SuperPipeline and to the snapshot, and names the cards that need another round.
pub(crate) async fn apply(
    dispatcher: &Dispatcher,
    changes: &Changes,
    pass: &mut PassState,
) -> Vec<(CardRef, Again)> {
    let (timers, due) = mpsc::unbounded();
    let boards = &pass.boards;
    let applier = Applier {
        dispatcher,
        changes,
        boards,
        snapshot: Mutex::new(&mut pass.snapshot),
        events: Mutex::new(&mut pass.events),
        timers,
    };
    // The applier is moved in, so that its end closes the channel of timers.
    let work = async move {
        for (agent, lease) in &changes.covers {
            applier.cover(agent, lease).await;
        }
        applier.snapshot().foreign_holds.clear();
        // Settling frees the leases that the steps then take.
        let mut applied = applier
            .all(changes.settling.iter().map(Task::Settle).collect())
            .await;
        let steps = changes.steps().into_iter().map(Task::Enact);
        applied.extend(
            applier
                .all(
                    changes
                        .giving_way
                        .iter()
                        .map(Task::GiveWay)
                        .chain(steps)
                        .collect(),
                )
                .await,
        );
        applied
    };
    let timers = due
        .ready_chunks(TIMERS_A_SEND)
        .for_each_concurrent(TIMER_SENDS_IN_FLIGHT, |timers| {
            queue_timers(dispatcher, boards, timers)
        })
        .boxed();
    let (applied, ()) = futures::join!(work, timers);

    let mut again = Vec::new();
    for (card, result) in applied {
        match result {
            Ok(how) => again.extend(how.map(|how| (card, how))),
            Err(error) => {
                let outcome = pass.boards[&card.board_id]
                    .monitor
                    .failed(Dependency::Table, table_fault(&error));
                pass.give_up(card, outcome);
            }
        }
    }
    again
}

/// Timers are hints: without them the sweep reaches the same end, later.
async fn queue_timers(
    dispatcher: &Dispatcher,
    boards: &BTreeMap<BoardId, BoardRead>,
    timers: Vec<(CardRef, Time)>,
) {
    let now = dispatcher.now();
    let monitors: Vec<_> = timers
        .iter()
        .map(|(card, _)| &boards[&card.board_id].monitor)
        .collect();
    let message =
        |(card, due): (CardRef, Time)| (Message::from(Work::Timer { card, due }), due.since(now));
    let sent = dispatcher
        .queue
        .send_all(timers.into_iter().map(message).collect())
        .await;
    for monitor in monitors {
        match &sent {
            Ok(()) => monitor.worked(Dependency::Queue),
            Err(error) => {
                let cure = "Run `superdispatch doctor`, and see that the functions may send to the card queue.";
                monitor.failed(Dependency::Queue, Fault::new(error, cure));
            }
        }
    }
}

impl<'a> Applier<'a> {
    fn snapshot(&self) -> MutexGuard<'_, &'a mut Snapshot> {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn monitor(&self, card: &CardRef) -> &Monitor {
        &self.boards[&card.board_id].monitor
    }

    /// Counts a hold of another dispatcher as its agent's one hold.
    async fn cover(&self, agent: &AgentId, lease: &Lease) {
        let card = &lease.card;
        self.dispatcher.metrics.count("ForeignHolds");
        let fault = Fault::new(
            format!("{card} is held for {agent} by our credential but not by us"),
            "Another dispatcher is placing in this workspace, so an agent may get two holds: stop the other dispatcher.",
        );
        tracing::error!(board = %card.board_id, card = %card.card_id, "loop: {}: stop the other dispatcher", fault.cause);
        self.monitor(card).failed(Dependency::SoleDispatcher, fault);
        let stored = self.dispatcher.store.cover_hold(agent, lease).await;
        let agents = &mut self.snapshot().agents;
        match stored {
            Ok(state) => drop(agents.insert(agent.clone(), state)),
            // This pass at least keeps off the agent.
            Err(_) => drop(
                agents
                    .entry(agent.clone())
                    .and_modify(|state| state.cover(lease)),
            ),
        }
    }

    fn all<'b>(&'b self, tasks: Vec<Task<'b>>) -> BoxFuture<'b, Vec<(CardRef, Applied)>> {
        let mut work = Vec::with_capacity(tasks.len());
        for task in tasks {
            work.push(async move { (task.card().clone(), self.one(task).await) });
        }
        Box::pin(
            stream::iter(work)
                .buffer_unordered(CHANGES_IN_FLIGHT)
                .collect(),
        )
    }

    /// The change is drawn up only now that its turn has come, so that its send deadline counts from now.
    async fn one(&self, task: Task<'_>) -> Applied {
        let now = self.dispatcher.now();
        let change = match task {
            Task::Settle(card) => self.snapshot().settle(card, now),
            Task::GiveWay(card) => self.snapshot().give_way(card, now),
            Task::Enact(step) => self.changes.plan.enact(
                &self.snapshot(),
                step,
                self.dispatcher.effects.chance.id(),
                now,
            ),
        };
        let Some(change) = change else {
            // The plan counted on a lease that settling has not freed after all.
            let is_hold = matches!(
                task,
                Task::Enact(Step {
                    action: Action::Hold { .. },
                    ..
                })
            );
            return Ok(is_hold.then_some(Again::Decide));
        };
        let again = Box::pin(self.commit_and_send(&change)).await;
        if again.is_err() {
            // The commit may have happened, so the card's state is unknown.
            self.snapshot().cards.remove(task.card());
        }
        Ok(match (task, again?) {
            (Task::GiveWay(_), None) => Some(Again::AfterRelease),
            (_, again) => again,
        })
    }

    async fn commit_and_send(&self, change: &Change) -> Applied {
        match (self.commit(change).await?, &change.outgoing) {
            (Committed::Stored(_), Some(outgoing)) => self.send(change, outgoing).await,
            (Committed::Stored(_), None) => Ok(None),
            (Committed::LostAgent, _) => Ok(Some(Again::Decide)),
            (Committed::LostCard, _) => {
                self.snapshot().cards.remove(&change.card);
                Ok(Some(Again::AfterOtherPass))
            }
        }
    }

    async fn commit(&self, change: &Change) -> Result<Committed, StoreError> {
        let committed = Box::pin(self.dispatcher.store.commit(change)).await?;
        let monitor = self.monitor(&change.card);
        monitor.worked(Dependency::Table);
        let Committed::Stored(version) = committed else {
            self.dispatcher.metrics.count("LostRaces");
            return Ok(committed);
        };
        self.snapshot().apply(change, version);
        if let Some(due) = change.timer {
            self.timers.unbounded_send((change.card.clone(), due)).ok();
        }
        for event in &change.events {
            self.dispatcher.report(event);
            if matches!(event.what, EventKind::Held { .. }) {
                monitor.worked(Dependency::Holds);
            }
        }
        self.events
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend_from_slice(&change.events);
        Ok(committed)
    }

    /// Sends the write, once, and stores its answer.
    async fn send(&self, change: &Change, outgoing: &Outgoing) -> Applied {
        let card = &change.card;
        let suite = &self.dispatcher.suite;
        let answer = match &outgoing.hold {
            Some(hold) => suite.hold(card, hold, outgoing.send_by).await,
            None => suite.release(card, outgoing.send_by).await,
        };
        self.note_fault(change, &answer);
        for attempt in 0..ANSWER_TRIES {
            if attempt > 0 {
                self.read_states_again(card, change.agents.keys().cloned().collect())
                    .await?;
            }
            let answered = self
                .snapshot()
                .answered(card, outgoing, &answer, self.dispatcher.now());
            let Some(answered) = answered else { break };
            if let Committed::Stored(_) = self.commit(&answered).await? {
                // After a refusal the card is due again at once.
                let again = if attempt == 0 {
                    Again::Decide
                } else {
                    Again::AfterOtherPass
                };
                return Ok(matches!(answer, Answer::Refused(_)).then_some(again));
            }
        }
        self.snapshot().cards.remove(card);
        Ok(None)
    }

    fn note_fault(&self, change: &Change, answer: &Answer) {
        let Some(code) = answer.fault() else { return };
        let card = &change.card;
        let is_unclear = matches!(answer, Answer::Unclear(_));
        if is_unclear {
            self.dispatcher.metrics.count("UpstreamErrors");
            tracing::warn!(board = %card.board_id, card = %card.card_id, "loop: {card} write in doubt ({code})");
        }
        let doubt = if is_unclear {
            change.state.doubt()
        } else {
            None
        };
        let fault = Fault {
            is_outage: is_unclear,
            // The card is not tried again while its write is in doubt, and the failure must stay listed until then.
            rest_until: doubt.map(|doubt| doubt.until),
            ..Fault::new(
                format!("SuperPipeline: cannot make or clear a hold: {code}"),
                "Run `superdispatch doctor`, which checks the scope dispatch:reserve, and see SuperPipeline's logs.",
            )
        };
        self.monitor(card).failed(Dependency::Holds, fault);
    }

    /// The card's state is now newer than what was seen of the card, which therefore proves nothing.
    async fn read_states_again(
        &self,
        card: &CardRef,
        agents: Vec<AgentId>,
    ) -> Result<(), StoreError> {
        let store = &self.dispatcher.store;
        let (mut states, agents) = futures::try_join!(
            store.card_states(std::slice::from_ref(card)),
            store.agents(&agents)
        )?;
        let mut snapshot = self.snapshot();
        snapshot.agents.extend(agents);
        if let Some(seen) = snapshot.cards.get_mut(card) {
            seen.state = states.remove(card).unwrap_or_default();
            seen.observation = Observation::Stale;
        }
        Ok(())
    }
}
