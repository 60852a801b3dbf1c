//! Whether an agent is to blame for a hold that it did not claim: gathering the evidence, and the outcome.
//!
//! Blame bans an agent, so it needs proof. Wherever the proof is missing, the decision is only `superseded`.

use std::time::Duration;

use crate::assess::Question;
use crate::claim::Claim;
use crate::filters::Check;
use crate::pool::Member;
use crate::rules::{CLOCK_ALLOWANCE, REST_AFTER_FAILED_POLL};
use crate::{AgentState, CardSnapshot, Detail, Evidence, Filter, OpenHold, Outcome, Status, Time};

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

/// Notes what the pool shows of the agent, if it and the card were read late enough in the hold to tell.
pub(crate) fn watch(open: &mut OpenHold, seen: &CardSnapshot, question: &Question) {
    let Some(confirmation) = open.confirmation else {
        return;
    };
    let member = question.pool.member(&open.agent);
    let read_at = member.map_or(seen.read_at, |member| member.load.read_at.min(seen.read_at));
    if read_at < confirmation.confirmed_at + TIME_TO_COME {
        return;
    }
    let unread = AgentState::default();
    let is_free = |member: &&Member| {
        let subject = question.subject(member, &unread);
        HINDRANCES
            .into_iter()
            .all(|filter| subject.check(filter) == Check::Pass)
    };
    // An agent whose poll fails rests before the next, and the roster shows it ready and idle all the while.
    let may_be_resting = seen
        .last_outage
        .is_some_and(|at| read_at < at + REST_AFTER_FAILED_POLL + TIME_TO_COME);
    match (member.filter(is_free), open.evidence) {
        (None, _) => open.excuse_for(Detail::AgentUnavailable),
        // It has run since, or the decision saw an old roster. Either way the watch starts again.
        (Some(member), _) if member.load.last_seen != open.last_seen => {
            open.last_seen = member.load.last_seen;
            open.evidence = Evidence::IdleSince(question.now);
        }
        (Some(_), Evidence::IdleSince(since)) if read_at < since + TIME_TO_COME => {}
        (Some(_), _) if may_be_resting => {}
        (Some(_), _) => open.evidence = Evidence::StayedAway,
    }
}

/// How a decision ended whose hold the card no longer shows. The first case that applies decides.
///
/// `claim` is the first claim since the visit began, by anyone.
pub(crate) fn outcome(
    open: &OpenHold,
    seen: &CardSnapshot,
    claim: Option<&Claim>,
    now: Time,
) -> Outcome {
    let unclaimed = |status, detail| Outcome::unclaimed(status, detail, now);
    // A hold that vanished early, and not by our own write, was cleared by someone else. Its agent did not get
    // the whole of it, so what a look saw is not enough.
    let ran_out = open.withdrawn_at.is_some() || now >= open.earliest_end();
    let stayed_away = ran_out && open.evidence == Evidence::StayedAway;
    match claim.map(|claim| claim.outcome(Some(&open.agent), now)) {
        // The agent came. That stands even if we never heard that the hold was made, or had begun to move it.
        Some(outcome) if outcome.status == Status::Claimed => outcome,
        // Nothing shows that the hold ever existed, so there was nothing for the agent to miss.
        _ if open.confirmation.is_none() => unclaimed(Status::NotReserved, Detail::Unconfirmed),
        // Another agent can claim only after the hold has ended, so its claim does not excuse a proven no-show.
        // Otherwise an agent that never comes would escape whenever the fleet is quick to pull after it.
        Some(outcome) if outcome.by.is_some() && stayed_away => {
            unclaimed(Status::Expired, Detail::NoShow)
        }
        // This was the card's last hold, so the claim is how it ended. After a move the claim belongs to the
        // later decision, and this one is judged by the cases below.
        Some(outcome) if open.withdrawn_at.is_none() => outcome,
        // A look found that the agent could not come, or we took the hold back for a reason of our own.
        _ if let Some(why) = open.excuse() => unclaimed(Status::Superseded, why),
        // The card left, and we cannot tell how much of the hold the agent had before it did.
        None if let Some(why) = seen.visit_ending() => unclaimed(Status::Superseded, why),
        // The card was there for the whole hold, and a look saw the agent ready and idle.
        None if stayed_away => unclaimed(Status::Expired, Detail::NoShow),
        // The hold ran its course, but no look came late enough, or an outage may have kept the agent away.
        _ if ran_out => unclaimed(Status::Superseded, Detail::LapsedUnproven),
        _ => unclaimed(Status::Superseded, Detail::HoldCleared),
    }
}
