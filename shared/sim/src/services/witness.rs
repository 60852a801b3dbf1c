//! SuperWitness: finished runs, newest first, a page at a time.

use std::cmp::Reverse;

use effects::Response;
use placement::Time;
use serde_json::{Value, json};

use super::{Call, Service, error, ok};
use crate::{Witnessed, World};

const USUAL_PAGE: usize = 50;
const LARGEST_PAGE: usize = 200;

pub(super) fn answer(call: &Call, world: &World) -> Response {
    page(&call.query, world).map_or_else(|code| error(Service::Witness, 400, code), ok)
}

fn status(run: &Witnessed) -> &'static str {
    if run.succeeded { "succeeded" } else { "failed" }
}

fn page(query: &str, world: &World) -> Result<Value, &'static str> {
    let query: Vec<(String, String)> = serde_urlencoded::from_str(query).unwrap_or_default();
    let all = |name| {
        query
            .iter()
            .filter(move |(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    };
    let one = |name| all(name).next();
    let admits = |name, value: &str| one(name).is_none() || all(name).any(|asked| asked == value);
    if all("status").any(|status| status.contains(',')) {
        return Err("invalid_status");
    }
    let since: Time = one("since")
        .map_or(Ok(Time::default()), str::parse)
        .map_err(|_| "invalid_time")?;
    let limit = one("limit").map_or(Some(USUAL_PAGE), |limit| {
        limit.parse().ok().filter(|&limit| limit > 0)
    });
    let limit = limit.ok_or("invalid_limit")?.min(LARGEST_PAGE);
    let position = |index: usize| {
        world
            .witnessed
            .get(index)
            .map(|run| (Reverse(run.started_at), index))
    };
    let after = one("cursor").map(|cursor| {
        cursor
            .parse()
            .ok()
            .and_then(position)
            .ok_or("invalid_cursor")
    });
    let after = after.transpose()?;

    let mut found: Vec<_> = (world.witnessed.iter().enumerate())
        .filter(|(_, run)| {
            admits("scope", run.board.as_str()) && admits("stage_key", run.stage.as_str())
        })
        .filter(|(_, run)| admits("source", "superpipeline") && admits("status", status(run)))
        .filter(|&(index, run)| since <= run.started_at && after < position(index))
        .collect();
    found.sort_by_key(|&(index, _)| position(index));
    let next_cursor = (found.len() > limit).then(|| found[limit - 1].0.to_string());
    let rows = found.into_iter().take(limit).map(|(index, run)| {
        let member = world.member(&run.agent);
        json!({
            "source": "superpipeline", "external_ref": format!("{}/{index}", run.board),
            "scope": {"id": run.board, "name": null}, "stage_key": run.stage, "card_id": null, "title": null,
            "executor": {"id": member.principal, "name": member.agent.name}, "status": status(run),
            "started_at": run.started_at, "ended_at": run.ended_at,
            "latest_verdict": run.score.map(|score| json!({"judge_kind": "grader", "value": {"score": score}})),
        })
    });
    Ok(json!({"runs": Value::from_iter(rows), "next_cursor": next_cursor}))
}
