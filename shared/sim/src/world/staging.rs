//! The things that a world is made of, described as plain values.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use placement::{AgentId, BoardId, CardRef, Isolation, Limit, Needs, Proof, StageKey, Time};

/// The capability that a simple board asks for and a new agent has.
const USUAL_CAPABILITY: &str = "code";

/// Who may claim the cards at a stage.
#[derive(Clone, Debug, PartialEq)]
pub enum Takers {
    /// Agents with every capability of `all` and, unless it is empty, one of `any`.
    Capable {
        /// Each of these.
        all: Vec<String>,
        /// At least one of these.
        any: Vec<String>,
    },
    /// One agent.
    Only(AgentId),
    /// No agent.
    People,
}

/// A stage of a board.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Its key.
    pub key: StageKey,
    /// Who may claim there.
    pub takers: Takers,
    /// What it asks of a station. SuperPipeline shows this and never checks it.
    pub needs: Needs,
    /// Where a card goes when a run here asks for changes.
    pub returns_to: Option<StageKey>,
}

impl Stage {
    /// A stage for any agent with `capability`.
    pub fn lane(key: &str, capability: &str) -> Self {
        Self {
            takers: Takers::Capable {
                all: vec![capability.into()],
                any: Vec::new(),
            },
            ..Self::human(key)
        }
    }

    /// A stage for people. A card that reaches one at the end of its board is complete.
    pub fn human(key: &str) -> Self {
        Self {
            key: key.into(),
            takers: Takers::People,
            needs: Needs::default(),
            returns_to: None,
        }
    }

    /// This stage, as a review that sends cards back to `stage`.
    pub fn reviewing(self, stage: &str) -> Self {
        Self {
            returns_to: Some(stage.into()),
            ..self
        }
    }
}

/// A card.
#[derive(Clone, Debug, Default)]
pub struct Card {
    /// Its title.
    pub title: String,
    /// The stage that it starts at, if not the first.
    pub starts_at: Option<StageKey>,
    /// The stages that it passes through, if not all of its board's in order. After the last it is complete.
    pub route: Vec<StageKey>,
    /// Its work, if its runs are to depend on it.
    pub task: Option<Task>,
    /// Higher goes first.
    pub priority: f64,
    /// Its labels' ids.
    pub labels: Vec<String>,
    /// Its project's id.
    pub project: Option<String>,
    /// Its due date.
    pub due_at: Option<Time>,
    /// The agents that may run it. With no grant, all may.
    pub grant: Option<Vec<AgentId>>,
    /// The cards that must be complete first.
    pub blocked_by: Vec<CardRef>,
}

impl Card {
    /// An ordinary card.
    pub fn titled(title: &str) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }

    /// This card, starting at `stage`.
    pub fn at(self, stage: &str) -> Self {
        Self {
            starts_at: Some(stage.into()),
            ..self
        }
    }
}

/// What the registry says of an agent's station.
#[derive(Clone, Debug, Default)]
pub struct Station {
    /// Its isolation, if it has more than the host's.
    pub isolation: Option<Isolation>,
    /// Its model, if that is not the model of its agent's last run.
    pub model: Option<String>,
    /// Its tools.
    pub tools: Vec<String>,
    /// Its credentials.
    pub credentials: Vec<String>,
    /// How well each of these is established.
    pub proof: Proof,
}

/// An agent and its station.
#[derive(Clone, Debug)]
pub struct Agent {
    /// Its name. Its id is `agt_` and this.
    pub name: String,
    /// What it can do.
    pub capabilities: Vec<String>,
    /// The boards on whose rosters it starts.
    pub boards: Vec<BoardId>,
    /// How many runs SuperPipeline lets it have on one board.
    pub concurrency: u32,
    /// Whether its station answers the roster's probe.
    pub ready: bool,
    /// Whether it claims by itself. One that does not looks healthy and never comes.
    pub pulls: bool,
    /// When its loops halt. From then on it looks healthy and never comes.
    pub halts_at: Option<Time>,
    /// When it breaks. From then on it still claims, and fails every run quickly.
    pub breaks_at: Option<Time>,
    /// How long it waits after finding nothing to claim.
    pub poll_every: Duration,
    /// The mean length of the runs that it starts by itself.
    pub run_time: Duration,
    /// The standard deviation of that length, as a share of the mean. Lengths are log-normal.
    pub run_spread: f64,
    /// The share of those runs that succeed.
    pub success_rate: f64,
    /// The model that its runs report.
    pub model: Option<String>,
    /// What each of its runs reports as its cost.
    pub cost_usd: f64,
    /// The stages at which it does otherwise than its success rate, cost and run time say.
    pub abilities: BTreeMap<StageKey, Ability>,
    /// Its row in the registry, if it has one.
    pub station: Option<Station>,
    /// Whether the policy, if there is one, lets it take cards.
    pub allowed: bool,
    /// The caps that the policy, if there is one, puts on it.
    pub limits: Vec<Limit>,
}

