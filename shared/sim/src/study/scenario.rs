//! A described fleet: the TOML that people write, and its defaults.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use placement::{CandidateSet, Rules};
use serde::Deserialize;
use toml::Spanned;

use super::shipped::SYNTHETIC_TRACE;
use super::trace::{Trace, TracedModel};
use super::values::{Count, Dollars, Length, Number, Word};

/// The most seeds of one comparison.
pub const MAX_SEEDS: u32 = 100;
/// The greatest load: twice what the fleet could do.
pub const MAX_LOAD: u32 = 2;
pub(super) const MAX_AGENTS: u32 = 10_000;
pub(super) const MAX_CARDS: u32 = 1_000_000;
const HOUR: u32 = 3600;
const DAY: u32 = 24 * HOUR;
pub(super) const MAX_SPAN_SECONDS: u32 = 30 * DAY;
/// An error quotes this much of its line.
const QUOTED_CHARS: usize = 60;

/// What is wrong with a scenario, and where.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadScenario(String);

/// A fleet, the cards that come to it, and the dispatcher's settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// What it is about, in a line.
    pub title: String,
    pub(super) duration: Option<Length<60, MAX_SPAN_SECONDS>>,
    pub(super) live_cards: Option<Count<1, MAX_CARDS>>,
    pub(super) past_cards: Count<0, MAX_CARDS>,
    pub(super) load: Option<Number<MAX_LOAD>>,
    seeds: Count<1, MAX_SEEDS>,
    pub(super) boards: Count<1, 500>,
    pub(super) history: bool,
    pub(super) pushes: bool,
    pub(super) worths: Vec<Dollars>,
    #[serde(rename = "trace")]
    trace_name: Option<String>,
    #[serde(skip)]
    pub(super) trace: Option<Trace>,
    pub(super) settings: Settings,
    pub(super) cards: Vec<Spanned<Stream>>,
    pub(super) agents: Vec<Spanned<Group>>,
}

/// What a command line puts in place of a scenario's own values.
#[derive(Debug, Default)]
pub struct Overrides {
    /// The trials of each strategy.
    pub seeds: Option<u32>,
    /// The cards that come, as a share of what the fleet could do.
    pub load: Option<f64>,
    /// Whether there is a SuperWitness.
    pub history: Option<bool>,
    /// The worths to try, if any.
    pub worths: Vec<placement::Usd>,
    /// The trace to replay.
    pub trace: Option<Trace>,
}

/// The dispatcher's settings that bear on a simulation, with their real ranges.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub sweep_seconds: Count<5, HOUR>,
    pub placement_window_seconds: Count<0, 30>,
    reservation_seconds: Count<10, 300>,
    runner_up_seconds: Count<10, 300>,
    top_k: Count<1, 10>,
    fairness: Word<placement::Fairness>,
    pub candidates: Option<Word<CandidateSet>>,
}

/// Cards of one kind, which come to each board at random times.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Stream {
    pub per_hour: Option<Number<100_000>>,
    pub skill: String,
    pub then: Vec<String>,
    pub review: Option<String>,
    pub burst: Count<1, 1000>,
    pub priority: Number<1_000_000>,
    pub failures_persist: Number<1>,
    pub failures_unseen: Number<1>,
}

/// Agents that are alike.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Group {
    pub count: Count<1, MAX_AGENTS>,
    pub name: Option<String>,
    pub skills: Vec<String>,
    pub model: Option<String>,
    pub draw_model: Option<Draw>,
    pub success_rate: Option<Number<1>>,
    pub cost_usd: Option<Number<10_000>>,
    pub run_time: Length<1, DAY>,
    pub at: BTreeMap<String, AtSkill>,
    pub run_spread: Number<3>,
    pub capacity: Count<1, 100>,
    pub poll_every: Length<1, HOUR>,
    pub no_show_after: Option<Length<0, MAX_SPAN_SECONDS>>,
    pub breaks_after: Option<Length<0, MAX_SPAN_SECONDS>>,
    pub shared: bool,
}

/// Where a group does otherwise at one of its skills.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AtSkill {
    pub success_rate: Option<Number<1>>,
    pub cost_usd: Option<Number<10_000>>,
    pub run_time: Option<Length<1, DAY>>,
}

/// Which of a trace's models a group may be given.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Draw {
    min_success: Option<Number<1>>,
    max_cost_usd: Option<Number<10_000>>,
}

fn usual_skill() -> String {
    "code".into()
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            title: String::new(),
            duration: None,
            live_cards: None,
            past_cards: Count(0),
            load: None,
            seeds: Count(20),
            boards: Count(1),
            history: false,
            pushes: false,
            worths: Vec::new(),
            trace_name: None,
            trace: None,
            settings: Settings::default(),
            cards: Vec::new(),
            agents: Vec::new(),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        let rules = Rules::default();
        Self {
            sweep_seconds: Count(30),
            placement_window_seconds: Count(10),
            reservation_seconds: Count(rules.winner_seconds),
            runner_up_seconds: Count(rules.runner_up_seconds),
            top_k: Count(rules.top_k),
            fairness: Word(rules.fairness),
            candidates: None,
        }
    }
}

