//! What is failing on a board, and what we have done about its window. The list of problems is made from these.

use std::time::Duration;

use placement::{PrincipalId, StageKey, Time};
use serde::{Deserialize, Serialize};

/// Something that placing on a board relies on, and that can fail by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dependency {
    /// Reading the board's snapshot.
    Board,
    /// Making sense of every card in that snapshot.
    CardRows,
    /// Reading single cards.
    Cards,
    Attempts,
    /// Reading attempts in order to count them, or to send a retry elsewhere.
    Runs,
    /// Reading and writing the records of the board's runs.
    Records,
    Eligibility,
    Roster,
    /// Having requests to AgentPod left in our own budget.
    HubBudget,
    Registry,
    Loads,
    History(StageKey),
    /// Having any answer from the dispatch policy.
    Policy,
    /// Having its answer about one agent at one stage.
    PolicyFor(StageKey, PrincipalId),
    /// Making and clearing holds.
    Holds,
    Window,
    Table,
    /// Sending timers to the card queue.
    Queue,
    /// Being the only dispatcher that holds cards with our credential.
    SoleDispatcher,
}

/// Why one use of a dependency failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fault {
    pub cause: String,
    pub cure: String,
    /// Whether SuperPipeline seems to be down, so that the agents' polls fail too.
    pub is_outage: bool,
    /// Nothing may ask again before this: the service said so.
    pub rest_until: Option<Time>,
}

impl Fault {
    pub fn new(cause: impl ToString, cure: impl ToString) -> Self {
        Self {
            cause: cause.to_string(),
            cure: cure.to_string(),
            is_outage: false,
            rest_until: None,
        }
    }
}

/// A dependency that keeps failing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub dependency: Dependency,
    /// Its latest fault.
    pub fault: Fault,
    /// Whether it worked for other cards in the same pass.
    pub is_partial: bool,
    pub since: Time,
    pub last_at: Time,
    /// How many passes in a row have met it.
    pub count: u32,
}

impl Failure {
    /// How long passes have seen it fail.
    pub fn length(&self) -> Duration {
        self.last_at.since(self.since)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BoardHealth {
    pub failures: Vec<Failure>,
    /// When an outage of SuperPipeline was last seen, or first seen to be over.
    pub last_outage: Option<Time>,
}

impl BoardHealth {
    pub fn failure(&self, dependency: &Dependency) -> Option<&Failure> {
        self.failures
            .iter()
            .find(|failure| failure.dependency == *dependency)
    }
}

/// Why we have closed the window of a board that is placing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Closure {
    /// We cannot place on it.
    Failing,
    /// It has fewer than two candidates, so there is nothing to choose.
    FewCandidates,
}

/// Cards that a pass found inside their window with no `card.ready`, since the last such event on any board.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unannounced {
    /// When the first was found.
    pub since: Time,
    pub cards: usize,
}

/// What we know of a board's placement window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Window {
    /// The seconds that we last set, and when. `None` if it may be anything.
    pub set: Option<(u32, Time)>,
    /// Why we have stepped aside, and since when.
    pub closed: Option<(Closure, Time)>,
    /// How many sweeps in a row have since found nothing in the way.
    pub good_probes: u32,
    pub unannounced: Option<Unannounced>,
}

/// A delivery that the relay function refused. Anyone can cause one, so it is never a problem by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusedDelivery {
    pub at: Time,
    pub cause: String,
}
