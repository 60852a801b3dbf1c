//! What a lane's records lead us to expect of one agent.

use std::time::Duration;

use crate::{AgentId, AgentRecord, LaneRecords, Mean, ModelPriors, Record, Rules, Time};

/// A model's rate starts as this many runs at its lane's. So does that of an agent whose model is unknown.
const MODEL_PRIOR_RUNS: f64 = 6.0;
/// An agent's rate and cost start as this many runs at its model's: agents of one model differ little.
const AGENT_PRIOR_RUNS: f64 = 40.0;
/// A cost that an operator stated is as sure as one that this many runs have shown.
const STATED_COST_RUNS: f64 = 1000.0;
/// With fewer runs than these, an agent or a model is a newcomer. Half a run allows for fading.
const NEW_AGENT_RUNS: f64 = 2.5;
const NEW_MODEL_RUNS: f64 = 9.5;
const STALE_AFTER: Duration = Duration::from_hours(3 * 24);
/// An agent that is behind the others gets few runs to prove itself with, so a slump must end by itself.
const SLUMP_LASTS: Duration = Duration::from_mins(30);
/// A benched agent's rest between trials. It doubles with each further failure.
const FIRST_REST: Duration = Duration::from_mins(10);
const REST_DOUBLINGS: usize = 4;

/// Whether an agent's record can be taken at face value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Usual,
    /// It, or its model, has too few runs for a record.
    New,
    /// It has not run for days.
    Stale,
    /// It has just failed a few times in a row, as a sound agent does now and then.
    Stumbling,
    /// It has just failed more often in a row than a sound agent is likely to.
    Slumping,
    Benched,
    /// It is benched, and has rested long enough to be tried again.
    DueForTrial,
}

/// A number, and how many runs stand behind it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Measured {
    pub value: f64,
    pub runs: f64,
}

impl Measured {
    fn of(mean: Mean) -> Option<Self> {
        Some(Self {
            value: mean.value()?,
            runs: mean.weight,
        })
    }

    /// `own`, starting from as many as `runs` runs at this value.
    fn refined_by(self, own: Mean, runs: f64) -> Self {
        let runs = runs.min(self.runs);
        Self {
            value: own.starting_from(self.value, runs),
            runs: own.weight + runs,
        }
    }
}

/// What to expect of one agent in one lane.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prospect {
    pub agent: AgentId,
    pub model: Option<String>,
    /// The chance that a first try is good.
    pub success: Measured,
    /// `None` if no run of the lane has reported a cost, and none is stated.
    pub cost_usd: Option<Measured>,
    pub form: Form,
    pub last_run_at: Option<Time>,
}

/// All that prospects are made from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sources<'a> {
    pub lane: &'a LaneRecords,
    pub priors: &'a ModelPriors,
    pub rules: &'a Rules,
    pub now: Time,
}

impl Prospect {
    /// Whether a failure of `other` says as much about this agent as one of its own.
    pub fn has_model_of(&self, other: &Self) -> bool {
        self.agent == other.agent || self.model.is_some() && self.model == other.model
    }

    /// Takes in what gates said of the agent's work, which SuperWitness knows and attempts may not show.
    ///
    /// A rejection that sent the card back is already in the record, so the lower of the two rates is taken.
    pub fn heed_verdicts(&mut self, verdicts: Mean) {
        let passing = verdicts.starting_from(self.success.value, MODEL_PRIOR_RUNS);
        self.success.value = self.success.value.min(passing);
    }
}

impl Sources<'_> {
    /// `station_model` stands in until one of the agent's runs names a model.
    pub fn prospect(&self, agent: &AgentId, station_model: Option<&str>) -> Prospect {
        let known = self.lane.agents.get(agent);
        let own = known.map(|agent| agent.record).unwrap_or_default();
        let model = known
            .and_then(|agent| agent.model.as_deref())
            .or(station_model);
        Prospect {
            agent: agent.clone(),
            model: model.map(str::to_owned),
            success: self.success(&own, model),
            cost_usd: self.cost(&own, model),
            form: known.map_or(Form::New, |known| self.form(agent, known)),
            last_run_at: known.and_then(AgentRecord::last_run_at),
        }
    }

    fn success(&self, own: &Record, model: Option<&str>) -> Measured {
        let mut prior = Measured {
            value: self.lane.success_rate(),
            runs: MODEL_PRIOR_RUNS,
        };
        let Some(model) = model else {
            return prior.refined_by(own.first_tries, MODEL_PRIOR_RUNS);
        };
        let lift = self.priors.lift_elsewhere(model, self.lane);
        prior.value = (prior.value + lift.starting_from(0.0, MODEL_PRIOR_RUNS)).clamp(0.02, 0.98);
        let of_model = prior.refined_by(self.of_model(model).first_tries, MODEL_PRIOR_RUNS);
        of_model.refined_by(own.first_tries, AGENT_PRIOR_RUNS)
    }

    fn cost(&self, own: &Record, model: Option<&str>) -> Option<Measured> {
        if let Some(value) = self.rules.stated_cost(model) {
            let runs = STATED_COST_RUNS;
            return Some(Measured { value, runs });
        }
        let of_model = model.and_then(|model| {
            let here = Measured::of(self.of_model(model).cost_usd);
            here.or_else(|| Measured::of(self.priors.cost_usd(model)))
        });
        let of_agent = match of_model {
            Some(of_model) => Some(of_model.refined_by(own.cost_usd, AGENT_PRIOR_RUNS)),
            None => Measured::of(own.cost_usd),
        };
        of_agent.or_else(|| Measured::of(self.lane.all.cost_usd))
    }

    fn form(&self, id: &AgentId, agent: &AgentRecord) -> Form {
        let rested = self.now.since(agent.last_run_at().unwrap_or_default());
        if let Some(since) = agent.benched_since {
            let failures = agent.latest.iter().filter(|run| run.at > since).count();
            let rest = FIRST_REST * (1 << failures.min(REST_DOUBLINGS));
            return if rested < rest {
                Form::Benched
            } else {
                Form::DueForTrial
            };
        }
        if rested < SLUMP_LASTS && self.lane.is_slumping(id) {
            Form::Slumping
        } else if rested < SLUMP_LASTS && self.lane.is_stumbling(id) {
            Form::Stumbling
        } else if agent.record.runs() < NEW_AGENT_RUNS || self.has_new_model(agent) {
            Form::New
        } else if rested >= STALE_AFTER {
            Form::Stale
        } else {
            Form::Usual
        }
    }

    /// An agent whose model is unknown is a model of its own.
    fn has_new_model(&self, agent: &AgentRecord) -> bool {
        let first_tries = match &agent.model {
            Some(model) => {
                let elsewhere = self.priors.lift_elsewhere(model, self.lane);
                self.of_model(model).first_tries.weight + elsewhere.weight
            }
            None => agent.record.first_tries.weight,
        };
        first_tries < NEW_MODEL_RUNS
    }

    fn of_model(&self, model: &str) -> Record {
        self.lane.models.get(model).copied().unwrap_or_default()
    }
}
