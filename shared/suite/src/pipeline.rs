//! SuperPipeline: boards, cards, eligibility, load and the placement window.

mod attempts;
mod board;
mod eligibility;
mod snapshot;

use http::Method;
use placement::{AgentId, BoardId, Card, CardRef, DirectLoad, Eligibility, Time};
use serde::{Deserialize, Serialize};

pub use self::board::Keep;
pub(crate) use self::eligibility::EligibilityReader;
use self::snapshot::CardRow;
use crate::call::Call;
use crate::lenient::{Agents, Rows, or_none};
use crate::{Suite, SuiteError};

/// A decision lists the whole workspace, and must fit in one answer of a function.
const MAX_AGENTS: usize = 20_000;

/// A board of the workspace.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct BoardName {
    /// Its id.
    pub id: BoardId,
    /// What people call it.
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scheduling {
    placement_window_seconds: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoadRow {
    agent_id: AgentId,
    #[serde(default, deserialize_with = "or_none")]
    in_flight: Option<u32>,
    #[serde(default, deserialize_with = "or_none")]
    capacity: Option<u32>,
    #[serde(default, deserialize_with = "or_none")]
    last_heartbeat_at: Option<Time>,
}

pub(crate) fn card_path(card: &CardRef, rest: &str) -> String {
    format!("/v1/boards/{}/cards/{}{rest}", card.board_id, card.card_id)
}

fn scheduling_path(board: &BoardId) -> String {
    format!("/v1/boards/{board}/scheduling")
}

impl Suite {
    /// Every board of the workspace, opted in or not.
    pub async fn boards(&self) -> Result<Vec<BoardName>, SuiteError> {
        #[derive(Deserialize)]
        struct Body {
            boards: Rows<BoardName>,
        }
        let reply = self
            .pipeline
            .send(Call::get("list the boards", "/v1/boards".to_owned()))
            .await?;
        Ok(reply.json::<Body>()?.boards.good)
    }

    /// One card.
    pub async fn card(&self, card: &CardRef) -> Result<Card, SuiteError> {
        #[derive(Deserialize)]
        struct Body {
            card: CardRow,
        }
        let reply = self
            .pipeline
            .send(Call::get("read the card", card_path(card, "")))
            .await?;
        Ok(reply.json::<Body>()?.card.into())
    }

    /// Which agents of the workspace could claim a card.
    pub async fn eligibility(&self, card: &CardRef) -> Result<Eligibility, SuiteError> {
        let reply = self
            .pipeline
            .send(Call::get(
                "read eligibility",
                card_path(card, "/eligibility"),
            ))
            .await?;
        let eligibility = self.eligibility.read(reply.json()?);
        match eligibility.agents.len() {
            ..=MAX_AGENTS => Ok(eligibility),
            count => Err(reply.past_limit(format!("{count} agents, of at most {MAX_AGENTS}"))),
        }
    }

    /// The load of every agent of the workspace.
    pub async fn load(&self) -> Result<Vec<DirectLoad>, SuiteError> {
        let reply = self
            .pipeline
            .send(Call::get(
                "read the agents' load",
                "/v1/agents/load".to_owned(),
            ))
            .await?;
        let load = |row: LoadRow| DirectLoad {
            agent_id: row.agent_id,
            in_flight: row.in_flight,
            capacity: row.capacity.unwrap_or(1),
            last_heartbeat_at: row.last_heartbeat_at,
        };
        Ok(reply
            .json::<Agents<_>>()?
            .agents
            .good
            .into_iter()
            .map(load)
            .collect())
    }

    /// A board's placement window, in seconds.
    pub async fn window(&self, board: &BoardId) -> Result<u32, SuiteError> {
        #[derive(Deserialize)]
        struct Body {
            scheduling: Scheduling,
        }
        let reply = self
            .pipeline
            .send(Call::get("read the window", scheduling_path(board)))
            .await?;
        Ok(reply.json::<Body>()?.scheduling.placement_window_seconds)
    }

    /// Sets a board's placement window. 0 frees every waiting card at once.
    pub async fn set_window(&self, board: &BoardId, seconds: u32) -> Result<(), SuiteError> {
        let call = Call::new("set the window", Method::PUT, scheduling_path(board));
        self.pipeline
            .send(call.json(&Scheduling {
                placement_window_seconds: seconds,
            }))
            .await
            .map(drop)
    }
}
