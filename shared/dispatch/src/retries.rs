//! What is tried again after a pass, and when. A failed message would come back only after minutes, so a retry is a
//! new, delayed one.

use std::time::Duration;

use placement::{BoardId, Time};
use store::health::Dependency;
use wire::queue::{Message, Work};

use crate::{Outcomes, PassOutcome};

/// Work is retried after 1, 2, 4 and 8 s. After that the sweep takes over.
pub const MAX_HOPS: u32 = 4;

/// How long to wait after work has failed for the `hops + 1`th time.
pub fn back_off(hops: u32) -> Duration {
    Duration::from_secs(1 << hops.min(MAX_HOPS))
}

impl Outcomes {
    /// The outcomes of a pass over `messages` that failed as a whole.
    pub fn unfinished(messages: &[Message]) -> Self {
        let boards = messages.iter().filter_map(|message| message.work.board());
        Self {
            boards: boards
                .map(|board| (board.clone(), PassOutcome::Contended))
                .collect(),
            ..Self::default()
        }
    }

    /// The message that must follow `message`, and its delay.
    pub fn sequel(&self, message: &Message, now: Time) -> Option<(Message, Duration)> {
        let delay_after =
            |outcome: &PassOutcome| back_off(message.hops).max(outcome.rest_left(now));
        let (work, delay) = match &message.work {
            _ if message.hops >= MAX_HOPS => return None,
            Work::Refused { .. } | Work::Past => return None,
            Work::Board { board_id, .. } => {
                let retry = Work::Board {
                    board_id: board_id.clone(),
                    asked_at: now,
                };
                let outcome = self.of_board(board_id);
                outcome
                    .is_unfinished()
                    .then(|| (retry, delay_after(outcome)))?
            }
            Work::Ready { card, .. } | Work::Timer { card, .. } => match self.of_card(card) {
                PassOutcome::Done => return None,
                outcome @ (PassOutcome::Contended | PassOutcome::Failed { .. }) => {
                    (message.work.clone(), delay_after(outcome))
                }
                // A timer that came early by our clock is still owed. So is one that a failed pass stored and never queued.
                PassOutcome::Waiting { due } => {
                    let timer = Work::Timer {
                        card: card.clone(),
                        due: *due,
                    };
                    (message.work == timer || message.hops > 0).then(|| (timer, due.since(now)))?
                }
            },
        };
        Some((
            Message {
                hops: message.hops + 1,
                ..work.into()
            },
            delay,
        ))
    }

    /// The message that must follow a sweep of `board`, and its delay.
    ///
    /// A failure that was already known is left to the next sweep, or an outage would multiply our requests.
    pub fn sequel_of_sweep(&self, board: &BoardId, now: Time) -> Option<(Message, Duration)> {
        match self.of_board(board) {
            PassOutcome::Failed { is_new: false, .. }
            | PassOutcome::Failed {
                dependency: Dependency::HubBudget,
                ..
            } => None,
            _ => self.sequel(
                &Work::Board {
                    board_id: board.clone(),
                    asked_at: now,
                }
                .into(),
                now,
            ),
        }
    }
}
