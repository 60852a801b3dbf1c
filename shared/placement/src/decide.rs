//! The pure step of a pass: from a snapshot, all that should change, and what must be read first.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use crate::rules::{CLOCK_ALLOWANCE, JUST_READ};
use crate::{
    Action, AgentId, BoardId, CardRef, Hold, Lease, Plan, Ranker, Snapshot, Step, Time, WaitQueues,
    seconds,
};

/// SuperPipeline makes no longer hold.
const LONGEST_HOLD_SECONDS: u32 = 300;
/// Each further read delays the cards that wait for it, so a pass makes this many at most.
const FURTHER_READS: usize = 3;

/// What a snapshot calls for, in the order in which it is applied.
///
/// It names the changes and does not hold them. Each is drawn up when its turn comes, because a large plan takes
/// seconds to apply, and a lease must count from its own commit.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// Leases for the holds of another dispatcher.
    pub covers: Vec<(AgentId, Lease)>,
    /// The cards for [`Snapshot::settle`].
    pub settling: Vec<CardRef>,
    /// The cards for [`Snapshot::give_way`].
    pub giving_way: Vec<CardRef>,
    /// Who gets which card, once those are applied.
    pub plan: Plan,
    /// Cards whose read could change the plan.
    pub to_read: BTreeSet<CardRef>,
    /// The cards whose steps wait for the next round.
    pub deferred: BTreeSet<CardRef>,
    /// Whether `to_read` has cards of the wait queues.
    reads_queues: bool,
}

impl Changes {
    /// The steps for [`Plan::enact`], holds first.
    pub fn steps(&self) -> Vec<&Step> {
        let sure = self
            .plan
            .steps
            .iter()
            .filter(|step| !self.deferred.contains(&step.card));
        let mut steps: Vec<_> = sure.collect();
        steps.sort_by_key(|step| step.held_for().is_none());
        steps
    }
}

impl Step {
    pub(crate) fn held_for(&self) -> Option<&AgentId> {
        match &self.action {
            Action::Hold { agent_id, .. } => Some(agent_id),
            _ => None,
        }
    }
}

impl Snapshot {
    /// Covers foreign holds, settles, and plans. The dispatcher, its dry runs and the simulator all call this.
    pub fn decide(&self, ranker: &dyn Ranker, now: Time) -> Changes {
        let (settled, settling) = self.settled(now);
        let mut changes = Changes {
            covers: self.covers(now),
            settling,
            plan: settled.plan(ranker, now),
            ..Changes::default()
        };
        if self.further_reads < FURTHER_READS {
            settled.ask_for_waiting_cards(self.freed_by(&settled, now), &mut changes);
            settled.ask_for_holds_and_rosters(&mut changes, now);
        }
        for (held, urgent) in settled.holds_in_the_way(&changes.plan, now) {
            if settled.can_give_way(&held) {
                changes.giving_way.push(held);
                changes.deferred.insert(urgent);
            } else if self.may_ask_for(&held) && !self.cards.contains_key(&held) {
                changes.to_read.insert(held);
                changes.deferred.insert(urgent);
            }
        }
        changes
    }

    /// The snapshot as it will be once foreign holds are covered and its cards settled, and the cards that change.
    pub fn settled(&self, now: Time) -> (Cow<'_, Self>, Vec<CardRef>) {
        let mut settled = Cow::Borrowed(self);
        for (agent, lease) in self.covers(now) {
            settled
                .to_mut()
                .agents
                .entry(agent)
                .and_modify(|state| state.cover(&lease));
        }
        let mut changed = Vec::new();
        for card in self.cards.keys() {
            if let Some(change) = settled.settle(card, now) {
                settled.to_mut().apply(&change, change.state.version);
                changed.push(card.clone());
            }
        }
        (settled, changed)
    }

    /// Notes that what `changes` asks for is being read, so that it is not asked for again.
    pub fn note_further_read(&mut self, changes: &Changes) {
        self.further_reads += usize::from(!changes.to_read.is_empty());
        self.has_read_queues |= changes.reads_queues;
        self.read_on_request.extend(changes.to_read.iter().cloned());
    }

