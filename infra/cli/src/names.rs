//! A board by its name as well as its id.

use anyhow::Result;
use itertools::Itertools;
use placement::BoardId;
use wire::directory::Directory;
use wire::status::DispatcherStatus;

use crate::client::Client;
use crate::failure::Failure;

/// Boards, each with its name if that is known.
pub type Names = Vec<(BoardId, Option<String>)>;

pub fn name_of<'a>(board: &BoardId, names: &'a Names) -> Option<&'a str> {
    names.iter().find(|(id, _)| id == board)?.1.as_deref()
}

/// The board's name, or else its id.
pub fn shown(board: &BoardId, names: &Names) -> String {
    name_of(board, names).unwrap_or(board.as_str()).to_owned()
}

fn as_id(typed: &str) -> Option<BoardId> {
    crate::parse::id(typed).ok()
}

/// The one board that has `typed` as its id or, in any case, as its name.
pub fn pick(typed: &str, boards: &Names) -> Result<BoardId, Failure> {
    let folded = |name: &str| name.trim().to_lowercase();
    let is_meant = |(id, name): &&(BoardId, Option<String>)| match as_id(typed) {
        Some(typed) => typed == *id,
        None => name.as_deref().map(folded) == Some(folded(typed)),
    };
    match boards
        .iter()
        .filter(is_meant)
        .map(|(id, _)| id)
        .collect::<Vec<_>>()[..]
    {
        [id] => Ok(id.clone()),
        [] => Err(Failure::NotFound(format!(
            "no board is called {typed:?}: see `superdispatch boards available`"
        ))),
        ref ids => Err(Failure::Usage(format!(
            "{typed:?} names {}: use one id",
            ids.iter().join(" and ")
        ))),
    }
}

impl Client {
    /// The boards that are or were opted in.
    pub async fn board_names(&self) -> Result<Names> {
        let DispatcherStatus { boards, .. } = self.get("/v1/status").send().await?.json()?;
        Ok(boards
            .into_iter()
            .map(|board| (board.board_id, board.name))
            .collect())
    }

    /// The same, for a table. Ids will do if that fails, and `--json` needs none.
    pub async fn names_to_show(&self) -> Names {
        if self.json {
            Names::new()
        } else {
            self.board_names().await.unwrap_or_default()
        }
    }

    /// The board that a user means. SuperPipeline is asked only about a name that the dispatcher lacks.
    pub async fn board_id(&self, typed: &str) -> Result<BoardId> {
        if let Some(id) = as_id(typed) {
            return Ok(id);
        }
        match pick(typed, &self.board_names().await?) {
            Err(Failure::NotFound(_)) => {
                let Directory { boards } = self.get("/v1/directory").send().await?.json()?;
                Ok(pick(
                    typed,
                    &boards
                        .into_iter()
                        .map(|board| (board.board_id, board.name))
                        .collect(),
                )?)
            }
            picked => Ok(picked?),
        }
    }

    /// The same for an optional `--board`.
    pub async fn board_filter(&self, typed: Option<&str>) -> Result<Option<BoardId>> {
        let Some(typed) = typed else { return Ok(None) };
        self.board_id(typed).await.map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_fit_exactly_one_board() {
        let boards = [(1, "Web Shop"), (2, "Docs"), (3, "docs")]
            .map(|(id, name)| (id.into(), Some(name.to_owned())));
        let pick = |typed| pick(typed, &boards.to_vec()).map_err(|failure| failure.to_string());
        assert_eq!(pick(" web shop"), Ok(1.into()));
        assert_eq!(pick("BRD_0000000000000002"), Ok(2.into()));
        assert!(
            pick("Docs")
                .unwrap_err()
                .contains("brd_0000000000000002 and brd_0000000000000003")
        );
        assert!(pick("Web").unwrap_err().starts_with("no board is called"));
    }
}
