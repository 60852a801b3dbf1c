//! The whole function over 100,000 stored decisions, cold and then warm: `cargo bench -p suggest`.

use std::time::{Duration, Instant};

use effects::Effects;
use embedded::Embedded;
use placement::{Board, BoardId, DecisionId, Filter, FilterResult, Time};
use serde_json::{Value, json};
use settings::{Environment, Metrics};
use store::Store;
use store::decisions::{Record, StoredCandidates};
use suggest::{AdviceSettings, Adviser};

const DECISIONS: u32 = 100_000;
const BOARDS: u32 = 10;
const MEMBERS: u32 = 10;

/// A member that passes every filter but the one for the model.
fn member(number: u32) -> Value {
    use Filter::*;
    let passed = [
        Roster, Capability, Grant, Claimable, Policy, Health, Capacity, Idle, Held, NoShow,
        PassedOver,
    ];
    let mut filters = passed.map(FilterResult::passed).to_vec();
    filters.push(FilterResult::rejected(Model, vec!["large".to_owned()]));
    json!({"candidate": {"agentId": format!("agt_{number}"), "source": "roster"}, "filters": filters})
}

fn record(number: u32, now: Time, candidates: &StoredCandidates) -> serde_json::Result<Record> {
    let decision = serde_json::from_value(json!({
        "id": DecisionId::from(u128::from(number)),
        "boardId": BoardId::from(u128::from(number % BOARDS)),
        "cardId": format!("card_{number:016x}"),
        "stageKey": "build",
        "policy": placement::POLICY,
        "reason": "none-eligible",
        "createdAt": now - Duration::from_millis(800) * number,
        "attemptsBefore": 0,
    }))?;
    Ok(Record {
        decision,
        sequence: 0,
        candidates: candidates.clone(),
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    let effects = Effects::real()?;
    let table = Embedded::in_memory().aws(&effects).await.table("placement");
    table.create_if_absent(store::SCHEMA).await?;
    let (store, now) = (Store::new(table, effects.chance), effects.clock.now());
    for board in (0..BOARDS.into()).map(|number: u128| BoardId::from(number)) {
        store
            .change_board(&board, |_| Some(Board::new(board.clone(), now)))
            .await?;
    }
    let members = (0..MEMBERS).map(|number| serde_json::value::to_raw_value(&member(number)));
    let candidates = StoredCandidates::imported(members.collect::<Result<_, _>>()?);
    for first in (0..DECISIONS).step_by(100) {
        let records = (first..first + 100).map(|number| record(number, now, &candidates));
        store
            .put_decisions(&records.collect::<Result<Vec<_>, _>>()?)
            .await?;
    }

    let settings = Environment::default().read(AdviceSettings::read)?;
    let adviser = Adviser::new(settings, store.clone(), effects.clock, Metrics::default());
    for run in ["cold", "warm"] {
        let started = Instant::now();
        adviser
            .advise(effects.clock.now() + Duration::from_mins(5))
            .await?;
        let took = started.elapsed();
        let found = store.suggestions(None).await?;
        let evidence: usize = found
            .iter()
            .map(|found| found.advice.evidence.decision_count)
            .sum();
        println!(
            "{run}: {} suggestions from {evidence} decisions in {took:.2?}",
            found.len()
        );
    }
    Ok(())
}
