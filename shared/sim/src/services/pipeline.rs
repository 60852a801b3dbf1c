//! SuperPipeline: boards, cards, eligibility, holds and windows.

use effects::Response;
use placement::{AgentId, CardRef, PrincipalId};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Call, Kind, PRINCIPAL, Service, error, ok, raw};
use crate::{Board, CardState, Hold, Member, Refusal, Run, Stage, Takers, World};

const USUAL_HOLD_SECONDS: u32 = 60;

pub(super) fn answer(call: &Call, world: &mut World) -> Response {
    let Some(id) = &call.board else {
        return ok(workspace(call.kind, world));
    };
    let Some(board) = world
        .find_board(id)
        .filter(|&board| !world.boards[board].deleted)
    else {
        return error(Service::Pipeline, 404, "BOARD_NOT_FOUND");
    };
    match (call.kind, &call.card) {
        (Kind::Hold, Some(card)) => hold(world, card, &call.body),
        (kind, Some(card)) => about_card(kind, world, card),
        (Kind::Board, None) => ok(snapshot(world, &world.boards[board])),
        (kind, None) => scheduling(
            &mut world.boards[board],
            (kind == Kind::SetWindow).then_some(&call.body),
        ),
    }
}

fn workspace(kind: Kind, world: &World) -> Value {
    if kind == Kind::Load {
        return json!({"agents": Value::from_iter(world.members().iter().map(|member| load(world, member)))});
    }
    let boards = world.boards().iter().rev().filter(|board| !board.deleted);
    let rows = boards.map(|board| json!({"id": board.id, "name": board.name, "updatedAt": null}));
    json!({"boards": Value::from_iter(rows)})
}

fn load(world: &World, member: &Member) -> Value {
    json!({
        "agentId": member.id, "principalId": member.principal,
        "inFlight": member.in_flight(), "capacity": member.agent.concurrency,
        "lastHeartbeatAt": member.last_heartbeat(world.now()),
    })
}

fn whole_number(value: &Value, range: std::ops::RangeInclusive<u32>) -> Option<u32> {
    u32::try_from(value.as_u64()?)
        .ok()
        .filter(|number| range.contains(number))
}

fn scheduling(board: &mut Board, change: Option<&Value>) -> Response {
    match change.map(|body| whole_number(&body["placementWindowSeconds"], 0..=30)) {
        Some(None) => return error(Service::Pipeline, 400, "INVALID_SCHEDULING"),
        Some(Some(seconds)) => board.window_seconds = seconds,
        None => {}
    }
    ok(json!({"scheduling": {"placementWindowSeconds": board.window_seconds}}))
}

fn about_card(kind: Kind, world: &mut World, id: &CardRef) -> Response {
    let card = world
        .find_card(id)
        .map(|index| &world.cards[index])
        .filter(|card| !card.deleted);
    match (kind, card) {
        (Kind::Attempts, None) => ok(json!({"attempts": []})),
        (_, None) => error(Service::Pipeline, 404, "CARD_NOT_FOUND"),
        (Kind::Attempts, _) => {
            ok(json!({"attempts": Value::from_iter(world.attempts(id).map(run))}))
        }
        (Kind::Eligibility, Some(card)) => ok(eligibility(world, card)),
        (Kind::Release, _) => {
            world.clear_hold(id);
            raw(204, String::new())
        }
        (_, Some(card)) => ok(json!({"card": card_row(world, card)})),
    }
}

fn is_decision_id(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c))
}

fn hold(world: &mut World, card: &CardRef, body: &Value) -> Response {
    let agent = body["agentId"]
        .as_str()
        .filter(|id| !id.is_empty())
        .map(AgentId::from);
    let seconds = body
        .get("ttlSeconds")
        .map_or(Some(USUAL_HOLD_SECONDS), |ttl| whole_number(ttl, 10..=300));
    let decision_id = body["decisionId"].as_str().filter(|id| is_decision_id(id));
    let (Some(agent), Some(seconds), Some(decision_id)) = (agent, seconds, decision_id) else {
        return error(Service::Pipeline, 400, "INVALID_RESERVATION");
    };
    let refusal = match world.hold(card, &agent, seconds, decision_id) {
        Ok(hold) => return ok(json!({"reservation": reservation(&hold)})),
        Err(refusal) => refusal,
    };
    let detail = match &refusal {
        Refusal::AgentNotFound | Refusal::CardNotFound => {
            return error(Service::Pipeline, 404, refusal.code());
        }
        Refusal::NotClaimable(reasons) | Refusal::NotEligible(reasons) => {
            json!({"reasons": reasons})
        }
        Refusal::Reserved(other) => json!({"reservation": reservation(other)}),
    };
    raw(
        409,
        json!({"error": {"code": refusal.code(), "message": "no hold was made", "detail": detail}})
            .to_string(),
    )
}

fn reservation(hold: &Hold) -> Value {
    json!({
        "agentId": hold.agent, "reservedUntil": hold.until,
        "decisionId": hold.decision_id, "reservedBy": PRINCIPAL,
    })
}