impl Default for Stream {
    fn default() -> Self {
        Self {
            per_hour: None,
            skill: usual_skill(),
            then: Vec::new(),
            review: None,
            burst: Count(1),
            priority: Number(0.0),
            failures_persist: Number(0.0),
            failures_unseen: Number(0.0),
        }
    }
}

impl Default for Group {
    fn default() -> Self {
        Self {
            count: Count(1),
            name: None,
            skills: vec![usual_skill()],
            model: None,
            draw_model: None,
            success_rate: None,
            cost_usd: None,
            run_time: Length(Duration::from_mins(5)),
            at: BTreeMap::new(),
            run_spread: Number(0.5),
            capacity: Count(1),
            poll_every: Length(Duration::from_secs(5)),
            no_show_after: None,
            breaks_after: None,
            shared: false,
        }
    }
}

impl Settings {
    pub fn rules(&self) -> Rules {
        let usual = Rules::default();
        Rules {
            winner_seconds: self.reservation_seconds.0,
            runner_up_seconds: self.runner_up_seconds.0,
            top_k: self.top_k.0,
            fairness: self.fairness.0,
            candidates: self.candidates.map_or(usual.candidates, |set| set.0),
            ..usual
        }
    }
}

impl Stream {
    /// The skills that one of its cards needs, in order.
    pub fn route(&self) -> impl Iterator<Item = &String> {
        [&self.skill]
            .into_iter()
            .chain(&self.then)
            .chain(&self.review)
    }

    /// The skill whose work its review sends back.
    pub fn reviewed(&self) -> &String {
        self.then.last().unwrap_or(&self.skill)
    }

    /// Its cards an hour. Under a `load`, that is only its share among the streams.
    pub fn rate(&self) -> f64 {
        self.per_hour.map_or(1.0, |rate| rate.0)
    }
}

impl Draw {
    pub fn admits(&self, model: &TracedModel) -> bool {
        !model.is_rare
            && self
                .min_success
                .is_none_or(|least| model.success_rate >= least.0)
            && self
                .max_cost_usd
                .is_none_or(|most| model.mean_cost_usd <= most.0)
    }
}

/// `problem`, after the number and the text of the line on which `span` starts.
fn at(text: &str, span: Option<Range<usize>>, problem: &str) -> BadScenario {
    let Some(before) = span.and_then(|span| text.get(..span.start)) else {
        return BadScenario(problem.into());
    };
    let index = before.matches('\n').count();
    let line = text.lines().nth(index).unwrap_or_default();
    let line: String = line.trim().chars().take(QUOTED_CHARS).collect();
    BadScenario(format!("line {} ({line}): {problem}", index + 1))
}

impl Scenario {
    /// Reads and checks a scenario that names no file.
    pub fn parse(text: &str) -> Result<Self, BadScenario> {
        Self::read(text, Overrides::default(), |name| {
            Err(format!("there is no trace {name:?}"))
        })
    }

    /// Reads and checks a scenario. If it names a trace that is not the shipped one, `open_trace` is asked for it.
    pub fn read(
        text: &str,
        overrides: Overrides,
        open_trace: impl FnOnce(&str) -> Result<Trace, String>,
    ) -> Result<Self, BadScenario> {
        let text = text.trim_start_matches('\u{feff}');
        let mut scenario: Self =
            toml::from_str(text).map_err(|error| at(text, error.span(), error.message()))?;
        let (synthetic_name, synthetic) = SYNTHETIC_TRACE;
        scenario.trace = match (overrides.trace, scenario.trace_name.as_deref()) {
            (Some(trace), _) => Some(trace),
            (None, Some(name)) if name == synthetic_name => Trace::read(synthetic.as_bytes()).ok(),
            (None, Some(name)) => Some(open_trace(name).map_err(BadScenario)?),
            (None, None) => None,
        };
        scenario.load = overrides.load.map(Number).or(scenario.load);
        scenario.history = overrides.history.unwrap_or(scenario.history);
        if !overrides.worths.is_empty() {
            scenario.worths = overrides.worths.into_iter().map(Dollars).collect();
        }
        let seeds = overrides.seeds.unwrap_or(scenario.seeds());
        scenario
            .check()
            .map_err(|(span, problem)| at(text, span, &problem))?;
        Ok(scenario.with_seeds(seeds))
    }

    /// How many trials each strategy gets.
    pub fn seeds(&self) -> u32 {
        self.seeds.0
    }

    /// This scenario with another number of seeds, within their limits.
    pub fn with_seeds(self, seeds: u32) -> Self {
        Self {
            seeds: Count(seeds.clamp(1, MAX_SEEDS)),
            ..self
        }
    }

    /// Whether the dispatcher has a SuperWitness to ask.
    pub fn has_history(&self) -> bool {
        self.history
    }

    /// The agents of the whole fleet.
    pub fn agent_count(&self) -> u64 {
        let copies = |group: &Group| if group.shared { 1 } else { self.boards.0 };
        self.groups()
            .map(|group| u64::from(group.count.0 * copies(group)))
            .sum()
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &Group> {
        self.agents.iter().map(Spanned::get_ref)
    }

    pub(super) fn streams(&self) -> impl Iterator<Item = &Stream> + Clone {
        self.cards.iter().map(Spanned::get_ref)
    }
}
