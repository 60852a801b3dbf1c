//! Which model is the champion and which the challenger, how that changes, and what each may place.

use std::collections::BTreeMap;
use std::fmt;

use placement::{Decision, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::evidence::Observation;
use crate::rules::fraction;
use crate::{Aftermath, Closed, Contender, LearnedRules, Mode, Model, Pin, Report, Standing};

/// The versions that matter now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Seats {
    /// The model that has proved itself.
    pub champion: Option<u32>,
    /// The model that is being judged.
    pub challenger: Option<u32>,
    /// The highest version.
    pub newest: Option<u32>,
}

impl Seats {
    /// The versions whose contenders a league needs.
    pub fn versions(self) -> impl Iterator<Item = u32> {
        [self.champion, self.challenger, self.newest]
            .into_iter()
            .flatten()
    }
}

/// A model's move to another standing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeagueChange {
    /// The model.
    pub version: u32,
    /// Its new standing.
    pub standing: Standing,
}

impl fmt::Display for LeagueChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.standing {
            Standing::Challenger => "is the challenger",
            Standing::Champion => "has proved itself and is the champion",
            Standing::Failed => "has failed to prove itself",
            Standing::Closed => "has lost its lift, and its gate is closed",
            Standing::Retired => "has retired",
        };
        write!(f, "model v{} {what}", self.version)
    }
}

/// A model that placing asks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Entrant {
    /// The model.
    pub version: u32,
    /// The share of cards that it places: 0 in shadow.
    pub share: f64,
}

/// Who places what. The formula has the share that no entrant has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Lineup {
    /// The models that are asked.
    pub entrants: Vec<Entrant>,
    /// Who places, and why.
    pub summary: String,
    /// What the model that is being judged still needs, or why the last one fell.
    pub explanation: Option<String>,
}

/// The seats, and the contenders that are at hand: at least those of the seats and the pin.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct League {
    /// The seats.
    pub seats: Seats,
    /// The operator's override.
    pub pin: Option<Pin>,
    /// By version.
    pub contenders: BTreeMap<u32, Contender>,
}

impl League {
    fn contender(&self, version: Option<u32>) -> Option<&Contender> {
        self.contenders.get(&version?)
    }

    fn moved(&mut self, version: Option<u32>, standing: Standing) -> Option<LeagueChange> {
        self.contenders.get_mut(&version?)?.standing = standing;
        Some(LeagueChange {
            version: version?,
            standing,
        })
    }

    /// The version that the next model takes.
    pub fn next_version(&self) -> u32 {
        self.seats
            .newest
            .map_or(1, |newest| newest.saturating_add(1))
    }

    /// Whether a new model would displace nobody that might still win.
    pub fn wants_a_challenger(&self, rules: &LearnedRules) -> bool {
        self.contender(self.seats.challenger)
            .is_none_or(|challenger| challenger.check_model(rules).is_err())
    }

    /// Makes `model` the challenger. The champion stays.
    pub fn admit(&mut self, model: &Model) {
        self.moved(self.seats.challenger, Standing::Retired);
        self.contenders
            .insert(model.version, Contender::new(model, Standing::Challenger));
        self.seats = Seats {
            challenger: Some(model.version),
            newest: Some(model.version),
            ..self.seats
        };
    }

    /// Counts a decision for each model that it asked.
    ///
    /// The bounds hold only if decisions come once each, in an order that their outcomes did not affect.
    pub fn observe(&mut self, decision: &Decision, aftermath: Aftermath, rules: &LearnedRules) {
        let Some(learned) = &decision.learned else {
            return;
        };
        for model in &learned.models {
            if let Some(contender) = self.contenders.get_mut(&model.version) {
                contender.observe(
                    Observation {
                        decision,
                        learned,
                        model,
                        aftermath,
                    },
                    self.seats.champion,
                    rules,
                );
            }
        }
    }

