//! A described fleet: the TOML that people write, and its limits.

use std::ops::Range;
use std::time::Duration;

use placement::Rules;
use serde::Deserialize;
use toml::Spanned;

use super::values::{Count, Length, Number};

/// The most seeds of one comparison.
pub const MAX_SEEDS: u32 = 100;
const MAX_AGENTS: u32 = 10_000;
const MAX_CARDS: u32 = 1_000_000;
const HOUR: u32 = 3600;
const DAY: u32 = 24 * HOUR;
/// An error quotes this much of its line.
const QUOTED_CHARS: usize = 60;

macro_rules! shipped {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../scenarios/", $name, ".toml")))),*]
    };
}

/// The scenarios that come with the program: each one's name and text.
pub const SHIPPED: [(&str, &str); 8] = shipped!(
    "uniform",
    "unequal",
    "specialists",
    "no-shows",
    "absent",
    "bursts",
    "saturation",
    "large"
);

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
    pub(super) duration: Length<60, { 30 * DAY }>,
    seeds: Count<1, MAX_SEEDS>,
    pub(super) boards: Count<1, 500>,
    pub(super) history: bool,
    pub(super) pushes: bool,
    pub(super) settings: Settings,
    pub(super) cards: Vec<Spanned<Stream>>,
    pub(super) agents: Vec<Spanned<Group>>,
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
}

/// Cards of one kind, which come to each board at random times.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stream {
    pub per_hour: Number<100_000>,
    #[serde(default = "usual_skill")]
    pub skill: String,
    #[serde(default = "one_at_a_time")]
    pub burst: Count<1, 1000>,
}

/// Agents that are alike.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Group {
    pub count: Count<1, MAX_AGENTS>,
    pub skills: Vec<String>,
    pub success_rate: Number<1>,
    pub run_time: Length<1, DAY>,
    pub run_spread: Number<3>,
    pub poll_every: Length<1, HOUR>,
    pub no_show_after: Option<Length<0, { 30 * DAY }>>,
    pub shared: bool,
}

fn usual_skill() -> String {
    "code".into()
}

fn one_at_a_time() -> Count<1, 1000> {
    Count(1)
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            title: String::new(),
            duration: Length(Duration::from_hours(8)),
            seeds: Count(20),
            boards: Count(1),
            history: true,
            pushes: false,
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
        }
    }
}

impl Default for Group {
    fn default() -> Self {
        Self {
            count: Count(1),
            skills: vec![usual_skill()],
            success_rate: Number(0.9),
            run_time: Length(Duration::from_mins(5)),
            run_spread: Number(0.5),
            poll_every: Length(Duration::from_secs(5)),
            no_show_after: None,
            shared: false,
        }
    }
}

impl Settings {
    pub fn rules(&self) -> Rules {
        Rules {
            winner_seconds: self.reservation_seconds.0,
            runner_up_seconds: self.runner_up_seconds.0,
            top_k: self.top_k.0,
            ..Rules::default()
        }
    }
}

/// A problem, and the part of the text that has it.
type Fault = (Option<Range<usize>>, String);

/// `problem`, after the number and the text of the line on which `span` starts.
fn at(text: &str, span: Option<Range<usize>>, problem: &str) -> BadScenario {
    let Some(before) = span.and_then(|span| text.get(..span.start)) else {
        return BadScenario(problem.into());
    };
    let index = before.matches('\n').count();
    let line: String = text
        .lines()
        .nth(index)
        .unwrap_or_default()
        .trim()
        .chars()
        .take(QUOTED_CHARS)
        .collect();
    BadScenario(format!("line {} ({line}): {problem}", index + 1))
}

impl Scenario {
    /// Reads and checks a scenario.
    pub fn parse(text: &str) -> Result<Self, BadScenario> {
        let text = text.trim_start_matches('\u{feff}');
        let scenario: Self =
            toml::from_str(text).map_err(|error| at(text, error.span(), error.message()))?;
        scenario
            .check()
            .map_err(|(span, problem)| at(text, span, &problem))?;
        Ok(scenario)
    }

    /// How long one trial lasts.
    pub fn duration(&self) -> Duration {
        self.duration.0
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

    /// The agents of the whole fleet.
    pub fn agent_count(&self) -> u64 {
        let copies = |group: &Group| if group.shared { 1 } else { self.boards.0 };
        self.groups()
            .map(|group| u64::from(group.count.0 * copies(group)))
            .sum()
    }

    /// The cards that one trial can expect.
    pub fn expected_cards(&self) -> f64 {
        let per_hour: f64 = self.streams().map(|stream| stream.per_hour.0).sum();
        per_hour * f64::from(self.boards.0) * self.duration.0.as_secs_f64() / f64::from(HOUR)
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &Group> {
        self.agents.iter().map(Spanned::get_ref)
    }

    pub(super) fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.cards.iter().map(Spanned::get_ref)
    }

    fn check(&self) -> Result<(), Fault> {
        let (agents, cards) = (self.agent_count(), self.expected_cards());
        let problem = if agents == 0 {
            "there are no agents: add an [[agents]] table with a count".into()
        } else if cards == 0.0 {
            "no cards arrive: add a [[cards]] table whose per_hour is above 0".into()
        } else if agents > MAX_AGENTS.into() {
            format!("{agents} agents are more than the {MAX_AGENTS} allowed: lower count or boards")
        } else if cards > MAX_CARDS.into() {
            format!(
                "{cards:.0} cards are more than the {MAX_CARDS} allowed: lower per_hour or duration"
            )
        } else {
            return self.check_skills();
        };
        Err((None, problem))
    }

    /// A skill that only one side names is most likely misspelt, and would quietly skew every figure.
    fn check_skills(&self) -> Result<(), Fault> {
        for stream in &self.cards {
            let skill = &stream.get_ref().skill;
            if !self
                .groups()
                .any(|group| group.no_show_after.is_none() && group.skills.contains(skill))
            {
                let problem = format!(
                    "no agent that turns up has the skill {skill:?}: add it to a group's skills"
                );
                return Err((Some(stream.span()), problem));
            }
        }
        for group in &self.agents {
            let is_unneeded =
                |skill: &&String| self.streams().all(|stream| stream.skill != **skill);
            if let Some(skill) = group.get_ref().skills.iter().find(is_unneeded) {
                let problem = format!(
                    "no cards need the skill {skill:?}: spell it as [[cards]] does, or drop it"
                );
                return Err((Some(group.span()), problem));
            }
        }
        Ok(())
    }
}
