//! Boards, pauses and drains.

use placement::{AgentId, Board, Stop, Time};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

/// Every board that is or was opted in, by id.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BoardList {
    pub boards: Vec<Board>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OneBoard {
    pub board: Board,
}

/// A board's own settings. One that is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BoardSettings {
    /// How long a ready card is kept from pull. Null goes back to the usual window.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    #[schema(value_type = Option<u32>, maximum = 30)]
    pub window_seconds: Option<Option<u32>>,
    /// How long `card.ready` events are gathered, so that a burst is matched together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(maximum = 30)]
    pub gather_seconds: Option<u32>,
    /// What a finished card is worth, in US dollars. Null goes back to the usual worth.
    #[serde(
        default,
        deserialize_with = "present",
        skip_serializing_if = "Option::is_none"
    )]
    #[schema(value_type = Option<f64>, minimum = 0.01, maximum = 1000000)]
    pub worth_usd: Option<Option<f64>>,
}

/// Tells a null from a field that is left out.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// An order to pause placing, or to drain an agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StopOrder {
    #[schema(max_length = 500)]
    pub note: Option<String>,
    /// When it ends by itself.
    pub until: Option<Time>,
}

/// The pause of the whole workspace.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Pause {
    /// Null unless it is in force.
    pub paused: Option<Stop>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    pub agent_id: AgentId,
    /// Null unless it is in force.
    pub drained: Option<Stop>,
}

/// The drains that are in force, by agent.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DrainList {
    pub drains: Vec<Drain>,
}
