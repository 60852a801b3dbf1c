//! Checks of our own parts.

use aws::Queue;
use dispatch::Dispatcher;
use serde::Serialize;

use itertools::Itertools;
use wire::doctor::Check;
use wire::problems::Problem;

use super::finding::{Finding, Trouble, check, some_of};

pub(super) async fn table(dispatcher: &Dispatcher) -> Finding {
    let format = dispatcher.store.read_format().await?;
    Ok(format.map_or_else(
        || "readable, and not yet used".to_owned(),
        |found| format!("format {}", found.format),
    ))
}

pub(super) async fn queue<M: Serialize>(queue: &Queue<M>) -> Finding {
    let cure =
        "Check the queue's URL setting, and that this role may call sqs:GetQueueAttributes on it.";
    let depth = queue
        .depth()
        .await
        .map_err(|error| Trouble::failure(error, cure))?;
    Ok(format!("{depth} waiting"))
}

pub(super) async fn table_write(dispatcher: &Dispatcher) -> Finding {
    let cure = "Nothing can be placed. See that this role may call dynamodb:PutItem on the table, and that the table is not throttled. Under `serve`, see that the data folder's disk has room.";
    let written = dispatcher.store.probe_write(dispatcher.now()).await;
    written.map_err(|error| Trouble::failure(error, cure))?;
    Ok("writable".to_owned())
}

/// Only ever warnings: a stall must not block the release that mends it.
pub(super) async fn problems(dispatcher: &Dispatcher) -> Vec<Check> {
    let problems = match dispatcher.overview().await {
        Ok(overview) => overview.problems,
        Err(error) => return vec![check("problems", Err(error.into()))],
    };
    if problems.is_empty() {
        return vec![check("problems", Ok("none".to_owned()))];
    }
    let warning = |first: &Problem| {
        let alike = problems
            .iter()
            .filter(|problem| problem.cause == first.cause);
        let boards = alike
            .filter_map(|problem| problem.board_id.as_ref())
            .map(ToString::to_string)
            .collect_vec();
        let found = match boards.is_empty() {
            true => first.cause.clone(),
            false => format!("{}, for {}", first.cause, some_of(boards.into_iter())),
        };
        check("problems", Err(Trouble::warning(found, &first.cure)))
    };
    problems
        .iter()
        .unique_by(|problem| &problem.cause)
        .map(warning)
        .collect()
}
