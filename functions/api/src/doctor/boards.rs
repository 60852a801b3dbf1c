//! Checks of the opted-in boards: that each can be read, and that no second dispatcher holds its cards.

use std::time::Duration;

use dispatch::Dispatcher;
use futures::{StreamExt, stream};
use itertools::Itertools;
use placement::{BoardId, CardRef, DecisionId, Hold};
use suite::{Keep, Suite, SuiteError};
use wire::doctor::Check;

use super::{Finding, Trouble, check};

const BOARDS_IN_FLIGHT: usize = 16;
/// Leaves time to look the holds up.
const READ_WITHIN: Duration = Duration::from_secs(15);

type Held = Vec<(CardRef, Hold)>;

async fn holds_on(suite: &Suite, board_id: BoardId) -> (BoardId, Result<Held, SuiteError>) {
    let held = |card: placement::Card| Some((CardRef::new(&board_id, &card.id), card.hold?));
    let holds = suite
        .board(&board_id, &Keep::live())
        .await
        .map(|board| board.cards.into_iter().filter_map(held).collect());
    (board_id, holds)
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
    let reads = stream::iter(boards)
        .map(|id| holds_on(&dispatcher.suite, id))
        .buffer_unordered(BOARDS_IN_FLIGHT);
    let reads: Vec<_> = reads
        .take_until(tokio::time::sleep(READ_WITHIN))
        .collect()
        .await;
    let late = opted_in - reads.len();
    let (held, unread): (Vec<Held>, Vec<_>) = reads
        .into_iter()
        .map(|(id, holds)| holds.map_err(|error| (error, id)))
        .partition_result();

    let found = format!("read {} of {opted_in} opted in", held.len());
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
    checks.push(check(
        "one dispatcher",
        only_our_holds(dispatcher, held.concat()).await,
    ));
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

fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    const NAMED: usize = 3;
    let more = names.len().saturating_sub(NAMED);
    let named = names.sorted().take(NAMED).join(", ");
    if more == 0 {
        named
    } else {
        format!("{named} and {more} more")
    }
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
