//! Checks of the opted-in boards: that each can be read, and that no second dispatcher holds its cards.

use std::time::Duration;

use dispatch::Dispatcher;
use futures::{StreamExt, stream};
use itertools::Itertools;
use placement::{BoardId, Card, CardRef, DecisionId, Hold};
use suite::{Keep, Suite, SuiteError};
use wire::doctor::Check;

use super::finding::{Finding, Trouble, check, some_of};

const BOARDS_IN_FLIGHT: usize = 64;
/// Leaves time to look the holds up, and for a read of eligibility.
const READ_WITHIN: Duration = Duration::from_secs(12);

type Held = Vec<(CardRef, Hold)>;

struct BoardRead {
    held: Held,
    /// Any one of its cards.
    sample: Option<CardRef>,
}

async fn read_board(suite: &Suite, board_id: BoardId) -> Result<BoardRead, (SuiteError, BoardId)> {
    let keep = Keep {
        past: 1,
        ..Keep::live()
    };
    let board = suite
        .board(&board_id, &keep)
        .await
        .map_err(|error| (error, board_id.clone()))?;
    let at = |card: &Card| CardRef::new(&board_id, &card.id);
    let held = |card: &Card| Some((at(card), card.hold.clone()?));
    Ok(BoardRead {
        held: board.cards.iter().filter_map(held).collect(),
        sample: board.cards.iter().chain(&board.past).next().map(at),
    })
}

/// With no card to ask about, an answer that there is no such card still shows that the route and the scope work.
async fn eligibility(suite: &Suite, samples: Vec<CardRef>, board: &BoardId) -> Finding {
    let card = samples
        .into_iter()
        .min()
        .unwrap_or_else(|| CardRef::new(board, &0.into()));
    match suite.eligibility(&card).await {
        Ok(answer) => Ok(format!("{} agents", answer.agents.len())),
        Err(error) if error.is_gone() => Ok("answers".to_owned()),
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn checks(dispatcher: &Dispatcher) -> Vec<Check> {
    let boards: Vec<_> = match dispatcher.store.boards().await {
        Ok(boards) => boards
            .into_iter()
            .filter(|board| board.enabled)
            .map(|board| board.board_id)
            .collect(),
        Err(error) => return vec![check("boards", Err(error.into()))],
    };
    let opted_in = boards.len();
    let any_board = boards.first().cloned().unwrap_or_else(|| 0.into());
    let reads = stream::iter(boards)
        .map(|id| read_board(&dispatcher.suite, id))
        .buffer_unordered(BOARDS_IN_FLIGHT);
    let reads: Vec<_> = reads
        .take_until(tokio::time::sleep(READ_WITHIN))
        .collect()
        .await;
    let late = opted_in - reads.len();
    let (read, unread): (Vec<BoardRead>, Vec<_>) = reads.into_iter().partition_result();

    let found = format!("read {} of {opted_in} opted in", read.len());
    let cure = format!(
        "{late} gave no answer within {READ_WITHIN:?}: `superdispatch status` shows their last read."
    );
    let mut checks = vec![check(
        "boards",
        if late == 0 {
            Ok(found)
        } else {
            Err(Trouble::warning(found, cure))
        },
    )];
    checks.extend(by_cause(unread));
    let samples = read
        .iter()
        .filter_map(|board| board.sample.clone())
        .collect();
    let held = read.into_iter().flat_map(|board| board.held).collect();
    let (eligibility, holds) = futures::join!(
        eligibility(&dispatcher.suite, samples, &any_board),
        only_our_holds(dispatcher, held)
    );
    checks.extend([
        check("eligibility", eligibility),
        check("one dispatcher", holds),
    ]);
    checks
}

/// One check for each cause, so that an outage is one line. A deleted board harms no other.
fn by_cause(unread: Vec<(SuiteError, BoardId)>) -> impl Iterator<Item = Check> {
    let causes = unread
        .into_iter()
        .into_group_map_by(|(error, _)| error.to_string());
    causes
        .into_iter()
        .sorted_by(|a, b| a.0.cmp(&b.0))
        .map(|(cause, boards)| {
            let found = format!(
                "{cause}, for {}",
                some_of(boards.iter().map(|(_, id)| id.to_string()))
            );
            let (error, _) = &boards[0];
            let trouble = if error.is_gone() {
                Trouble::warning
            } else {
                Trouble::failure
            };
            check("unread boards", Err(trouble(found, error.cure())))
        })
}

/// A decision is recorded before its hold is asked for, so a hold of ours always has one in the table.
async fn only_our_holds(dispatcher: &Dispatcher, mut held: Held) -> Finding {
    if held.is_empty() {
        return Ok("no live holds".to_owned());
    }
    let unknown = || {
        Trouble::warning(
            "not checked: our token names no subject",
            "See that no other is running.",
        )
    };
    let us = dispatcher.suite.principal().ok_or_else(unknown)?;
    held.retain(|(_, hold)| hold.reserved_by.as_ref() == Some(&us));
    let ours = held.len();

    let decision = |hold: &Hold| hold.decision_id.as_ref()?.parse::<DecisionId>().ok();
    let ids: Vec<_> = held
        .iter()
        .filter_map(|(_, hold)| decision(hold))
        .unique()
        .collect();
    let known = dispatcher.store.known_decisions(&ids).await?;
    held.retain(|(_, hold)| decision(hold).is_none_or(|id| !known.contains(&id)));
    if held.is_empty() {
        return Ok(format!("{ours} live holds, all in our table"));
    }
    let cards = some_of(
        held.iter()
            .map(|(card, hold)| format!("{card} for {}", hold.agent_id)),
    );
    Err(Trouble::failure(
        format!("our credential holds {cards}, and our table has no such decision"),
        "Another dispatcher is placing in this workspace, so an agent may get two holds. Stop it; its holds \
         end within 5 minutes.",
    ))
}
