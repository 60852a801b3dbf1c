//! What SuperPipeline's answer to a write means for the card and the agent.

use std::time::Duration;

use crate::change::Draft;
use crate::{
    Answer, CardRef, Change, Confirmation, Detail, EventKind, Hold, Outcome, Outgoing, Settlement,
    Snapshot, Status, Time,
};

/// Refusals that are about the agent, so that the next one can be tried at once.
const AGENT_REFUSALS: [&str; 2] = ["AGENT_NOT_ELIGIBLE", "AGENT_NOT_FOUND"];
/// How long a refused agent is left out for that card.
const REFUSED_FOR: Duration = Duration::from_mins(1);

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
        let state = &mut draft.change.state;
        if state.doubt.as_ref() != Some(&sent.doubt) {
            return None;
        }
        let asked = state
            .open
            .iter()
            .position(|open| Some(&open.decision) == sent.doubt.hold.as_ref());
        draft.change.outdates_observation = !matches!(answer, Answer::Refused(_));
        match (answer, asked) {
            (Answer::Granted(hold), Some(position)) => draft.confirm(position, hold),
            (Answer::Refused(code), Some(position)) => draft.refuse(position, code)?,
            (Answer::Unclear(code), Some(position)) => {
                state.open[position].fault = Some(code.clone())
            }
            (Answer::Cleared, None) => {
                state.doubt = None;
                state
                    .open
                    .iter_mut()
                    .for_each(|open| open.withdrawn_at = open.withdrawn_at.or(Some(now)));
            }
            (Answer::Refused(_), None) => {
                state.doubt = None;
                state.ladder.back_off(now);
            }
            _ => return None,
        }
        draft.finish()
    }
}

impl Draft<'_> {
    /// The open decision at `position` has its hold. A card has one hold, so any earlier one is over.
    pub(crate) fn confirm(&mut self, position: usize, hold: &Hold) {
        let (state, now) = (&mut self.change.state, self.now);
        for earlier in &mut state.open[..position] {
            earlier.withdrawn_at = earlier.withdrawn_at.or(Some(now));
        }
        let open = &mut state.open[position];
        open.grant = Some(Confirmation {
            reserved_until: hold.reserved_until,
            confirmed_at: now,
        });
        state.doubt = None;
        state.ladder.passed_over.push(open.agent.clone());
        (state.ladder.faults, state.ladder.retry_at) = (0, None);
        let (decision, agent, tier) = (open.decision.clone(), open.agent.clone(), open.tier);
        let ready_for = state.wait_for_hold(&state.open[position]);
        self.report(EventKind::Held {
            decision,
            agent,
            tier,
            until: hold.reserved_until,
            ready_for,
        });
    }

    fn refuse(&mut self, position: usize, code: &str) -> Option<()> {
        let (state, now) = (&mut self.change.state, self.now);
        let open = state.open.remove(position);
        state.doubt = None;
        if AGENT_REFUSALS.contains(&code) {
            state.ladder.refused.retain(|_, until| now < *until);
            state
                .ladder
                .refused
                .insert(open.agent.clone(), now + REFUSED_FOR);
        } else {
            state.ladder.back_off(now);
        }
        let agent = self.agent(&open.agent)?;
        agent.free_lease(&open.decision);
        agent.uncount_hold(open.asked_at);
        let outcome = Outcome::unclaimed(Status::NotReserved, Detail::Refused, now);
        let settlement = Settlement {
            reservation: None,
            reservation_refused: Some(code.to_owned()),
            outcome,
        };
        self.end(&open, settlement, None);
        Some(())
    }
}
