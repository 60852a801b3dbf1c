//! What SuperPipeline's answer to a write means for the card and the agent.

use std::time::Duration;

use crate::draft::Draft;
use crate::{
    Answer, CardRef, Change, Confirmation, Detail, EventKind, Hold, OpenHolds, Outcome, Outgoing,
    Phase, Settlement, Snapshot, Status, Time,
};

/// Refusals that are about the agent, so that the next one can be tried at once.
const AGENT_REFUSALS: [&str; 2] = ["AGENT_NOT_ELIGIBLE", "AGENT_NOT_FOUND"];
/// Refusals that mean only that the card has changed since it was read.
const CARD_REFUSALS: [&str; 3] = ["CARD_NOT_CLAIMABLE", "CARD_RESERVED", "CARD_NOT_FOUND"];
/// How long a refused agent is left out for that card.
const REFUSED_FOR: Duration = Duration::from_mins(1);

impl Answer {
    /// The code, if the answer shows that writes are failing, and not just that this one came too late.
    pub fn fault(&self) -> Option<&str> {
        match self {
            Self::Granted(_) | Self::Cleared => None,
            Self::Refused(code)
                if AGENT_REFUSALS
                    .iter()
                    .chain(&CARD_REFUSALS)
                    .any(|usual| usual == code) =>
            {
                None
            }
            Self::Refused(code) | Self::Unclear(code) => Some(code),
        }
    }
}

impl Snapshot {
    /// The change that stores `answer` to `sent`. `None` if another pass has already ended the doubt.
    pub fn answered(
        &self,
        card: &CardRef,
        sent: &Outgoing,
        answer: &Answer,
        now: Time,
    ) -> Option<Change> {
        let mut draft = Draft::new(self, card, now)?;
        draft.change.outdates_observation = !matches!(answer, Answer::Refused(_));
        let holds = draft.change.state.holds_mut()?;
        if holds.doubt.as_ref() != Some(&sent.doubt) {
            return None;
        }
        match (answer, &sent.hold) {
            (Answer::Granted(hold), Some(_)) => draft.confirm(hold)?,
            (Answer::Refused(code), Some(_)) => draft.refuse(code)?,
            (Answer::Unclear(code), Some(_)) => holds.newest.fault = Some(code.clone()),
            (Answer::Cleared, None) => {
                holds.doubt = None;
                holds.newest.withdraw(now);
                holds
                    .earlier
                    .iter_mut()
                    .for_each(|earlier| earlier.withdraw(now));
            }
            (Answer::Refused(_), None) => {
                holds.doubt = None;
                draft.change.state.ladder.back_off(now);
            }
            _ => return None,
        }
        draft.finish()
    }
}

impl Draft<'_> {
    /// The newest decision has its hold. A card has one hold, so any earlier one is over.
    ///
    /// The earlier decision stays open and keeps its lease: its agent may have claimed just before the move.
    pub(crate) fn confirm(&mut self, hold: &Hold) -> Option<()> {
        let now = self.now;
        let state = &mut self.change.state;
        let holds = state.holds_mut()?;
        holds.doubt = None;
        holds
            .earlier
            .iter_mut()
            .for_each(|earlier| earlier.withdraw(now));
        holds.newest.confirmation = Some(Confirmation {
            reserved_until: hold.reserved_until,
            confirmed_at: now,
        });
        let granted = holds.newest.clone();

        state.ladder.passed_over.push(granted.agent.clone());
        state.ladder.faults = 0;
        state.ladder.retry_at = None;
        let ready_for = state.wait_for_hold(&granted);
        self.report(EventKind::Held {
            decision: granted.decision,
            agent: granted.agent,
            tier: granted.tier,
            until: hold.reserved_until,
            ready_for,
        });
        Some(())
    }

    fn refuse(&mut self, code: &str) -> Option<()> {
        let now = self.now;
        let state = &mut self.change.state;
        let OpenHolds {
            newest: refused,
            earlier,
            ..
        } = state.holds()?.clone();
        state.phase = Phase::holding(Vec::from_iter(earlier));
        if AGENT_REFUSALS.contains(&code) {
            state.ladder.refused.retain(|_, until| now < *until);
            state
                .ladder
                .refused
                .insert(refused.agent.clone(), now + REFUSED_FOR);
        } else {
            state.ladder.back_off(now);
        }
        let agent = self.agent(&refused.agent)?;
        agent.free_lease(&refused.decision);
        agent.uncount_hold(refused.asked_at);
        let settlement = Settlement {
            reservation: None,
            reservation_refused: Some(code.to_owned()),
            outcome: Outcome::unclaimed(Status::NotReserved, Detail::Refused, now),
        };
        self.record_end(&refused, settlement, None);
        Some(())
    }
}
