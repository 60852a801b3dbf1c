//! Whether the dispatcher is running, and what it is doing.

use placement::{Action, BoardId, CardRef, Situation, StageKey, Tier, Time, Why};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::problems::Problem;

/// The answer of `/healthz`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    /// Always true.
    pub ok: bool,
    /// Always `superdispatch`.
    pub service: String,
}

/// Whether cards are being placed, and by which rules.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DispatcherStatus {
    /// The release that answered.
    pub version: String,
    /// The time on its clock.
    pub now: Time,
    /// Whatever stops or harms placing, the oldest first. Empty when all is well.
    #[serde(default)]
    pub problems: Vec<Problem>,
    /// The settings that decide most.
    pub modes: Modes,
    /// The pause of the whole workspace, if one is in force.
    pub paused: Option<placement::Stop>,
    /// Null until a sweep has finished.
    pub last_sweep: Option<LastSweep>,
    /// Every board that is or was opted in, by id.
    pub boards: Vec<BoardStatus>,
}

/// The settings that decide most.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Modes {
    /// `roster` or `all`.
    pub candidates: String,
    /// `round-robin`, `board-order` or `priority`.
    pub fairness: String,
    /// Whether a stage's needs are checked against the station registry.
    pub station_filters: bool,
    /// Whether Accounts' dispatch policy is asked.
    pub policy: bool,
    /// Whether stage history is read.
    pub history: bool,
    /// `off`, `shadow` or `on`.
    pub learned: String,
    /// The time from one sweep to the next.
    pub sweep_seconds: u64,
    /// The placement window of a board that has none of its own.
    pub window_seconds: u32,
}

/// The latest sweep that finished.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LastSweep {
    pub at: Time,
    /// The release that ran it.
    pub version: String,
    /// How many boards it was to read.
    pub boards: usize,
    /// How many of them it could not.
    pub unread: usize,
}

/// How the reading of one board goes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BoardStatus {
    pub board_id: BoardId,
    /// Its name in SuperPipeline, once it has been read.
    pub name: Option<String>,
    /// Whether it is opted in.
    pub enabled: bool,
    /// Whether it is opted in and not paused.
    pub placing: bool,
    /// When it was last read. An idle board's time may lag by five minutes.
    pub last_read_at: Option<Time>,
    /// Why we have closed its window though it is placing, if we have.
    pub stepped_aside: Option<SteppedAside>,
    /// The cause of each read that is failing.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SteppedAside {
    /// We cannot place on the board: see the problems.
    Failing,
    /// It has fewer than two candidates, so there is nothing to choose.
    FewCandidates,
}

/// Where a card stands, and why.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    #[serde(flatten)]
    pub why: Why,
    /// The age of the roster that this rests on. It is more than a moment only when placing needs AgentPod's budget.
    pub roster_age_seconds: Option<u64>,
}

/// What a sweep would do now.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DryRun {
    /// First the cards that compete for agents, in fair order; then the rest.
    pub steps: Vec<PlannedStep>,
    /// How many more steps there are than fit in one answer.
    pub omitted: usize,
    /// The boards that could not be read, and so are not planned.
    pub unread: Vec<UnreadBoard>,
    /// The age of the oldest roster that the plan rests on.
    pub roster_age_seconds: Option<u64>,
}

/// A board that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnreadBoard {
    pub board_id: BoardId,
    pub error: String,
}

/// What a sweep would do with one card.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlannedStep {
    #[serde(flatten)]
    pub card: CardRef,
    pub title: String,
    pub stage_key: StageKey,
    /// Its place on its ladder.
    pub tier: Tier,
    /// What would be done.
    #[serde(flatten)]
    pub action: Action,
}

/// The ready cards, as the last pass over each left them.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LiveCards {
    /// The time on the API's clock, to count down from.
    pub now: Time,
    /// The held cards, the hold that ends soonest first.
    pub holds: Vec<LiveCard>,
    /// The cards that wait for an agent, a retry or a write in doubt, the longest ready first.
    pub waiting: Vec<LiveCard>,
    /// The cards for which nobody was chosen, the longest ready first.
    pub left_to_pull: Vec<LiveCard>,
    /// How many more cards there are than fit in one answer.
    pub omitted: usize,
}

/// One ready card.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LiveCard {
    #[serde(flatten)]
    pub card: CardRef,
    /// The start of its title.
    pub title: String,
    pub stage_key: StageKey,
    /// When it became ready.
    pub ready_since: Option<Time>,
    /// Where it stands.
    pub state: Situation,
}
