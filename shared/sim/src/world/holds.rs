//! Eligibility and holds, and the history of when each hold was live.

use std::collections::BTreeMap;
use std::time::Duration;

use placement::{AgentId, CardRef};

use super::{CardState, Hold, HoldSpan, Member, World};

/// Why SuperPipeline made no hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The agent is not in the workspace.
    AgentNotFound,
    /// The card is not on the board.
    CardNotFound,
    /// Nobody can claim the card, for these reasons.
    NotClaimable(Vec<&'static str>),
    /// This agent cannot, for these reasons.
    NotEligible(Vec<&'static str>),
    /// It is held for another agent, under another decision.
    Reserved(Hold),
}

impl Refusal {
    /// SuperPipeline's code for it.
    pub fn code(&self) -> &'static str {
        match self {
            Self::AgentNotFound => "AGENT_NOT_FOUND",
            Self::CardNotFound => "CARD_NOT_FOUND",
            Self::NotClaimable(_) => "CARD_NOT_CLAIMABLE",
            Self::NotEligible(_) => "AGENT_NOT_ELIGIBLE",
            Self::Reserved(_) => "CARD_RESERVED",
        }
    }
}

fn those_that_apply<const N: usize>(reasons: [(bool, &'static str); N]) -> Vec<&'static str> {
    reasons
        .into_iter()
        .filter_map(|(applies, reason)| applies.then_some(reason))
        .collect()
}

impl World {
    /// Holds a card at whatever stage it is now, as the PUT does.
    pub fn hold(
        &mut self,
        card: &CardRef,
        agent: &AgentId,
        seconds: u32,
        decision_id: &str,
    ) -> Result<Hold, Refusal> {
        let member = &self.members[*self.member_index.get(agent).ok_or(Refusal::AgentNotFound)?];
        let index = self
            .find_card(card)
            .filter(|&at| !self.cards[at].deleted)
            .ok_or(Refusal::CardNotFound)?;
        let card = &self.cards[index];
        let (against_card, against_agent) =
            (self.against_card(card), self.against_agent(member, card));
        if !against_card.is_empty() {
            return Err(Refusal::NotClaimable(against_card));
        }
        if !against_agent.is_empty() {
            return Err(Refusal::NotEligible(against_agent));
        }
        if let Some(other) = self
            .hold_on(card)
            .filter(|it| it.agent != *agent && it.decision_id != decision_id)
        {
            return Err(Refusal::Reserved(other.clone()));
        }
        let hold = Hold {
            agent: agent.clone(),
            decision_id: decision_id.into(),
            stage: card.stage.clone(),
            until: self.now + Duration::from_secs(seconds.into()),
        };
        self.set_hold(index, Some(hold.clone()));
        self.announce_work(index);
        Ok(hold)
    }

    /// Clears whatever hold a card has, as the DELETE does, and as a board's admin can.
    pub fn clear_hold(&mut self, card: &CardRef) {
        let index = self.card_at(card);
        let was_live = self.hold_on(&self.cards[index]).is_some();
        self.set_hold(index, None);
        if was_live {
            self.announce_work(index);
        }
    }

    /// A card's hold, if it is live.
    pub fn live_hold(&self, card: &CardRef) -> Option<Hold> {
        self.hold_on(self.card(card)).cloned()
    }

    /// The agent that a card is held for.
    pub fn holder(&self, card: &CardRef) -> Option<AgentId> {
        self.live_hold(card).map(|hold| hold.agent)
    }

    /// Every span in which a hold was live, by start.
    pub fn hold_history(&self) -> &[HoldSpan] {
        &self.spans
    }

    /// The spans that are live now.
    pub fn live_holds(&self) -> Vec<HoldSpan> {
        self.spans
            .iter()
            .filter(|span| self.now < span.to)
            .cloned()
            .collect()
    }

    /// Each time that an agent had two live holds: the one that it had, and the one that it then got.
    pub fn double_holds(&self) -> Vec<(HoldSpan, HoldSpan)> {
        let mut last_to_end = BTreeMap::new();
        let mut doubles = Vec::new();
        for span in self.spans.iter().filter(|span| span.from < span.to) {
            let earlier: &mut &HoldSpan = last_to_end.entry(&span.hold.agent).or_insert(span);
            if !std::ptr::eq(*earlier, span) && span.from < earlier.to {
                doubles.push(((*earlier).clone(), span.clone()));
            }
            if earlier.to < span.to {
                *earlier = span;
            }
        }
        doubles
    }

    pub(crate) fn hold_on<'a>(&self, card: &'a CardState) -> Option<&'a Hold> {
        card.hold
            .as_ref()
            .filter(|hold| self.now < hold.until && hold.stage == card.stage)
    }

    /// What keeps every agent from a card.
    pub(crate) fn against_card(&self, card: &CardState) -> Vec<&'static str> {
        those_that_apply([
            (self.boards[card.board].over_budget, "board_over_budget"),
            (!card.is_waiting(), "card_not_ready"),
            (
                card.is_waiting() && self.blockers(card).next().is_some(),
                "card_held_back",
            ),
            (!self.is_for_agents(card), "stage_not_agent_claimable"),
        ])
    }

    /// What keeps one agent from a card, apart from a hold.
    pub(crate) fn against_agent(&self, member: &Member, card: &CardState) -> Vec<&'static str> {
        those_that_apply([
            (member.is_full_on(card.board), "concurrency_reached"),
            (
                !self.stage_of(card).is_some_and(|stage| member.fits(stage)),
                "capability_mismatch",
            ),
            (!member.is_granted(&card.card), "grant_denied"),
        ])
    }

    pub(super) fn set_hold(&mut self, index: usize, hold: Option<Hold>) {
        self.cards[index].hold = hold;
        self.trace_hold(index);
    }

    /// Brings the history up to date after a change to a card's hold or stage.
    pub(super) fn trace_hold(&mut self, index: usize) {
        if let Some(open) = self.cards[index].open_span.take() {
            self.spans[open].to = self.spans[open].to.min(self.now);
        }
        if let Some(hold) = self.hold_on(&self.cards[index]).cloned() {
            let card = &mut self.cards[index];
            card.open_span = Some(self.spans.len());
            self.spans.push(HoldSpan {
                card: card.id.clone(),
                from: self.now,
                to: hold.until,
                hold,
            });
        }
    }
}
