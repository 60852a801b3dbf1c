//! AgentPod: rosters and the registry of stations.

use effects::Response;
use placement::{BoardId, Isolation};
use serde_json::{Value, json};

use super::{Call, ok};
use crate::{Member, World};

pub(super) fn answer(call: &Call, world: &World) -> Response {
    ok(match &call.board {
        Some(board) => roster(world, board),
        None => json!({"stations": Value::from_iter(world.members().iter().filter_map(station))}),
    })
}

fn roster(world: &World, board: &BoardId) -> Value {
    let mut rows: Vec<_> = world.roster(board).collect();
    rows.sort_by_key(|(member, _)| &member.agent.name);
    let rows = rows.into_iter().map(|(member, enabled)| {
        let ready = enabled && member.agent.ready;
        json!({
            "key": member.agent.name, "stationId": member.station_id, "principalId": member.principal,
            "enabled": enabled, "ready": ready, "reason": (!ready).then_some("switched off or offline"),
            "busy": member.in_flight() > 0, "lastDispatchedAt": member.last_dispatched_at,
        })
    });
    json!({"boardId": board, "agents": Value::from_iter(rows)})
}

fn station(member: &Member) -> Option<Value> {
    let station = member.agent.station.as_ref()?;
    let proof = station.proof;
    let fact = |id: &String| json!({"id": id, "proof": proof});
    let credential =
        |name| json!({"name": name, "instance": "https://forge.example", "proof": proof});
    Some(json!({
        "stationId": member.station_id, "principalId": member.principal, "harness": "simulated",
        "isolation": {"level": station.isolation.unwrap_or(Isolation::Host), "runtime": null, "proof": proof},
        "model": station.model.as_ref().or(member.last_model.as_ref()).map(fact),
        "tools": Value::from_iter(station.tools.iter().map(fact)),
        "credentials": Value::from_iter(station.credentials.iter().map(credential)),
    }))
}
