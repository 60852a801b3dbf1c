//! Turns one step of a plan into a change, at the moment that it is about to be committed.
//!
//! A large plan takes seconds to carry out, and each lease must count from its own commit.

use std::time::Duration;

use crate::assess::Question;
use crate::draft::Draft;
use crate::rules::{DOUBT, PROBATION_HOLD_SECONDS, seconds};
use crate::{
    Action, AgentId, Card, Change, Decision, DecisionId, EventKind, Evidence, HoldRequest, Lease,
    NoChoice, OpenHold, POLICY, Phase, Plan, Snapshot, Step, TierName, Time, Visit, Waiting,
};

const TITLE_CHARS: usize = 80;
/// A backlog swings between waiting on holds and on load all the time. Its items follow at most this often.
const WAIT_NOTED_EVERY: Duration = Duration::from_mins(1);

impl Plan {
    /// The change that carries out `step`, with `id` for any new decision. `None` if nothing would change.
    pub fn enact(
        &self,
        snapshot: &Snapshot,
        step: &Step,
        id: DecisionId,
        now: Time,
    ) -> Option<Change> {
        // The plan counted on the card's settling, which another pass may have got ahead of.
        let seen = snapshot
            .cards
            .get(&step.card)
            .filter(|seen| seen.is_due(now))?;
        let card = seen.card()?;
        let mut draft = Draft::new(snapshot, &step.card, now)?;
        let state = &mut draft.change.state;
        // Only a hold or a release may follow a hold: any other step would forget its open decision.
        if state.holds().is_some()
            && matches!(step.action, Action::Wait(_) | Action::Decline { .. })
        {
            return None;
        }
        if state.is_empty() {
            state.title = card.title.chars().take(TITLE_CHARS).collect();
            state.visit = Some(Visit::of(card));
            state.ready_since = card.ready_since();
            state.announced_at = seen.announced_at;
        }
        state.barred = step.assessment.barred();
        let question = snapshot.question(&step.card, now)?;
        let decision = || blank_decision(id, step, card, &question);
        match &step.action {
            Action::Hold {
                agent_id,
                yielded,
                learned,
            } => {
                let taken_earlier =
                    |agent: &AgentId| self.turn_of.get(agent).map(|turn| *turn < step.turn);
                let decision = Decision {
                    yielded: yielded.clone(),
                    learned: learned.clone(),
                    ..decision()
                };
                draft.hold(
                    decision,
                    step,
                    agent_id,
                    Question {
                        taken_earlier: &taken_earlier,
                        ..question
                    },
                )?;
            }
            Action::Wait(waiting) => draft.wait(waiting),
            Action::Decline { reason } => draft.decline(decision(), step, *reason),
            Action::Release => {
                let why = seen.state.holds()?.newest.excuse()?;
                draft.release(why)?;
            }
        }
        draft.finish()
    }
}

fn blank_decision(id: DecisionId, step: &Step, card: &Card, question: &Question) -> Decision {
    Decision {
        id,
        board_id: step.card.board_id.clone(),
        card_id: step.card.card_id.clone(),
        stage_key: card.stage.clone(),
        policy: POLICY.to_owned(),
        chosen: None,
        reason: None,
        tier: Some(step.tier),
        requires: question.pool.stage.requires.clone(),
        reservation: None,
        reservation_refused: None,
        outcome: None,
        created_at: question.now,
        attempts_before: card.attempt_count,
        hold_seconds: None,
        yielded: None,
        learned: None,
        rationale: None,
        card_facts: Default::default(),
    }
}

impl Draft<'_> {
    /// `None` if the agent is not free after all.
    fn hold(
        &mut self,
        decision: Decision,
        step: &Step,
        agent_id: &AgentId,
        question: Question,
    ) -> Option<()> {
        let now = self.now;
        let rules = &self.snapshot.rules;
        let member = question.pool.member(agent_id)?;
        let order = self.snapshot.cards[&step.card]
            .card()
            .map(Card::place_in_pull);
        let usual = if step.tier.name == TierName::Winner {
            rules.winner_seconds
        } else {
            rules.runner_up_seconds
        };
        let agent = self
            .agent(agent_id)
            .filter(|agent| agent.live_lease(now).is_none())?;
        let last_seen = member.load.last_seen;
        let length = agent
            .probation_given(last_seen)
            .map_or(usual, |_| usual.min(PROBATION_HOLD_SECONDS));
        // The PUT may land at any time until its doubt ends, and the hold lasts its whole length from then.
        let until = now + DOUBT + seconds(length);
        agent.take_lease(
            Lease {
                decision: Some(decision.id.clone()),
                card: step.card.clone(),
                until,
                order,
            },
            member.limits(),
            now,
        );

        let state = &mut self.change.state;
        let mut open: Vec<_> = state.open().cloned().collect();
        open.push(OpenHold {
            decision: decision.id.clone(),
            agent: agent_id.clone(),
            tier: step.tier,
            asked_at: now,
            seconds: length,
            last_seen,
            confirmation: None,
            evidence: Evidence::None,
            withdrawn_at: None,
            fault: None,
            agent_has_room: member.load.in_flight + 1 < member.load.capacity,
            gave_way: false,
        });
        state.phase = Phase::holding(open);
        let ladder_id = state
            .ladder
            .id
            .get_or_insert_with(|| decision.id.clone())
            .clone();
        let request = HoldRequest {
            agent_id: agent_id.clone(),
            ttl_seconds: length,
            decision_id: ladder_id,
        };
        self.send(Some(request))?;
        let mut decision = Decision {
            chosen: Some(agent_id.clone()),
            hold_seconds: Some(length),
            ..decision
        };
        let assessment = question.assess();
        assessment.contest.explain(&mut decision, question.card);
        self.change.decision = Some((decision, assessment.candidates));
        Some(())
    }

    fn wait(&mut self, waiting: &Waiting) {
        let now = self.now;
        let since = match &self.change.state.phase {
            Phase::Waiting {
                waiting: noted,
                noted_at,
                ..
            } if noted == waiting || now < *noted_at + WAIT_NOTED_EVERY => return,
            Phase::Waiting { since, .. } => *since,
            _ => {
                self.report(EventKind::Waiting { on: waiting.on });
                now
            }
        };
        self.change.state.phase = Phase::Waiting {
            waiting: waiting.clone(),
            since,
            noted_at: now,
        };
    }

    fn decline(&mut self, decision: Decision, step: &Step, reason: NoChoice) {
        let digest = step.assessment.verdict().to_owned();
        if let Phase::Declined {
            reason: recorded_reason,
            digest: recorded,
            ..
        } = &self.change.state.phase
            && *recorded_reason == reason
            && *recorded == digest
        {
            return;
        }
        let candidates = step.assessment.candidates.clone();
        self.report(EventKind::Declined {
            decision: decision.id.clone(),
            reason,
            tier: step.tier,
            candidates: candidates.workspace.len(),
        });
        self.change.state.phase = Phase::Declined {
            reason,
            decision: decision.id.clone(),
            tier: step.tier,
            since: self.now,
            digest,
        };
        self.change.decision = Some((
            Decision {
                reason: Some(reason),
                ..decision
            },
            candidates,
        ));
    }
}
