//! Brings a card's state up to date with a read: ends doubts, looks at holds, settles decisions, frees leases.

use std::time::Duration;

use crate::assess::Question;
use crate::change::Draft;
use crate::claim::Claim;
use crate::filters::Check;
use crate::pool::Member;
use crate::rules::{CLOCK_ALLOWANCE, seconds};
use crate::{
    AgentState, CardRef, CardSnapshot, Change, Detail, EventKind, Evidence, Filter, NotReady,
    Observation, OpenHold, Outcome, Settlement, Snapshot, Standing, Status, Time,
};

/// An agent that was ready and idle this long into its hold could have claimed it. It polls every 5 s, and
/// the hold's start and the look may be timed by different clocks.
const TIME_TO_COME: Duration = Duration::from_secs(5).saturating_add(CLOCK_ALLOWANCE);
/// The filters by which SuperPipeline or the bridge would keep an agent from claiming.
const HINDRANCES: [Filter; 6] = [
    Filter::Capability,
    Filter::Grant,
    Filter::Claimable,
    Filter::Health,
    Filter::Capacity,
    Filter::Idle,
];

impl Snapshot {
    /// The change that the read of `card` calls for, if any. Once it is applied there is none.
    pub fn settle(&self, card: &CardRef, now: Time) -> Option<Change> {
        let seen = self
            .cards
            .get(card)
            .filter(|seen| seen.observation != Observation::Stale && !seen.state.is_empty())?;
        let mut draft = Draft::new(self, card, now)?;
        if draft.end_doubt(seen) && (seen.runs.is_some() || !seen.needs_runs()) {
            draft.follow(seen)?;
        }
        draft.finish()
    }
}

