//! A piece of advice over time: found, refreshed, dismissed, resolved and found again.

use placement::{BoardId, SuggestionId, Time};
use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use crate::Advice;

/// Advice, with its history. There is one for each kind, board and stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    /// Its id, which it keeps when it is found again.
    pub id: SuggestionId,
    /// The lane's board.
    pub board_id: BoardId,
    /// The advice, as it was last found.
    #[serde(flatten)]
    pub advice: Advice,
    /// When it was first found, or found again after resolving.
    pub first_seen_at: Time,
    /// When it was last found.
    pub last_seen_at: Time,
    /// When it was first missed.
    pub resolved_at: Option<Time>,
    /// When an operator dismissed it.
    pub dismissed_at: Option<Time>,
}

/// Where a suggestion stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    /// It applies.
    Open,
    /// It applies, and an operator does not want to hear of it.
    Dismissed,
    /// It no longer applies.
    Resolved,
}

impl Suggestion {
    /// Where it stands.
    pub fn state(&self) -> State {
        match (self.resolved_at, self.dismissed_at) {
            (Some(_), _) => State::Resolved,
            (None, Some(_)) => State::Dismissed,
            (None, None) => State::Open,
        }
    }

    /// Whether `advice` is of the same kind and stage.
    pub fn is_about(&self, advice: &Advice) -> bool {
        self.advice.kind == advice.kind && self.advice.stage_key == advice.stage_key
    }
}

/// The suggestions to write, so that one board's `stored` ones say what was `found` at `now`.
pub fn reconcile(
    board_id: &BoardId,
    stored: &[Suggestion],
    found: Vec<Advice>,
    now: Time,
    mut new_id: impl FnMut() -> SuggestionId,
) -> Vec<Suggestion> {
    let mut changed: Vec<_> = (stored.iter())
        .filter(|old| old.resolved_at.is_none() && !found.iter().any(|advice| old.is_about(advice)))
        .map(|old| Suggestion {
            resolved_at: Some(now),
            ..old.clone()
        })
        .collect();
    changed.extend(found.into_iter().map(|advice| {
        let old = stored.iter().find(|old| old.is_about(&advice));
        let unresolved = old.filter(|old| old.resolved_at.is_none());
        Suggestion {
            id: old.map_or_else(&mut new_id, |old| old.id.clone()),
            board_id: board_id.clone(),
            advice,
            first_seen_at: unresolved.map_or(now, |old| old.first_seen_at),
            last_seen_at: now,
            resolved_at: None,
            dismissed_at: unresolved.and_then(|old| old.dismissed_at),
        }
    }));
    changed
}
