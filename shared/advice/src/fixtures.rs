//! Decisions for the tests and the benchmark, from a few words about each agent.

use placement::{
    Candidate, Candidates, Decision, Filter, FilterResult, Identity, Listed, NoChoice, Requires,
    Source, Time,
};

/// Decision `number`, made that many seconds into 1970, about card `card` at the stage `build`.
pub fn decision(number: u32, card: u32, reason: Option<NoChoice>) -> Decision {
    Decision {
        id: u128::from(number).into(),
        board_id: 1.into(),
        card_id: u128::from(card).into(),
        stage_key: "build".into(),
        policy: placement::POLICY.to_owned(),
        chosen: reason.is_none().then(|| "oak".into()),
        reason,
        tier: None,
        requires: Some(Requires {
            all: vec!["rust".to_owned()],
            any: Vec::new(),
        }),
        reservation: None,
        reservation_refused: None,
        outcome: None,
        created_at: Time::from_millis(i64::from(number) * 1000),
        attempts_before: 0,
        hold_seconds: None,
        yielded: None,
        learned: None,
        rationale: None,
        card_facts: Default::default(),
    }
}

fn member(name: &str, failed: &[Filter]) -> Candidate {
    let missing = |filter| match filter {
        Filter::Isolation => vec!["sandbox".to_owned()],
        Filter::Model => vec!["large".to_owned(), "huge".to_owned()],
        Filter::Tools => vec!["git".to_owned()],
        _ => Vec::new(),
    };
    Candidate {
        candidate: Identity {
            agent_id: name.into(),
            principal_id: None,
            station_id: Some(format!("stn_{name}").as_str().into()),
            source: Some(Source::Roster),
        },
        filters: failed
            .iter()
            .map(|filter| FilterResult::rejected(*filter, missing(*filter)))
            .collect(),
        score: None,
        capable: None,
        estimate: None,
        stage_history: None,
        policy: None,
    }
}

/// Members with the filters that each fails, and capable outsiders.
pub fn fleet(members: &[(&str, &[Filter])], outsiders: &[&str]) -> Candidates {
    let listed = |name: &str, capable| Listed {
        agent_id: name.into(),
        principal_id: None,
        capable,
    };
    let inside = members
        .iter()
        .map(|(name, failed)| listed(name, !failed.contains(&Filter::Capability)));
    Candidates {
        workspace: inside
            .chain(outsiders.iter().map(|name| listed(name, true)))
            .collect(),
        history_read: false,
        detailed: members
            .iter()
            .map(|(name, failed)| member(name, failed))
            .enumerate()
            .collect(),
    }
}
