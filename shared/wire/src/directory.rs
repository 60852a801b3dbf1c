//! The boards that could be opted in.

use placement::BoardId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Every board of the workspace, as SuperPipeline lists them.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Directory {
    pub boards: Vec<NamedBoard>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamedBoard {
    pub board_id: BoardId,
    /// What people call it.
    pub name: Option<String>,
}