impl Draft<'_> {
    /// Whether no write is in doubt any more.
    fn end_doubt(&mut self, seen: &CardSnapshot) -> bool {
        let Some(doubt) = &seen.state.doubt else {
            return true;
        };
        let hold = seen.card().and_then(|card| card.hold.as_ref());
        let shown = hold.and_then(|hold| Some((seen.state.position_of(hold)?, hold)));
        match shown.filter(|(position, _)| {
            Some(&seen.state.open[*position].decision) == doubt.hold.as_ref()
        }) {
            Some((position, hold)) => self.confirm(position, hold),
            None if seen.read_at >= doubt.until => self.change.state.doubt = None,
            None => return false,
        }
        true
    }

    /// `None` if an agent that must be written was not read.
    fn follow(&mut self, seen: &CardSnapshot) -> Option<()> {
        let shown = seen.shown_hold().map(|open| &open.decision);
        let claim = seen.claim();
        let (live, mut ended): (Vec<_>, Vec<_>) = std::mem::take(&mut self.change.state.open)
            .into_iter()
            .partition(|open| Some(&open.decision) == shown);
        if !live.is_empty() && !seen.is_on_same_visit() {
            // Our hold landed after a claim, or revived after a move. Nobody was chosen for this visit.
            ended.extend(live);
            self.change.state.open = ended;
            self.release(self.change.state.open.len() - 1, Detail::CardMoved);
            return Some(());
        }
        self.change.state.open = live;

        let outcomes: Vec<_> = ended
            .iter()
            .map(|open| self.outcome(open, seen, claim.as_ref()))
            .collect();
        let reports_claim = outcomes.iter().rposition(|outcome| outcome.by.is_some());
        for (position, (open, outcome)) in ended.iter().zip(outcomes).enumerate() {
            let ready_for = claim
                .as_ref()
                .filter(|_| reports_claim == Some(position))
                .and_then(|claim| claim.ready_for);
            self.close(open, outcome, seen, ready_for)?;
        }
        if !ended.is_empty() {
            self.note_worker(seen);
        }

        if !self.change.state.open.is_empty() {
            self.look(seen);
        } else if let Some(why) = visit_ending(seen) {
            self.end_visit(claim.filter(|_| reports_claim.is_none()), why);
        } else if seen.not_ready.is_some() {
            self.change
                .state
                .standing
                .take_if(|standing| matches!(standing, Standing::Waiting { .. }));
        }
        Some(())
    }

    /// How a decision ended whose hold the card does not show.
    fn outcome(&self, open: &OpenHold, seen: &CardSnapshot, claim: Option<&Claim>) -> Outcome {
        let unclaimed = |status, detail| Outcome::unclaimed(status, detail, self.now);
        let ran_out = open.withdrawn_at.is_some() || self.now >= open.earliest_end();
        let stayed_away = ran_out && open.evidence == Evidence::StayedAway;
        let claimed = claim.map(|claim| claim.outcome(Some(&open.agent), self.now));
        match (claimed, open.evidence) {
            (Some(outcome), _) if outcome.status == Status::Claimed => outcome,
            _ if open.grant.is_none() => unclaimed(Status::NotReserved, Detail::Unconfirmed),
            // A claim by another can only follow the hold, so it excuses nobody.
            (Some(outcome), _) if outcome.by.is_some() && stayed_away => {
                unclaimed(Status::Expired, Detail::NoShow)
            }
            (Some(outcome), _) if open.withdrawn_at.is_none() => outcome,
            (_, Evidence::Excused(why)) => unclaimed(Status::Superseded, why),
            (None, _) if let Some(why) = visit_ending(seen) => unclaimed(Status::Superseded, why),
            (None, _) if stayed_away => unclaimed(Status::Expired, Detail::NoShow),
            _ if ran_out => unclaimed(Status::Superseded, Detail::LapsedUnproven),
            _ => unclaimed(Status::Superseded, Detail::HoldCleared),
        }
    }

    fn close(
        &mut self,
        open: &OpenHold,
        outcome: Outcome,
        seen: &CardSnapshot,
        ready_for: Option<Duration>,
    ) -> Option<()> {
        let (board, now) = (self.change.card.board_id.clone(), self.now);
        let agent = self.agent(&open.agent)?;
        if cannot_revive(open, seen) {
            agent.free_lease(&open.decision);
        } else if let Some(end) = open.latest_end() {
            agent.shorten_lease(&open.decision, end + CLOCK_ALLOWANCE);
        }
        match outcome.status {
            Status::Claimed => agent.credit_claim(&board),
            Status::Expired => agent.blame_no_show(&board, open.last_seen, now),
            // The doubt was the first wait. Only a repeat calls for more.
            Status::NotReserved if self.change.state.ladder.faults == 0 => {
                self.change.state.ladder.faults = 1
            }
            Status::NotReserved => self.change.state.ladder.back_off(now),
            Status::ClaimedByOther | Status::Superseded => {}
        }
        let refused = (outcome.status == Status::NotReserved)
            .then(|| open.fault.clone().unwrap_or_else(|| "unreachable".into()));
        self.end(
            open,
            Settlement {
                reservation: open.reservation(),
                reservation_refused: refused,
                outcome,
            },
            ready_for,
        );
        Some(())
    }

    pub(crate) fn end(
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
                .grant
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
        let worker = seen
            .card()
            .filter(|card| card.current_run.is_some())
            .and_then(|card| card.last_agent.as_ref());
        if let Some(agent) = worker.and_then(|id| self.agent(id)) {
            (agent.working_at, agent.probation) = (Some(seen.read_at), None);
        }
    }

    /// Looks at the one open decision, whose hold the card shows.
    fn look(&mut self, seen: &CardSnapshot) {
        if !seen.placing {
            return self.release(0, Detail::BoardStopped);
        }
        let (snapshot, now) = (self.snapshot, self.now);
        let open = &mut self.change.state.open[0];
        if matches!(open.evidence, Evidence::Excused(_)) {
            return;
        }
        if snapshot
            .agents
            .get(&open.agent)
            .is_some_and(|agent| agent.is_drained(now))
        {
            open.evidence = Evidence::Excused(Detail::AgentDrained);
        } else if seen.not_ready.is_some() {
            open.evidence = Evidence::Excused(Detail::CardMoved);
        } else if let Some((question, grant)) =
            snapshot.question(&self.change.card, now).zip(open.grant)
        {
            watch(open, grant.confirmed_at, seen.read_at, &question);
        }
    }

    /// Forgets the visit. `claim` is one that no open decision has reported.
    fn end_visit(&mut self, claim: Option<Claim>, why: Detail) {
        let claim = claim.filter(|claim| claim.at_our_stage);
        let ends_decision = self.change.state.is_left_to_pull()
            || claim
                .as_ref()
                .is_some_and(|claim| !claim.defeated.is_empty());
        match (self.change.state.standing.take(), claim) {
            (Some(Standing::Declined { decision, tier, .. }), claim) if ends_decision => {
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
                self.change.settled.push((
                    decision,
                    Settlement {
                        reservation: None,
                        reservation_refused: None,
                        outcome,
                    },
                ));
            }
            (
                _,
                Some(Claim {
                    by,
                    defeated,
                    ready_for,
                    ..
                }),
            ) => self.report(EventKind::Pulled {
                by,
                defeated,
                ready_for,
            }),
            (_, None) => {}
        }
        self.change.state.forget();
    }
}

