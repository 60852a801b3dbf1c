//! A board's stages and cards, as they come over the wire.

use placement::{
    AgentId, Card, CardId, Hold, Isolation, Needs, Owner, PrincipalId, Requires, RunId, Stage,
    StageKey, Time,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::lenient::or_none;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StageRow {
    key: StageKey,
    owner_kind: Option<String>,
    owner: Option<String>,
    requires: Option<RequiresRow>,
    placement: Option<NeedsRow>,
}

#[derive(Deserialize)]
struct RequiresRow {
    all: Option<Vec<String>>,
    any: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct NeedsRow {
    isolation: Option<Isolation>,
    models: Option<Vec<String>>,
    tools: Option<Vec<String>>,
    credentials: Option<Vec<String>>,
}

impl From<StageRow> for Stage {
    fn from(row: StageRow) -> Self {
        let owner = match row.owner_kind.as_deref() {
            Some("capability") | None => Owner::Capability,
            Some("agent") => Owner::Agent,
            Some(_) => Owner::Human,
        };
        let stated = (row.requires)
            .map(|of| Requires {
                all: of.all.unwrap_or_default(),
                any: of.any.unwrap_or_default(),
            })
            .filter(|requires| *requires != Requires::default());
        let tag = row
            .owner
            .filter(|_| row.owner_kind.as_deref() == Some("capability"));
        let needs = row.placement.map(|needs| Needs {
            isolation: needs.isolation,
            models: needs.models.unwrap_or_default(),
            tools: needs.tools.unwrap_or_default(),
            credentials: needs.credentials.unwrap_or_default(),
        });
        Self {
            key: row.key,
            owner,
            requires: stated.or_else(|| {
                tag.map(|tag| Requires {
                    all: vec![tag],
                    any: Vec::new(),
                })
            }),
            needs: needs.unwrap_or_default(),
        }
    }
}

/// A field that only orders or labels a card may be wrong. One that settling relies on may only be missing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CardRow {
    id: CardId,
    current_stage_key: StageKey,
    state: String,
    #[serde(default, deserialize_with = "or_none")]
    title: Option<String>,
    #[serde(default, deserialize_with = "or_none")]
    priority: Option<f64>,
    #[serde(default, deserialize_with = "or_none")]
    due_at: Option<Time>,
    #[serde(default, deserialize_with = "or_none")]
    created_at: Option<Time>,
    #[serde(default, deserialize_with = "or_none")]
    labels: Option<Vec<String>>,
    #[serde(default, deserialize_with = "or_none")]
    project_id: Option<String>,
    #[serde(default, deserialize_with = "or_none")]
    needs_human: Option<NeedsHuman>,
    stage_since: Option<Time>,
    state_since: Option<Time>,
    archived_at: Option<IgnoredAny>,
    attempt_count: Option<u32>,
    last_agent_id: Option<AgentId>,
    current_run_id: Option<RunId>,
    queued_grant: Option<Vec<PrincipalId>>,
    blocked_by: Option<Vec<IgnoredAny>>,
    open_child_count: Option<u32>,
    placement_window_until: Option<IgnoredAny>,
    reservation: Option<Hold>,
}

#[derive(Deserialize)]
struct NeedsHuman {
    reason: String,
}

impl From<CardRow> for Card {
    fn from(row: CardRow) -> Self {
        let blocked = row.blocked_by.is_some_and(|blockers| !blockers.is_empty());
        Self {
            id: row.id,
            title: row.title.unwrap_or_default(),
            stage: row.current_stage_key,
            state: row.state,
            priority: row.priority.unwrap_or_default(),
            due_at: row.due_at,
            labels: row.labels.unwrap_or_default(),
            project: row.project_id,
            needs_human: row.needs_human.map(|needs| needs.reason),
            created_at: row.created_at,
            stage_since: row.stage_since,
            state_since: row.state_since,
            archived: row.archived_at.is_some(),
            attempt_count: row.attempt_count.unwrap_or_default(),
            last_agent: row.last_agent_id,
            current_run: row.current_run_id,
            grant: row.queued_grant,
            held_back: blocked || row.open_child_count.is_some_and(|count| count > 0),
            in_window: row.placement_window_until.is_some(),
            hold: row.reservation,
        }
    }
}
