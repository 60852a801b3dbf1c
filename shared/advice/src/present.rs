//! How things stand on a board now.

use std::collections::HashMap;
use std::time::Duration;

use placement::{
    Candidates, CardId, Decision, Proof, Stage, StageKey, Station, StationId, Time, Waiting,
};

/// A card that waits now.
#[derive(Clone, Debug)]
pub struct Wait {
    /// The card.
    pub card: CardId,
    /// The stage that it is at.
    pub stage: StageKey,
    /// When the wait began.
    pub since: Time,
    /// What it waits for.
    pub on: WaitingOn,
}

/// What a card waits for.
#[derive(Clone, Debug)]
pub enum WaitingOn {
    /// A change to the fleet: this decision found nobody to hold it for, however long ago, and still stands.
    Change(Box<Decision>, Candidates),
    /// An agent to come free.
    Load(Waiting),
}

/// How things stand on a board, and the settings that advice follows.
#[derive(Clone, Copy, Debug)]
pub struct Present<'a> {
    /// The time.
    pub now: Time,
    /// The cards that wait.
    pub waits: &'a [Wait],
    /// The board's stages, as far as they are known.
    pub stages: &'a [Stage],
    /// The last good read of the station registry.
    pub registry: Option<&'a HashMap<StationId, Station>>,
    /// The weakest proof that counts.
    pub min_proof: Proof,
    /// A card that has been blocked for this long is stalled.
    pub stall_after: Duration,
}