/// Notes what the pool shows of the agent, if it and the card were read late enough in the hold to tell.
fn watch(open: &mut OpenHold, held_since: Time, card_read_at: Time, question: &Question) {
    let (member, unread) = (question.pool.member(&open.agent), AgentState::default());
    let read_at = member.map_or(card_read_at, |member| member.load.read_at.min(card_read_at));
    if read_at < held_since + TIME_TO_COME {
        return;
    }
    let is_free = |member: &&Member| {
        let subject = question.subject(member, &unread);
        HINDRANCES
            .into_iter()
            .all(|filter| subject.check(filter) == Check::Pass)
    };
    match (member.filter(is_free), open.evidence) {
        (None, _) => open.evidence = Evidence::Excused(Detail::AgentUnavailable),
        // It has run since, or the decision saw an old roster. Either way the watch starts again.
        (Some(member), _) if member.load.last_seen != open.last_seen => {
            (open.last_seen, open.evidence) =
                (member.load.last_seen, Evidence::IdleSince(question.now));
        }
        (Some(_), Evidence::IdleSince(since)) if read_at < since + TIME_TO_COME => {}
        (Some(_), _) => open.evidence = Evidence::StayedAway,
    }
}

/// Why the visit that our state is about is over, if it is.
fn visit_ending(seen: &CardSnapshot) -> Option<Detail> {
    match seen.not_ready {
        _ if seen.card().is_none_or(|card| card.archived) => Some(Detail::CardGone),
        _ if !seen.is_on_same_visit() => Some(Detail::CardMoved),
        Some(NotReady::Running | NotReady::NotSubmitted | NotReady::NotALane) => {
            Some(Detail::CardMoved)
        }
        _ if !seen.placing => Some(Detail::BoardStopped),
        _ => None,
    }
}

/// Whether a hold that the card does not show is gone for good, with no write in doubt.
///
/// A hold only hides while its card is at another stage, and revives if a person moves the card back.
fn cannot_revive(open: &OpenHold, seen: &CardSnapshot) -> bool {
    let (Some(card), Some(visit)) = (seen.card(), &seen.state.visit) else {
        return open.withdrawn_at.is_some();
    };
    let replaced = open.withdrawn_at.is_some() || card.hold.is_some();
    let never_left = !card.archived && card.stage == visit.stage && card.stage_since == visit.since;
    // A claim erases the hold, unless the PUT landed after it. Both of these times are SuperPipeline's.
    let landed_at = open
        .grant
        .map(|grant| grant.reserved_until - seconds(open.seconds));
    let last_claim_at = seen.runs.as_ref().and_then(|runs| runs.last()?.started_at);
    let claimed_since = landed_at
        .zip(last_claim_at)
        .is_some_and(|(landed, claimed)| claimed > landed);
    let being_worked = card.attempt_count > visit.attempts && card.state == "working";
    replaced || never_left || claimed_since || being_worked
}