    /// Moves models between seats as the evidence now requires.
    pub fn review(&mut self, rules: &LearnedRules) -> Vec<LeagueChange> {
        let mut changes = Vec::new();
        if self
            .contender(self.seats.champion)
            .is_some_and(Contender::has_lost_its_lift)
        {
            let fallen = self.seats.champion.take();
            changes.extend(self.moved(fallen, Standing::Closed));
        }
        let Seats {
            champion,
            challenger,
            ..
        } = self.seats;
        let Some(judged) = self.contender(challenger) else {
            return changes;
        };
        if judged.check(champion, rules).is_ok() {
            changes.extend(self.moved(champion, Standing::Retired));
            changes.extend(self.moved(challenger, Standing::Champion));
            self.seats.champion = self.seats.challenger.take();
        } else if judged.has_failed(champion, rules) {
            changes.extend(self.moved(challenger, Standing::Failed));
            self.seats.challenger = None;
        }
        changes
    }

    /// Who is asked, and what share each places.
    pub fn lineup(&self, rules: &LearnedRules) -> Lineup {
        let Seats {
            champion,
            challenger,
            newest,
        } = self.seats;
        let pinned = self.pin.and_then(Pin::version);
        let (leader, challenger) = (
            self.contender(pinned.or(champion)),
            self.contender(challenger),
        );
        let challenger = challenger.filter(|challenger| Some(challenger.version) != pinned);

        let may_place = |contender: &&Contender| match self.pin {
            _ if rules.mode != Mode::On || contender.flaw.is_some() => false,
            Some(pin) => pin == Pin::Version(contender.version),
            None => contender.check_readiness(rules).is_ok(),
        };
        let trial_pct = challenger.filter(may_place).map_or(0, |_| rules.trial_pct);
        let leader_pct = leader
            .filter(may_place)
            .map_or(0, |_| 100_u32.saturating_sub(rules.control_pct + trial_pct));
        let entrants = [(leader, leader_pct), (challenger, trial_pct)]
            .into_iter()
            .filter_map(|(contender, percent)| {
                let asked = contender
                    .filter(|contender| contender.flaw.is_none() && rules.mode != Mode::Off)?;
                Some(Entrant {
                    version: asked.version,
                    share: fraction(percent),
                })
            });

        let judged = challenger.or(leader).or(self.contender(newest));
        let refusal =
            judged.and_then(|judged| Some((judged.version, judged.check(champion, rules).err()?)));
        let mut summary = match (leader.filter(|_| leader_pct > 0), self.pin) {
            _ if rules.mode != Mode::On => "formula places".to_owned(),
            (Some(leader), None) => format!("model v{} places", leader.version),
            (Some(leader), Some(_)) => format!("model v{} places (pinned)", leader.version),
            (None, Some(Pin::Formula)) => "formula places (pinned)".to_owned(),
            (None, _) => {
                format!(
                    "formula places ({})",
                    refusal
                        .as_ref()
                        .map_or(Closed::NoModel, |(_, (reason, _))| *reason)
                )
            }
        };
        if let Some(challenger) = challenger.filter(|_| trial_pct > 0) {
            summary += &format!(
                "; model v{} is on trial with {trial_pct}%",
                challenger.version
            );
        }
        Lineup {
            entrants: entrants.collect(),
            summary: format!("{}, {summary}", rules.mode),
            explanation: refusal
                .map(|(version, (_, explanation))| format!("model v{version}: {explanation}")),
        }
    }

    /// The report on `model`, whose evidence reaches to `as_of`.
    pub fn report(&self, model: &Model, as_of: Option<Time>, rules: &LearnedRules) -> Report {
        let untried = Contender::new(model, Standing::Retired);
        let contender = self.contender(Some(model.version)).unwrap_or(&untried);
        Report {
            pin: self.pin,
            as_of,
            ..contender.report(&model.id, self.seats.champion, rules)
        }
    }
}
