//! What a verified event means, and the work that it calls for.

use std::time::Duration;

use placement::{Board, BoardId, CardId, CardRef, StageKey, Time};
use serde::Deserialize;
use wire::queue::Work;

use crate::{CloudEvent, Refusal};

/// Changes come in bursts, and one pass after a short wait answers them all.
const CHANGE_DELAY: Duration = Duration::from_secs(2);

/// Something that happened on a board of SuperPipeline.
pub(crate) struct BoardEvent {
    pub(crate) board_id: BoardId,
    kind: EventKind,
}

enum EventKind {
    CardReady(CardReady),
    /// Our own holds cause it, so acting on it would feed on itself.
    WorkAvailable,
    Change,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CardReady {
    board_id: BoardId,
    card_id: CardId,
    stage_key: StageKey,
    ready_at: Time,
}

impl BoardEvent {
    /// `None` for another product's event, or one whose source is no board.
    pub(crate) fn read(event: &CloudEvent, body: &[u8]) -> Result<Option<Self>, Refusal> {
        let name = event.kind.strip_prefix("com.superjackfruit.superpipeline.");
        let board_id = event
            .source
            .strip_prefix("/superpipeline/boards/")
            .and_then(|id| id.parse().ok());
        let Some((name, board_id)) = name.zip(board_id) else {
            return Ok(None);
        };
        let kind = match name {
            "card.ready.v1" => EventKind::CardReady(CardReady::read(body, &board_id)?),
            _ if name.starts_with("work.available.") => EventKind::WorkAvailable,
            _ => EventKind::Change,
        };
        Ok(Some(Self { board_id, kind }))
    }

    pub(crate) fn is_card_ready(&self) -> bool {
        matches!(self.kind, EventKind::CardReady(_))
    }

    /// What to queue, and with what delay.
    pub(crate) fn into_work(self, board: &Board, now: Time) -> Option<(Work, Duration)> {
        let board_pass = Work::Board {
            board_id: self.board_id,
            asked_at: now,
        };
        match self.kind {
            EventKind::WorkAvailable => None,
            EventKind::Change => Some((board_pass, CHANGE_DELAY)),
            EventKind::CardReady(_) if board.gather_seconds > 0 => {
                Some((board_pass, Duration::from_secs(board.gather_seconds.into())))
            }
            EventKind::CardReady(CardReady {
                board_id,
                card_id,
                stage_key,
                ready_at,
            }) => Some((
                Work::Ready {
                    card: CardRef { board_id, card_id },
                    stage_key,
                    ready_at,
                },
                Duration::ZERO,
            )),
        }
    }
}

impl CardReady {
    fn read(body: &[u8], source: &BoardId) -> Result<Self, Refusal> {
        let ready: Self = serde_json::from_slice(body)
            .map_err(|error| Refusal::NotACardReady(error.to_string()))?;
        // The signature covers the body and not the source.
        if ready.board_id != *source {
            return Err(Refusal::NotACardReady(format!(
                "it names {}, but came from {source}",
                ready.board_id
            )));
        }
        Ok(ready)
    }
}
