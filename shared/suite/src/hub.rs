//! AgentPod's hub: a board's roster, and the registry of stations.

use placement::{BoardId, Fact, IsolationFact, PrincipalId, RosterRow, Station, StationId, Time};
use serde::Deserialize;

use crate::call::Call;
use crate::lenient::{Agents, Rows, or_none};
use crate::{Suite, SuiteError};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Seat {
    principal_id: Option<PrincipalId>,
    station_id: Option<StationId>,
    #[serde(default, deserialize_with = "or_none")]
    enabled: Option<bool>,
    #[serde(default, deserialize_with = "or_none")]
    ready: Option<bool>,
    #[serde(default, deserialize_with = "or_none")]
    busy: Option<bool>,
    #[serde(default, deserialize_with = "or_none")]
    last_dispatched_at: Option<Time>,
}

impl Seat {
    /// What is not known reads as whatever keeps a card from being held in vain.
    fn occupied(self) -> Option<RosterRow> {
        Some(RosterRow {
            principal_id: self.principal_id?,
            station_id: self.station_id,
            enabled: self.enabled.unwrap_or(false),
            ready: self.ready.unwrap_or(false),
            busy: self.busy.unwrap_or(true),
            last_dispatched_at: self.last_dispatched_at,
        })
    }
}

/// A fact that cannot be read is absent, and costs the station only that fact.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StationRow {
    station_id: StationId,
    principal_id: Option<PrincipalId>,
    harness: Option<String>,
    #[serde(default, deserialize_with = "or_none")]
    isolation: Option<IsolationFact>,
    #[serde(default, deserialize_with = "or_none")]
    model: Option<Fact>,
    tools: Option<Rows<Fact>>,
    credentials: Option<Rows<Fact>>,
}

impl From<StationRow> for Station {
    fn from(row: StationRow) -> Self {
        Self {
            station_id: row.station_id,
            principal_id: row.principal_id,
            harness: row.harness,
            isolation: row.isolation,
            model: row.model,
            tools: row.tools.unwrap_or_default().good,
            credentials: row.credentials.unwrap_or_default().good,
        }
    }
}

impl Suite {
    /// The occupied stations of a board, in the hub's order. The hub probes each, which can take 5 seconds.
    pub async fn roster(&self, board: &BoardId) -> Result<Vec<RosterRow>, SuiteError> {
        let path = format!("/api/bridge/boards/{board}/roster");
        let reply = self.hub.send(Call::get("read the roster", path)).await?;
        Ok(reply
            .json::<Agents<_>>()?
            .agents
            .good
            .into_iter()
            .filter_map(Seat::occupied)
            .collect())
    }

    /// Every station of the workspace. An old hub has no registry, and answers 404.
    pub async fn stations(&self) -> Result<Vec<Station>, SuiteError> {
        #[derive(Deserialize)]
        struct Body {
            stations: Rows<StationRow>,
        }
        let reply = self
            .hub
            .send(Call::get(
                "read the registry",
                "/api/catalog/stations".to_owned(),
            ))
            .await?;
        Ok(reply
            .json::<Body>()?
            .stations
            .good
            .into_iter()
            .map(Station::from)
            .collect())
    }
}
