//! Turns one step of a plan into a change, at the moment that it is about to be committed.
//!
//! A large plan takes seconds to carry out, and each lease must count from its own commit.

use std::time::Duration;

use crate::assess::Question;
use crate::change::Draft;
use crate::rules::{DOUBT, PROBATION_HOLD_SECONDS, seconds};
use crate::{
    Action, AgentId, Card, Change, Decision, DecisionId, EventKind, Evidence, HoldRequest, Lease,
    NoChoice, OpenHold, POLICY, Plan, Snapshot, Standing, Step, TierName, Time, Visit, Waiting,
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
        let card = snapshot.cards.get(&step.card)?.card()?;
        let mut draft = Draft::new(snapshot, &step.card, now)?;
        let state = &mut draft.change.state;
        if state.is_empty() {
            state.title = card.title.chars().take(TITLE_CHARS).collect();
            (state.visit, state.ready_since) = (Some(Visit::of(card)), card.ready_since());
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
                let Evidence::Excused(why) = draft.change.state.open.first()?.evidence else {
                    return None;
                };
                draft.release(0, why);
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
        let (now, rules, member) = (
            self.now,
            &self.snapshot.rules,
            question.pool.member(agent_id)?,
        );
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
        let until = now + DOUBT + seconds(length);
        agent.take_lease(
            Lease {
                decision: Some(decision.id.clone()),
                card: step.card.clone(),
                until,
            },
            member.limits(),
            now,
        );

        let state = &mut self.change.state;
        state.standing = None;
        state.open.push(OpenHold {
            decision: decision.id.clone(),
            agent: agent_id.clone(),
            tier: step.tier,
            asked_at: now,
            seconds: length,
            last_seen,
            grant: None,
            evidence: Evidence::None,
            withdrawn_at: None,
            fault: None,
        });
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
        self.send(Some((decision.id.clone(), request)));
        let mut decision = Decision {
            chosen: Some(agent_id.clone()),
            hold_seconds: Some(length),
            ..decision
        };
        let assessment = question.assess();
        assessment.contest.explain(&mut decision);
        self.change.decision = Some((decision, assessment.candidates));
        Some(())
    }

    fn wait(&mut self, waiting: &Waiting) {
        let now = self.now;
        let since = match &self.change.state.standing {
            Some(Standing::Waiting {
                waiting: noted,
                noted_at,
                ..
            }) if noted == waiting || now < *noted_at + WAIT_NOTED_EVERY => {
                return;
            }
            Some(Standing::Waiting { since, .. }) => *since,
            _ => {
                self.report(EventKind::Waiting { on: waiting.on });
                now
            }
        };
        self.change.state.standing = Some(Standing::Waiting {
            waiting: waiting.clone(),
            since,
            noted_at: now,
        });
    }

    fn decline(&mut self, decision: Decision, step: &Step, reason: NoChoice) {
        let (verdict, tier) = (step.assessment.verdict().to_owned(), step.tier);
        if let Some(Standing::Declined {
            reason: standing,
            verdict: recorded,
            ..
        }) = &self.change.state.standing
            && (*standing, recorded) == (reason, &verdict)
        {
            return;
        }
        let candidates = step.assessment.candidates.clone();
        self.report(EventKind::Declined {
            decision: decision.id.clone(),
            reason,
            tier,
            candidates: candidates.workspace.len(),
        });
        self.change.state.standing = Some(Standing::Declined {
            reason,
            decision: decision.id.clone(),
            tier,
            since: self.now,
            verdict,
        });
        self.change.decision = Some((
            Decision {
                reason: Some(reason),
                ..decision
            },
            candidates,
        ));
    }
}
