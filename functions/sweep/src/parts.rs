//! Splits a sweep that is too large for one invocation, keeping boards that share agents together.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use placement::{BoardId, PrincipalId};
use store::{Store, StoreError};

const BOARDS_A_PART: usize = 64;

pub(crate) async fn split(
    store: &Store,
    boards: Vec<BoardId>,
) -> Result<Vec<Vec<BoardId>>, StoreError> {
    if boards.len() <= BOARDS_A_PART {
        return Ok(vec![boards]);
    }
    let rosters = store
        .caches(&boards)
        .await?
        .into_iter()
        .map(|(board, cache)| {
            let rows = cache.roster.last().into_iter().flatten();
            (board, rows.map(|row| row.principal_id.clone()).collect())
        });
    Ok(pack(fleets(&rosters.collect()), BOARDS_A_PART))
}

/// The sets of boards that are linked by shared agents.
fn fleets(rosters: &BTreeMap<BoardId, Vec<PrincipalId>>) -> Vec<Vec<BoardId>> {
    let mut boards_of: HashMap<_, _> = rosters
        .iter()
        .flat_map(|(board, agents)| agents.iter().map(move |agent| (agent, board)))
        .into_group_map();
    let mut fleets = Vec::new();
    let mut seen = HashSet::new();
    for first in rosters.keys() {
        let mut fleet = Vec::new();
        let mut linked = vec![first];
        while let Some(board) = linked.pop() {
            if seen.insert(board) {
                fleet.push(board.clone());
                linked.extend(
                    rosters[board]
                        .iter()
                        .filter_map(|agent| boards_of.remove(agent))
                        .flatten(),
                );
            }
        }
        fleets.push(fleet);
    }
    fleets
}

/// Only a fleet that is larger than a part is cut.
fn pack(fleets: Vec<Vec<BoardId>>, size: usize) -> Vec<Vec<BoardId>> {
    let mut parts: Vec<Vec<BoardId>> = Vec::new();
    for piece in fleets.iter().flat_map(|fleet| fleet.chunks(size)) {
        match parts
            .iter_mut()
            .find(|part| part.len() + piece.len() <= size)
        {
            Some(part) => part.extend_from_slice(piece),
            None => parts.push(piece.to_vec()),
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boards_that_share_agents_stay_in_one_part() {
        let rosters = [&["a"][..], &["x"], &["b"], &["a", "b"], &[], &["x"]];
        let rosters = (0..).zip(rosters).map(|(n, agents)| {
            (
                BoardId::from(n),
                agents.iter().map(|&id| id.into()).collect(),
            )
        });
        let parts = pack(fleets(&rosters.collect()), 3)
            .into_iter()
            .map(|part| part.into_iter().sorted().collect_vec());
        assert_eq!(
            parts.collect_vec(),
            [[0, 2, 3], [1, 4, 5]].map(|part| part.map(BoardId::from))
        );
    }
}