    /// Brings the `queues` of `board` up to date with `plan`. If the board was not read whole, cards that the
    /// pass has not seen keep their places.
    pub fn update_queues(
        &self,
        board: &BoardId,
        queues: &mut WaitQueues,
        plan: &Plan,
        read_whole: bool,
    ) {
        queues.retain(|card| !read_whole && !self.cards.contains_key(&CardRef::new(board, card)));
        for step in plan
            .steps
            .iter()
            .filter(|step| step.card.board_id == *board)
        {
            if matches!(step.action, Action::Wait(_))
                && let Some(card) = self.cards.get(&step.card).and_then(|seen| seen.card())
            {
                queues.join(&card.id, card.place_in_pull(), step.hopefuls());
            }
        }
    }

    fn covers(&self, now: Time) -> Vec<(AgentId, Lease)> {
        let cover = |(card, hold): (&CardRef, &Hold)| {
            // We never saw it asked for, so SuperPipeline's own end time is all that there is to go by.
            let until =
                hold.reserved_until.min(now + seconds(LONGEST_HOLD_SECONDS)) + CLOCK_ALLOWANCE;
            (
                hold.agent_id.clone(),
                Lease {
                    decision: None,
                    card: card.clone(),
                    until,
                    order: None,
                },
            )
        };
        self.foreign_holds.iter().map(cover).collect()
    }

    fn may_ask_for(&self, card: &CardRef) -> bool {
        self.further_reads < FURTHER_READS && !self.read_on_request.contains(card)
    }

    /// The agents that settling leaves with no lease and with room for a run.
    fn freed_by<'a>(&'a self, settled: &Self, now: Time) -> HashSet<&'a AgentId> {
        let is_leased = |snapshot: &Self, agent| snapshot.lease_of(agent, now).is_some();
        let mut freed = HashSet::new();
        for seen in self.cards.values() {
            for open in seen.state.open() {
                let has_room = open.agent_has_room || seen.worker() != Some(&open.agent);
                if has_room && is_leased(self, &open.agent) && !is_leased(settled, &open.agent) {
                    freed.insert(&open.agent);
                }
            }
        }
        freed
    }

    /// Cards that were waiting before this pass get their turn at any agent that it frees or would give away.
    fn ask_for_waiting_cards(&self, freed: HashSet<&AgentId>, changes: &mut Changes) {
        // The cards that join bring no others along, or one event would draw in every queue that it touches.
        if self.has_read_queues {
            return;
        }
        let given: HashSet<_> = changes
            .plan
            .steps
            .iter()
            .filter_map(Step::held_for)
            .collect();
        let first_for = |agents: &HashSet<&AgentId>| {
            let mut cards = Vec::new();
            if agents.is_empty() {
                return cards;
            }
            for (board, queues) in &self.queues {
                let is_unread = |card: &_| {
                    let card = CardRef::new(board, card);
                    !self.cards.contains_key(&card) && self.may_ask_for(&card)
                };
                let first = queues.first_for(|agent| agents.contains(agent), is_unread);
                cards.extend(first.into_iter().map(|card| CardRef::new(board, card)));
            }
            cards
        };

        let rivals = first_for(&given);
        if !rivals.is_empty() {
            let holds = changes
                .plan
                .steps
                .iter()
                .filter(|step| step.held_for().is_some());
            changes.deferred.extend(holds.map(|step| step.card.clone()));
        }
        changes.to_read.extend(rivals);
        changes.to_read.extend(first_for(&freed));
        changes.reads_queues = !changes.to_read.is_empty();
    }

    /// A step waits for a read if a lease that may be over, or a cached roster, is all that it rests on.
    fn ask_for_holds_and_rosters(&self, changes: &mut Changes, now: Time) {
        let mut looks = self.holds_worth_a_look(&changes.plan, now);
        looks.retain(|(held, _)| self.may_ask_for(held));
        for (held, card) in looks {
            changes.to_read.insert(held);
            changes.deferred.insert(card);
        }
        for step in &changes.plan.steps {
            if self.rests_on_cached_roster(step, now) && self.may_ask_for(&step.card) {
                changes.to_read.insert(step.card.clone());
                changes.deferred.insert(step.card.clone());
            }
        }
    }

    /// Whether the card would go without a hold on the word of a roster that may have changed.
    fn rests_on_cached_roster(&self, step: &Step, now: Time) -> bool {
        let seen = &self.cards[&step.card];
        let Some(pool) = seen.pool.as_ref() else {
            return false;
        };
        if seen.read_with_board || pool.roster_read_at + JUST_READ >= seen.read_at {
            return false;
        }
        match step.action {
            Action::Hold { .. } => false,
            Action::Wait(_) => pool.depends_on_roster(|agent| self.lease_of(agent, now).is_some()),
            Action::Decline { .. } | Action::Release => true,
        }
    }
}
