//! `superdispatch release-boards`: hands boards back to pull.
//!
//! It talks to SuperPipeline alone, so it works when the dispatcher and its table are gone.

use anyhow::{Result, bail};
use effects::{Clock, Effects};
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use itertools::Itertools;
use placement::{Answer, BoardId, Card, CardRef, PrincipalId, rules::seconds};
use serde::Serialize;
use suite::{Keep, Suite, SuiteError};

use crate::failure::Failure;
use crate::upstream::{self, with_cure};
use crate::{names, output};

const BOARDS_AT_ONCE: usize = 8;
/// A clear takes no precondition, so it is sent only this soon after the read that showed our hold.
const SEND_WITHIN_SECONDS: u32 = 2;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Boards, by id or name [default: every board of the workspace]
    boards: Vec<String>,
    /// Do it. Without this, only show what would be done
    #[arg(long, short)]
    yes: bool,
    /// Whose holds to clear [default: the subject of the credential's token]
    #[arg(long, value_name = "PRN_ID")]
    principal: Option<String>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

/// What was done on one board, or would be.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Released {
    board_id: BoardId,
    name: Option<String>,
    /// The window that it had.
    window_seconds: Option<u32>,
    our_holds: usize,
    other_holds: usize,
    errors: Vec<String>,
}

struct Release {
    suite: Suite,
    clock: Clock,
    us: PrincipalId,
    for_real: bool,
}

impl Release {
    /// A step that fails does not stop the next: each one that works frees some cards.
    async fn board(&self, board_id: BoardId, name: Option<String>) -> Released {
        let mut errors = Vec::new();
        let window_seconds = self
            .close_window(&board_id)
            .await
            .map_err(|error| errors.push(with_cure(error)))
            .ok();
        let snapshot = self
            .suite
            .board(&board_id, &Keep::live())
            .await
            .map_err(|error| errors.push(with_cure(error)));
        let snapshot = snapshot.unwrap_or_default();
        errors.extend(
            snapshot
                .unreadable
                .iter()
                .map(|card| format!("{card} cannot be read: any hold on it stays")),
        );

        let held = snapshot.cards.iter().filter(|card| card.hold.is_some());
        let (ours, others): (Vec<_>, Vec<_>) = held.partition(|card| self.is_held_by_us(card));
        if self.for_real {
            for card in &ours {
                errors.extend(self.clear(&CardRef::new(&board_id, &card.id)).await.err());
            }
        }
        Released {
            board_id,
            name,
            window_seconds,
            our_holds: ours.len(),
            other_holds: others.len(),
            errors,
        }
    }

    async fn close_window(&self, board_id: &BoardId) -> Result<u32, SuiteError> {
        let window = self.suite.window(board_id).await?;
        if window > 0 && self.for_real {
            self.suite.set_window(board_id, 0).await?;
        }
        Ok(window)
    }

    fn is_held_by_us(&self, card: &Card) -> bool {
        card.hold
            .as_ref()
            .is_some_and(|hold| hold.reserved_by.as_ref() == Some(&self.us))
    }

    async fn clear(&self, card: &CardRef) -> Result<(), String> {
        match self.suite.card(card).await {
            Ok(fresh) if self.is_held_by_us(&fresh) => {}
            Err(error) if !error.is_gone() => return Err(with_cure(error)),
            _ => return Ok(()),
        }
        match self
            .suite
            .release(card, self.clock.now() + seconds(SEND_WITHIN_SECONDS))
            .await
        {
            Answer::Refused(code) | Answer::Unclear(code) => Err(format!(
                "the hold on {} may still stand ({code}): run this again",
                card.card_id
            )),
            Answer::Cleared | Answer::Granted(_) => Ok(()),
        }
    }
}

pub async fn run(args: Args) -> Result<()> {
    let effects = Effects::real()?;
    let suite = upstream::connect(&effects).await?;
    let mut boards = upstream::boards(&suite).await?;
    if !args.boards.is_empty() {
        let named: Vec<_> = args
            .boards
            .iter()
            .map(|typed| names::pick(typed, &boards))
            .try_collect()?;
        boards.retain(|(id, _)| named.contains(id));
    }
    let us = args
        .principal
        .map(|id| id.trim().into())
        .or_else(|| suite.principal());
    let us = us.ok_or(Failure::Usage(
        "the token does not say who we are: pass --principal".to_owned(),
    ))?;

    let release = Release {
        suite,
        clock: effects.clock,
        us,
        for_real: args.yes,
    };
    let progress = ProgressBar::new(boards.len() as u64);
    let work = stream::iter(boards)
        .map(|(id, name)| release.board(id, name))
        .buffered(BOARDS_AT_ONCE);
    let released: Vec<_> = work.inspect(|_| progress.inc(1)).collect().await;
    progress.finish_and_clear();

    let printed = if args.json {
        output::print_json(&serde_json::json!({"done": args.yes, "boards": released}).to_string())
    } else {
        output::print(&report(&released, args.yes))
    };
    match released
        .iter()
        .filter(|board| !board.errors.is_empty())
        .count()
    {
        0 => printed,
        failed => bail!(
            "{failed} of {} boards may still delay cards",
            released.len()
        ),
    }
}

fn report(released: &[Released], done: bool) -> String {
    let rows = released.iter().map(|board| {
        [
            board.board_id.to_string(),
            output::or_dash(board.name.as_ref()),
            output::or_dash(board.window_seconds.map(|seconds| format!("{seconds}s"))),
            board.our_holds.to_string(),
            board.other_holds.to_string(),
            board.errors.join("; "),
        ]
    });
    let table = output::table(
        [
            "board",
            "name",
            "window was",
            "our holds",
            "others' holds",
            "errors",
        ],
        rows,
        "No boards.",
    );
    let ending = if done {
        "A dispatcher that is still running will place on these boards again: stop it, or `superdispatch pause`."
    } else {
        "Nothing was changed. Pass --yes to close these windows and clear our holds."
    };
    format!("{table}\n\n{ending}")
}