impl Agent {
    /// A ready agent with the capability `code`, which claims only when it is told to.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            capabilities: vec![USUAL_CAPABILITY.into()],
            boards: Vec::new(),
            concurrency: 1,
            ready: true,
            pulls: false,
            halts_at: None,
            breaks_at: None,
            poll_every: Duration::from_secs(5),
            run_time: Duration::from_secs(60),
            run_spread: 0.0,
            success_rate: 1.0,
            model: None,
            cost_usd: 0.0,
            abilities: BTreeMap::new(),
            station: Some(Station::default()),
            allowed: true,
            limits: Vec::new(),
        }
    }

    pub(crate) fn ability_at(&self, stage: &StageKey) -> Ability {
        self.abilities.get(stage).cloned().unwrap_or(Ability {
            success_rate: self.success_rate,
            cost_usd: self.cost_usd,
            run_time: self.run_time,
            recording: None,
        })
    }

    /// This agent, also on the roster of `board`.
    pub fn on(mut self, board: &BoardId) -> Self {
        self.boards.push(board.clone());
        self
    }

    /// This agent, with just these capabilities.
    pub fn can(self, capabilities: &[&str]) -> Self {
        Self {
            capabilities: capabilities.iter().map(ToString::to_string).collect(),
            ..self
        }
    }

    /// This agent, with a model and a cost for each run.
    pub fn using(self, model: &str, cost_usd: f64) -> Self {
        Self {
            model: Some(model.into()),
            cost_usd,
            ..self
        }
    }

    /// This agent, claiming by itself.
    pub fn pulling(self) -> Self {
        Self {
            pulls: true,
            ..self
        }
    }
}

/// How an agent comes to pull from a board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Row {
    /// Through an enabled roster row.
    Enabled,
    /// It does not: its row is switched off.
    Disabled,
    /// Directly, with no row.
    Direct,
    /// It does not, and has no row.
    Absent,
}

/// A finished run, as SuperWitness has it.
#[derive(Clone, Debug)]
pub struct Witnessed {
    /// Where it ran.
    pub board: BoardId,
    /// At which stage.
    pub stage: StageKey,
    /// Who ran it.
    pub agent: AgentId,
    /// Whether it succeeded.
    pub succeeded: bool,
    /// Its start.
    pub started_at: Time,
    /// Its end.
    pub ended_at: Time,
    /// Its verdict, from 0 to 1.
    pub score: Option<f64>,
}

pub(super) fn simple_stages() -> [Stage; 2] {
    [Stage::lane("build", USUAL_CAPABILITY), Stage::human("done")]
}

/// The work that a card stands for.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    /// The seed of all that is random about its runs.
    pub luck: u64,
    /// The chance that a run is decided by how hard the card is, and not by a fresh draw.
    pub failures_persist: f64,
    /// The chance that a wrong result passes for a right one.
    pub failures_unseen: f64,
}

/// How an agent does at one stage.
#[derive(Clone, Debug)]
pub struct Ability {
    /// The share of its first tries that are right.
    pub success_rate: f64,
    /// The mean cost of a run.
    pub cost_usd: f64,
    /// The mean length of a run.
    pub run_time: Duration,
    /// Its model's run on each task of a trace, to be replayed in place of those means.
    pub recording: Option<Arc<[RecordedRun]>>,
}

/// One model's run on one task of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RecordedRun {
    /// Whether its work was right.
    pub succeeded: bool,
    /// What it cost.
    pub cost_usd: f64,
    /// How long it took, if the trace says.
    pub length: Option<Duration>,
}
