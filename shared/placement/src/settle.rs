//! Brings a card's state up to date with a read: ends doubts, looks at holds, settles decisions, frees leases.

use std::time::Duration;

use crate::claim::Claim;
use crate::draft::Draft;
use crate::rules::CLOCK_ALLOWANCE;
use crate::{
    CardRef, CardSnapshot, Change, Detail, EventKind, Observation, OpenHold, Outcome, Phase,
    Settlement, Snapshot, Status, Time, blame, seconds,
};

impl Snapshot {
    /// The change that the read of `card` calls for, if any. Once it is applied there is none.
    pub fn settle(&self, card: &CardRef, now: Time) -> Option<Change> {
        let seen = self.cards.get(card)?;
        if seen.observation == Observation::Stale || seen.state.is_empty() {
            return None;
        }
        let mut draft = Draft::new(self, card, now)?;
        draft.end_doubt(seen);
        let claimant_is_known = seen.runs.is_some() || !seen.needs_runs();
        if draft.change.state.doubt().is_none() && claimant_is_known {
            draft.follow(seen)?;
        }
        draft.finish()
    }
}

impl Draft<'_> {
    /// A doubt ends when the card shows the hold that was asked for, or the write can no longer take effect.
    fn end_doubt(&mut self, seen: &CardSnapshot) -> Option<()> {
        let doubt = seen.state.doubt()?;
        let shown = seen.shown_hold().map(|open| &open.decision);
        if shown.is_some() && shown == doubt.hold.as_ref() {
            return self.confirm(seen.card()?.hold.as_ref()?);
        }
        // The time that counts is the read's start: a write that lands after it would not show in it.
        if seen.read_at >= doubt.until {
            self.change.state.holds_mut()?.doubt = None;
        }
        Some(())
    }

    /// Settles each open decision whose hold the card does not show. `None` if its agent was not read.
    fn follow(&mut self, seen: &CardSnapshot) -> Option<()> {
        let shown = seen.shown_hold().map(|open| &open.decision);
        let open = self.change.state.open().cloned();
        let (live, ended): (Vec<_>, Vec<_>) = open.partition(|open| Some(&open.decision) == shown);
        if !live.is_empty() && !seen.is_on_same_visit() {
            // Our hold landed after a claim, or revived after a move, so nobody was chosen for this visit.
            // Every lease stays until the release has been answered.
            self.change.state.phase = Phase::holding([ended, live].concat());
            return self.release(Detail::CardMoved);
        }
        if self.change.state.holds().is_some() {
            self.change.state.phase = Phase::holding(live);
        }
        let unreported_claim = self.settle_ended(&ended, seen)?;

        if self.change.state.holds().is_some() {
            self.look(seen)?;
        } else if let Some(why) = seen.visit_ending() {
            self.end_visit(unreported_claim, why);
        } else if seen.not_ready.is_some() && self.change.state.waiting_since().is_some() {
            self.change.state.phase = Phase::Undecided;
        }
        Some(())
    }

    /// Gives back the card's claim, unless one of the outcomes tells of it.
    fn settle_ended(&mut self, ended: &[OpenHold], seen: &CardSnapshot) -> Option<Option<Claim>> {
        let mut claim = seen.claim();
        let outcomes: Vec<_> = ended
            .iter()
            .map(|open| blame::outcome(open, seen, claim.as_ref(), self.now))
            .collect();
        // Two outcomes can name the same claim. Its wait is counted once, with the later of them.
        let reports_claim = outcomes.iter().rposition(|outcome| outcome.by.is_some());
        for (position, (open, outcome)) in ended.iter().zip(outcomes).enumerate() {
            let reported = claim.take_if(|_| reports_claim == Some(position));
            self.close(
                open,
                outcome,
                seen,
                reported.and_then(|claim| claim.ready_for),
            )?;
        }
        if !ended.is_empty() {
            self.note_worker(seen);
        }
        Some(claim)
    }

    fn close(
        &mut self,
        open: &OpenHold,
        outcome: Outcome,
        seen: &CardSnapshot,
        ready_for: Option<Duration>,
    ) -> Option<()> {
        let now = self.now;
        let board = self.change.card.board_id.clone();
        let agent = self.agent(&open.agent)?;
        if cannot_revive(open, seen) {
            agent.free_lease(&open.decision);
        } else if let Some(end) = open.latest_end() {
            agent.shorten_lease(&open.decision, end + CLOCK_ALLOWANCE);
        }
        match outcome.status {
            Status::Claimed => agent.credit_claim(&board),
            Status::Expired => agent.blame_no_show(&board, open.last_seen, now),
            _ => {}
        }

        let ladder = &mut self.change.state.ladder;
        if open.gave_way {
            // The agent did not have its turn, so it may have the card again and the ladder loses no step.
            ladder.passed_over.retain(|agent| *agent != open.agent);
        }
        let mut reservation_refused = None;
        if outcome.status == Status::NotReserved {
            reservation_refused = Some(open.fault.as_deref().unwrap_or("unreachable").to_owned());
            // The card has just sat out the whole doubt, which is pause enough after one lost write.
            // It backs off further only if writes keep failing.
            match ladder.faults {
                0 => ladder.faults = 1,
                _ => ladder.back_off(now),
            }
        }
        let settlement = Settlement {
            reservation: open.reservation(),
            reservation_refused,
            outcome,
        };
        self.record_end(open, settlement, ready_for);
        Some(())
    }

    pub(crate) fn record_end(
        &mut self,
        open: &OpenHold,
        settlement: Settlement,
        ready_for: Option<Duration>,
    ) {
        let ended_at = open
            .withdrawn_at
            .unwrap_or(self.now)
            .min(open.earliest_end());
        self.report(EventKind::Settled {
            decision: open.decision.clone(),
            agent: Some(open.agent.clone()),
            tier: open.tier,
            outcome: settlement.outcome.clone(),
            refused: settlement.reservation_refused.clone(),
            held_for: open
                .confirmation
                .map_or(Duration::ZERO, |_| ended_at.since(open.asked_at)),
            held_after: self.change.state.wait_for_hold(open),
            ready_for,
        });
        self.change
            .settled
            .push((open.decision.clone(), settlement));
    }

    /// A cached roster may not know yet that the card's claimant is at work.
    fn note_worker(&mut self, seen: &CardSnapshot) {
        if let Some(agent) = seen.worker().and_then(|id| self.agent(id)) {
            agent.working_at = Some(seen.read_at);
            agent.probation = None;
        }
    }

    /// Looks at the one open decision, whose hold the card shows.
    fn look(&mut self, seen: &CardSnapshot) -> Option<()> {
        if !seen.placing {
            return self.release(Detail::BoardStopped);
        }
        let open = &mut self.change.state.holds_mut()?.newest;
        if open.excuse().is_some() {
            return Some(());
        }
        let agent = self.snapshot.agents.get(&open.agent);
        if agent.is_some_and(|agent| agent.is_drained(self.now)) {
            open.excuse_for(Detail::AgentDrained);
        } else if seen.not_ready.is_some() {
            open.excuse_for(Detail::CardMoved);
        } else if let Some(question) = self.snapshot.question(&self.change.card, self.now) {
            blame::watch(open, seen, &question);
        }
        Some(())
    }

    /// Forgets the visit. `claim` is one that no open decision has reported.
    fn end_visit(&mut self, claim: Option<Claim>, why: Detail) {
        let claim = claim.filter(|claim| claim.at_our_stage);
        // A decision that chose nobody gets an outcome only where that says something: how a ladder ended, or
        // that an agent which we had ruled out took the card.
        let ends_decision = self.change.state.is_left_to_pull()
            || claim
                .as_ref()
                .is_some_and(|claim| !claim.defeated.is_empty());
        match (std::mem::take(&mut self.change.state.phase), claim) {
            (Phase::Declined { decision, tier, .. }, claim) if ends_decision => {
                let superseded = Outcome::unclaimed(Status::Superseded, why, self.now);
                let outcome = claim
                    .as_ref()
                    .map_or(superseded, |claim| claim.outcome(None, self.now));
                self.report(EventKind::Settled {
                    decision: decision.clone(),
                    agent: None,
                    tier,
                    outcome: outcome.clone(),
                    refused: None,
                    held_for: Duration::ZERO,
                    held_after: None,
                    ready_for: claim.and_then(|claim| claim.ready_for),
                });
                let settlement = Settlement {
                    reservation: None,
                    reservation_refused: None,
                    outcome,
                };
                self.change.settled.push((decision, settlement));
            }
            (
                _,
                Some(Claim {
                    by,
                    defeated,
                    ready_for,
                    ..
                }),
            ) => {
                self.report(EventKind::Pulled {
                    by,
                    defeated,
                    ready_for,
                });
            }
            (_, None) => {}
        }
        self.change.state.forget();
    }
}

