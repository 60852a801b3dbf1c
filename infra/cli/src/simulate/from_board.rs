//! Reads a real board's past, with nothing but GETs.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use effects::Effects;
use futures::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use placement::{AgentId, BoardId, CardRef, PAST_CARDS};
use sim::study::BoardPast;
use suite::{Keep, Suite, SuiteError};

use crate::failure::Failure;
use crate::{names, upstream};

const READS_IN_FLIGHT: usize = 8;

/// The text of a scenario that is like the board that a user means by `typed`.
pub async fn scenario(typed: &str) -> Result<String> {
    let suite = upstream::connect(&Effects::real()?).await?;
    let board = names::pick(typed, &upstream::boards(&suite).await?)?;
    let past = read(&suite, &board)
        .await
        .map_err(upstream::with_cure)
        .map_err(anyhow::Error::msg)?;
    Ok(past
        .scenario()
        .map_err(|error| Failure::Usage(format!("{typed}: {error}")))?)
}

async fn read(suite: &Suite, board: &BoardId) -> Result<BoardPast, SuiteError> {
    let keep = Keep {
        past: PAST_CARDS,
        ..Keep::default()
    };
    let snapshot = suite.board(board, &keep).await?;
    let rostered = match snapshot.past.first() {
        Some(card) => rostered(suite, &CardRef::new(board, &card.id)).await?,
        None => BTreeSet::new(),
    };
    let progress = ProgressBar::new(snapshot.past.len() as u64);
    let with_runs = stream::iter(snapshot.past).map(async |card| {
        let runs = suite.attempts(&CardRef::new(board, &card.id)).await?;
        progress.inc(1);
        Ok::<_, SuiteError>((card, runs))
    });
    let cards = with_runs.buffered(READS_IN_FLIGHT).try_collect().await;
    progress.finish_and_clear();
    Ok(BoardPast {
        name: snapshot.name.unwrap_or_else(|| board.to_string()),
        stages: snapshot.stages,
        cards: cards?,
        rostered,
    })
}

/// A roster names principals and a run names an agent. Any card's eligibility joins the two.
async fn rostered(suite: &Suite, card: &CardRef) -> Result<BTreeSet<AgentId>, SuiteError> {
    let (roster, eligibility) =
        futures::try_join!(suite.roster(&card.board_id), suite.eligibility(card))?;
    let enabled = roster.into_iter().filter(|row| row.enabled);
    let principals: HashSet<_> = enabled.map(|row| row.principal_id).collect();
    let mut agents = eligibility.agents;
    agents.retain(|agent| {
        agent
            .principal_id
            .as_ref()
            .is_some_and(|id| principals.contains(id))
    });
    Ok(agents.into_iter().map(|agent| agent.agent_id).collect())
}
