use placement::{Basis, Decision, Rationale, Rules, Run, Status, Usd};

use super::records::{candidates, decision};
use crate::{Aftermath, RunEnd};

/// What a decision for `oak` came to, at a worth of $10. Each run is an agent, a stage, an outcome and a cost.
fn aftermath(counts_cost: bool, runs: &[(&str, &str, &str, f64)]) -> Aftermath {
    let run = |(number, &(agent, stage, outcome, cost)): (usize, &(&str, &str, &str, f64))| Run {
        run_id: number.to_string().as_str().into(),
        stage_key: stage.into(),
        agent_id: agent.into(),
        started_at: None,
        ended_at: None,
        outcome: Some(outcome.to_owned()),
        cost_usd: Some(cost),
        model: Some(agent.to_owned()),
    };
    let oak = "oak".into();
    let rationale = Rationale {
        basis: Basis::Value,
        worth_usd: Usd::new(10.0),
        counts_cost,
        sentence: String::new(),
    };
    let decision = Decision {
        rationale: Some(rationale),
        ..decision(1, &oak, Status::Claimed, Some(&oak))
    };
    let rules = Rules {
        model_costs: [("local".to_owned(), Usd::new(0.0).unwrap())].into(),
        ..Rules::default()
    };
    let attempts: Vec<_> = runs.iter().enumerate().map(run).collect();
    Aftermath::of(&decision, &candidates(&[], &[]), &attempts, &rules)
}

#[test]
fn a_decision_is_worth_its_card_less_its_run_and_the_retry() {
    let failed = ("oak", "code", "crashed", 0.5);
    let done = ("oak", "code", "completed", 0.5);
    let review = ("elm", "review", "completed", 3.0);
    for (runs, run, payoff) in [
        (vec![done, review], RunEnd::Succeeded, 0.95),
        (
            vec![failed, ("ivy", "code", "completed", 2.0)],
            RunEnd::Failed,
            0.75,
        ),
        (
            vec![failed, ("local", "code", "completed", 2.0)],
            RunEnd::Failed,
            0.95,
        ),
        (
            vec![done, review, ("ivy", "code", "completed", 2.0)],
            RunEnd::Failed,
            0.75,
        ),
        (vec![failed, failed, done], RunEnd::Failed, -0.1),
        (vec![("oak", "code", "crashed", 90.0)], RunEnd::Failed, -0.5),
    ] {
        let payoff = Some(payoff);
        assert_eq!(
            aftermath(true, &runs),
            Aftermath { run, payoff },
            "{runs:?}"
        );
    }
    assert_eq!(aftermath(false, &[failed, done]).payoff, Some(1.0));
}
