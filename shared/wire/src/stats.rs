//! The answer of `/v1/stats`.

use placement::{AgentId, BoardId, StageKey, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::results::Results;

/// The distribution of a wait, each figure within 10%.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Percentiles {
    /// How many cards it is over.
    pub count: u64,
    /// The median.
    pub p50_ms: u64,
    /// The 90th percentile.
    pub p90_ms: u64,
    /// The 99th percentile.
    pub p99_ms: u64,
}

/// How the decisions of one tier ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutcomeCounts {
    /// The chosen agent claimed the card.
    pub claimed: u64,
    /// Another agent did.
    pub claimed_by_other: u64,
    /// The chosen agent was ready and idle, and did not come.
    pub expired: u64,
    /// It stopped mattering.
    pub superseded: u64,
    /// The hold was refused, or never confirmed.
    pub not_reserved: u64,
}

/// How decisions ended, by tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutcomesByTier {
    /// First holds.
    pub winner: OutcomeCounts,
    /// Later holds.
    pub runner_up: OutcomeCounts,
    /// Cards that were left to pull at their ladder's end.
    pub any_match: OutcomeCounts,
}

/// What happened to some cards. A hold counts once it has settled, in the hour that it settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    /// Holds that were granted.
    pub holds: u64,
    /// Holds that their agent claimed.
    pub claimed: u64,
    /// Holds whose agent was ready and idle, and did not come.
    pub no_shows: u64,
    /// Cards that pull took with no decision of ours open.
    pub pulled_first: u64,
    /// How long holds that their agent did not claim kept other agents away.
    pub lost_to_lapses_ms: u64,
    /// From a card being ready to its first hold.
    pub ready_to_hold: Option<Percentiles>,
    /// From a card being ready to its claim, by whomever.
    pub ready_to_claim: Option<Percentiles>,
    /// How decisions ended.
    pub outcomes: OutcomesByTier,
}

/// The figures of one board, lane, agent or hour. Only the keys that say which are present.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatsRow {
    /// The board.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board_id: Option<BoardId>,
    /// The lane's stage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage_key: Option<StageKey>,
    /// The agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<AgentId>,
    /// The start of the hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hour: Option<Time>,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

/// What happened over a period. Whatever saw nothing happen is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    /// The period's start, rounded down to the hour.
    pub since: Time,
    /// Its end, rounded up to the hour.
    pub until: Time,
    /// Cards finished and their cost, on all the boards together.
    #[serde(default)]
    pub results: Results,
    /// The same by board.
    #[serde(default)]
    pub board_results: Vec<Results>,
    /// Holds and waits, as a whole.
    pub total: Figures,
    /// By board.
    pub boards: Vec<StatsRow>,
    /// By board and stage.
    pub lanes: Vec<StatsRow>,
    /// By hour, oldest first.
    pub hours: Vec<StatsRow>,
    /// By agent, most holds first, 2,000 at most.
    pub agents: Vec<StatsRow>,
    /// How many agents there are in all.
    pub agent_count: usize,
    /// Agents are counted by the UTC day: their period starts here.
    pub agents_since: Time,
    /// And ends here.
    pub agents_until: Time,
}

/// Milliseconds in the unit that suits them: `850 ms`, `3.4 s`, `12 min`.
pub fn brief(millis: u64) -> String {
    let seconds = millis as f64 / 1000.0;
    match millis {
        0 => "0 s".to_owned(),
        1..1000 => format!("{millis} ms"),
        1000..10_000 => format!("{seconds:.1} s"),
        10_000..120_000 => format!("{seconds:.0} s"),
        120_000..7_200_000 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

impl Figures {
    /// The names of [`Figures::cells`].
    pub const COLUMNS: [&str; 7] = [
        "Holds",
        "Claimed",
        "No-shows",
        "Pulled first",
        "Lost to lapses",
        "To hold p50 / p90",
        "To claim p50 / p90",
    ];

    /// The figures as a table's row, for people.
    pub fn cells(&self) -> [String; 7] {
        let wait = |wait: Option<Percentiles>| {
            wait.map_or_else(
                || "-".to_owned(),
                |wait| format!("{} / {}", brief(wait.p50_ms), brief(wait.p90_ms)),
            )
        };
        [
            self.holds.to_string(),
            self.claimed.to_string(),
            self.no_shows.to_string(),
            self.pulled_first.to_string(),
            brief(self.lost_to_lapses_ms),
            wait(self.ready_to_hold),
            wait(self.ready_to_claim),
        ]
    }
}

impl OutcomesByTier {
    /// The names of the cells of [`OutcomesByTier::rows`].
    pub const COLUMNS: [&str; 6] = [
        "Tier",
        "Claimed",
        "By another",
        "Expired",
        "Superseded",
        "Not reserved",
    ];

    /// A table's row for each tier, for people.
    pub fn rows(&self) -> [[String; 6]; 3] {
        [
            ("winner", self.winner),
            ("runner-up", self.runner_up),
            ("any-match", self.any_match),
        ]
        .map(|(tier, n)| {
            let [a, b, c, d, e] = [
                n.claimed,
                n.claimed_by_other,
                n.expired,
                n.superseded,
                n.not_reserved,
            ]
            .map(|n| n.to_string());
            [tier.to_owned(), a, b, c, d, e]
        })
    }
}