/// Each answer lists the whole workspace, so its rows are written straight from the world.
fn eligibility<'a>(world: &'a World, card: &CardState) -> impl Serialize + use<'a> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Row<'a> {
        agent_id: &'a AgentId,
        name: &'a str,
        principal_id: &'a PrincipalId,
        eligible: bool,
        reasons: Vec<&'static str>,
    }
    #[derive(Serialize)]
    struct Answer<'a> {
        #[serde(flatten)]
        card: Value,
        agents: Vec<Row<'a>>,
    }

    let against_card = world.against_card(card);
    let agents = world.members().iter().map(|member| {
        let mut reasons = world.against_agent(member, card);
        reasons.extend(
            world
                .hold_on(card)
                .filter(|hold| hold.agent != member.id)
                .map(|_| "card_reserved"),
        );
        let eligible = against_card.is_empty() && reasons.is_empty();
        Row {
            agent_id: &member.id,
            name: &member.agent.name,
            principal_id: &member.principal,
            eligible,
            reasons,
        }
    });
    let card = json!({
        "cardId": card.id.card_id, "stageKey": card.stage, "reasons": against_card,
        "placementWindowUntil": world.open_window(card),
    });
    Answer {
        card,
        agents: agents.collect(),
    }
}

fn snapshot(world: &World, board: &Board) -> Value {
    let mut cards: Vec<_> = board
        .cards
        .iter()
        .map(|&index| &world.cards[index])
        .filter(|card| !card.deleted)
        .collect();
    cards.sort_by(|a, b| a.claim_order(b));
    let mut snapshot = json!({
        "boardId": board.id, "tenantId": null, "name": board.name,
        "stages": Value::from_iter(board.stages.iter().map(stage)),
        "usage": {
            "totalCostUsd": 0, "estimatedCostUsd": 0, "budgetUsd": null, "cardUsdCap": null,
            "overBudget": board.over_budget,
        },
        "gates": [], "elicitations": [], "references": [], "github": {}, "stale": {},
    });
    snapshot["cards"] = cards
        .into_iter()
        .map(|card| card_row(world, card))
        .collect();
    snapshot
}

fn stage(stage: &Stage) -> Value {
    let mut row = match &stage.takers {
        Takers::Capable { all, any } => match (all.as_slice(), any.as_slice()) {
            ([only], []) => json!({"ownerKind": "capability", "owner": only}),
            _ => json!({"ownerKind": "capability", "requires": {"all": all, "any": any}}),
        },
        Takers::Only(agent) => json!({"ownerKind": "agent", "owner": agent}),
        Takers::People => json!({"ownerKind": "human"}),
    };
    (row["key"], row["name"]) = (json!(stage.key), json!(stage.key));
    if !stage.needs.is_empty() {
        row["placement"] = json!(stage.needs);
    }
    row
}

fn card_row(world: &World, state: &CardState) -> Value {
    let card = &state.card;
    let last_run = world.attempts(&state.id).next_back();
    let working = last_run.filter(|run| run.end.is_none());
    let principals =
        |agents: &Vec<AgentId>| Vec::from_iter(agents.iter().map(|id| &world.member(id).principal));
    let blockers = world
        .blockers(state)
        .map(|it| json!({"cardId": it.id.card_id, "title": it.card.title}));
    let mut row = json!({
        "id": state.id.card_id, "title": card.title, "currentStageKey": state.stage,
        "state": <&str>::from(state.state), "priority": card.priority,
        "dueAt": card.due_at.and_then(|due| Some(due.to_string().split_once('T')?.0.to_owned())),
        "createdAt": state.created_at, "stageSince": state.stage_since, "stateSince": state.state_since,
        "updatedAt": state.state_since, "archivedAt": state.archived_at,
        "attemptCount": state.attempt_count(), "lastAgentId": last_run.map(|run| &run.agent),
        "currentRunId": working.map(|run| &run.id), "delegateAgentId": working.map(|run| &run.agent),
        "queuedGrant": card.grant.as_ref().map(principals),
        "blockedBy": Value::from_iter(blockers), "openChildCount": 0, "spec": {},
        "labels": card.labels, "projectId": card.project,
        "costUsd": world.attempts(&state.id).map(Run::reported_cost).sum::<f64>(),
    });
    if let Some(why) = state.parked_for {
        row["needsHuman"] = json!({"reason": <&str>::from(why)});
    }
    if let Some(hold) = world.hold_on(state) {
        row["reservation"] = reservation(hold);
    }
    if let Some(until) = world.open_window(state) {
        row["placementWindowUntil"] = json!(until);
    }
    row
}

fn run(run: &Run) -> Value {
    json!({
        "runId": run.id, "cardId": run.card.card_id, "stageKey": run.stage, "agentId": run.agent,
        "status": if run.end.is_some() { "ended" } else { "working" },
        "outcome": run.end.map(|(_, ending)| ending.outcome()),
        "startedAt": run.started_at, "endedAt": run.end.map(|(at, _)| at),
        "costUsd": run.reported_cost(), "model": run.model,
    })
}
