//! Candidates and decisions as placing would record them. The benchmark shares this file.

use placement::{
    AgentId, Candidate, Candidates, Decision, Filter, FilterResult, Identity, Listed, Outcome,
    POLICY, Score, Source, Status, Terms, Tier, TierName, Time,
};

pub const NOON: Time = Time::from_millis(1_800_014_400_000);
pub const WINNER: Tier = Tier {
    name: TierName::Winner,
    step: 1,
};

/// The eligible agents, the formula's best first, and then the agents that one filter rejected.
pub fn candidates(eligible: &[(AgentId, Terms)], rejected: &[(AgentId, Filter)]) -> Candidates {
    let candidate = |agent: &AgentId, result, score| Candidate {
        candidate: Identity {
            agent_id: agent.clone(),
            principal_id: None,
            station_id: None,
            source: Some(Source::Roster),
        },
        filters: vec![result],
        score,
        capable: None,
        estimate: None,
        stage_history: None,
        policy: None,
    };
    let scored = (1..)
        .zip(eligible.iter().rev())
        .map(|(total, (agent, terms))| {
            candidate(
                agent,
                FilterResult::passed(Filter::Roster),
                Some(Score {
                    total,
                    terms: *terms,
                }),
            )
        });
    let unscored = rejected
        .iter()
        .map(|(agent, filter)| candidate(agent, FilterResult::rejected(*filter, Vec::new()), None));
    let all: Vec<_> = scored.chain(unscored).collect();
    let listed = |it: &Candidate| Listed {
        agent_id: it.agent_id().clone(),
        principal_id: None,
        capable: true,
    };
    Candidates {
        workspace: all.iter().map(listed).collect(),
        history_read: false,
        detailed: all.into_iter().enumerate().collect(),
    }
}

/// Decision `number`, about a card of its own, a second after the one before.
pub fn decision(number: u32, chosen: &AgentId, status: Status, by: Option<&AgentId>) -> Decision {
    let created_at = NOON + placement::rules::seconds(number);
    let outcome = Outcome {
        exact_detail: None,
        status,
        by: by.cloned(),
        at: Some(created_at),
        detail: None,
        run_id: None,
        defeated: Vec::new(),
    };
    Decision {
        id: u128::from(number).into(),
        board_id: 1.into(),
        card_id: u128::from(number).into(),
        stage_key: "code".into(),
        policy: POLICY.into(),
        chosen: Some(chosen.clone()),
        reason: None,
        tier: Some(WINNER),
        requires: None,
        reservation: None,
        reservation_refused: None,
        outcome: Some(outcome),
        created_at,
        attempts_before: 0,
        hold_seconds: None,
        yielded: None,
        learned: None,
        rationale: None,
        card_facts: Default::default(),
    }
}
