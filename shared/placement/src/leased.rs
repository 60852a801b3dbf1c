//! Agents that a card cannot have only because they hold another: when to look at that hold, and when to end it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::assess::Question;
use crate::draft::Draft;
use crate::rules::JUST_READ;
use crate::{
    Action, AgentId, Card, CardRef, Change, Detail, Fairness, Filter, Lease, Plan, PullOrder,
    Snapshot, Step, Time,
};

/// For one card, this many holds are looked at in a round.
const LOOKS_A_CARD: usize = 3;

impl Snapshot {
    /// Unread holds that would change a choice if their agents have claimed, each with the card that would gain.
    ///
    /// A claim sends no event, so a lease outlasts it until the next look.
    pub(crate) fn holds_worth_a_look(&self, plan: &Plan, now: Time) -> Vec<(CardRef, CardRef)> {
        let mut looks = Vec::new();
        // Cards with one assessment would all ask for the same holds, and the first of them has the best claim.
        let mut assessments = HashSet::new();
        for step in &plan.steps {
            if !assessments.insert(Arc::as_ptr(&step.assessment)) {
                continue;
            }
            let Some(question) = self.question(&step.card, now) else {
                continue;
            };
            let unread_hold = |agent: &AgentId| {
                let lease = self.lease_of(agent, now)?;
                (lease.decision.is_some() && !self.cards.contains_key(&lease.card))
                    .then_some(&lease.card)
            };
            let leased: Vec<_> = step
                .hopefuls()
                .iter()
                .filter(|agent| unread_hold(agent).is_some())
                .collect();
            let wanted = match &step.action {
                _ if leased.is_empty() => continue,
                Action::Hold { agent_id, .. } => better_than(agent_id, &leased, question),
                Action::Wait(_) => self.may_be_free(leased, step, question),
                Action::Decline { .. } | Action::Release => continue,
            };
            let holds = wanted.iter().filter_map(unread_hold).take(LOOKS_A_CARD);
            looks.extend(holds.map(|held| (held.clone(), step.card.clone())));
        }
        looks
    }

    /// Those of `leased` that nothing just read shows to be still waiting or at work, the earliest held first.
    fn may_be_free(
        &self,
        mut leased: Vec<&AgentId>,
        step: &Step,
        question: Question,
    ) -> Vec<AgentId> {
        let card_read_at = self.cards[&step.card].read_at;
        leased.retain(|agent| {
            question.pool.member(agent).is_some_and(|member| {
                let is_full = member.load.in_flight >= member.load.capacity;
                let is_just_read = member.load.read_at + JUST_READ >= card_read_at;
                !(member.objections.concurrency || is_full && is_just_read)
            })
        });
        leased.sort_by_key(|agent| self.lease_of(agent, question.now).map(|lease| lease.until));
        leased.into_iter().cloned().collect()
    }

    /// Holds that keep a waiting card from its only agents, though pull would take it first, each with that card.
    ///
    /// An agent's poll takes what is held for it before anything else, so such a hold would invert pull's order.
    pub(crate) fn holds_in_the_way(&self, plan: &Plan, now: Time) -> Vec<(CardRef, CardRef)> {
        let mut in_the_way: Vec<(CardRef, CardRef)> = Vec::new();
        let mut holds_by_assessment = HashMap::new();
        for step in plan
            .steps
            .iter()
            .filter(|step| matches!(step.action, Action::Wait(_)))
        {
            let Some(card) = self.cards[&step.card].card() else {
                continue;
            };
            let holds = holds_by_assessment
                .entry(Arc::as_ptr(&step.assessment))
                .or_insert_with(|| self.holds_of_fit_agents(step, plan, now));
            let order = card.place_in_pull();
            let comes_later = |(held, its_order): &&(&CardRef, PullOrder)| match self.rules.fairness
            {
                _ if held.board_id == step.card.board_id => order < *its_order,
                Fairness::Priority => order.priority > its_order.priority,
                Fairness::RoundRobin | Fairness::BoardOrder => false,
            };
            let is_spared = |held: &CardRef| in_the_way.iter().all(|(taken, _)| taken != held);
            let least_urgent = holds
                .iter()
                .filter(comes_later)
                .filter(|(held, _)| is_spared(held));
            if let Some((held, _)) = least_urgent.max_by_key(|(_, order)| *order) {
                in_the_way.push(((*held).clone(), step.card.clone()));
            }
        }
        in_the_way
    }

    /// Our holds for the agents that pass every other filter for the card of `step`.
    fn holds_of_fit_agents(
        &self,
        step: &Step,
        plan: &Plan,
        now: Time,
    ) -> Vec<(&CardRef, PullOrder)> {
        let members = step.assessment.candidates.members();
        let fit = members.filter(|member| member.failed().eq([Filter::Held]));
        let leases = fit.filter_map(|member| self.lease_of(member.agent_id(), now));
        let ours = leases.filter(|lease| self.is_standing(lease, plan));
        ours.filter_map(|lease| {
            // A person may have changed the card's priority since it was held.
            let card = self.cards.get(&lease.card).and_then(|seen| seen.card());
            Some((&lease.card, card.map(Card::place_in_pull).or(lease.order)?))
        })
        .collect()
    }

    /// Whether `lease` may be for a hold of ours that is live, and that `plan` does not end anyway.
    fn is_standing(&self, lease: &Lease, plan: &Plan) -> bool {
        let Some(seen) = self.cards.get(&lease.card) else {
            return lease.decision.is_some();
        };
        let is_shown = seen
            .shown_hold()
            .is_some_and(|open| Some(&open.decision) == lease.decision.as_ref());
        is_shown
            && self.can_give_way(&lease.card)
            && plan.steps.iter().all(|step| step.card != lease.card)
    }

    pub(crate) fn can_give_way(&self, card: &CardRef) -> bool {
        let Some(seen) = self.cards.get(card) else {
            return false;
        };
        let is_alone = seen
            .state
            .holds()
            .is_some_and(|holds| holds.earlier.is_none() && holds.doubt.is_none());
        is_alone && seen.is_on_same_visit() && seen.shown_hold().is_some_and(|open| !open.gave_way)
    }

    /// The change that releases the hold on `card`, without blame, so that its agent can be held for another.
    pub fn give_way(&self, card: &CardRef, now: Time) -> Option<Change> {
        if !self.can_give_way(card) {
            return None;
        }
        let mut draft = Draft::new(self, card, now)?;
        draft.release(Detail::GaveWay)?;
        draft.finish()
    }
}

/// Those of `leased` that would rank above `chosen`, had they claimed their holds and finished just now.
fn better_than(chosen: &AgentId, leased: &[&AgentId], question: Question) -> Vec<AgentId> {
    let mut pool = question.pool.clone();
    for member in &mut pool.members {
        if leased.contains(&member.id()) {
            member.load.last_seen = Some(question.now);
        }
    }
    let supposing = Question {
        pool: &pool,
        taken_earlier: &|agent| leased.contains(&agent).then_some(false),
        ..question
    };
    let ranked = supposing.assess().ranked.into_iter();
    ranked
        .take_while(|agent| agent != chosen)
        .filter(|agent| leased.contains(&agent))
        .collect()
}