/// Whether a hold that the card does not show is gone for good, with no write in doubt.
///
/// A hold only hides while its card is at another stage, and revives if a person moves the card back. If its
/// lease had been freed meanwhile, the agent could then have two holds.
fn cannot_revive(open: &OpenHold, seen: &CardSnapshot) -> bool {
    let (Some(card), Some(visit)) = (seen.card(), &seen.state.visit) else {
        return open.withdrawn_at.is_some();
    };
    let replaced = open.withdrawn_at.is_some() || card.hold.is_some();
    let never_left = !card.archived && card.stage == visit.stage && card.stage_since == visit.since;
    // A claim erases the hold, unless the PUT landed after it. Both of these times are SuperPipeline's.
    let landed_at = open
        .confirmation
        .map(|it| it.reserved_until - seconds(open.seconds));
    let last_run = seen.runs.as_ref().and_then(|runs| runs.last());
    let claimed_since = landed_at.zip(last_run).is_some_and(|(landed, run)| {
        // Within one millisecond the PUT came first if the run went on, since a working card takes no hold.
        let is_tie = run.started_at == Some(landed) && run.ended_at > Some(landed);
        run.started_at > Some(landed) || is_tie
    });
    let being_worked = card.attempt_count > visit.attempts && card.state == "working";
    replaced || never_left || claimed_since || being_worked
}
