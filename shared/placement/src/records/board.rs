//! A board's records, and counting new runs into them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::agent::AgentRecord;
use super::judge::{JudgedRun, judge};
use super::lane::LaneRecords;
use super::progress::Progress;
use crate::{AgentId, Card, CardId, Rules, Run, StageKey, Time};

/// So many of a board's newest cards that have had a run are looked at, on opting in and ever after.
pub const PAST_CARDS: usize = 500;
const HALF_LIFE_DAYS: f64 = 30.0;
const SECONDS_A_DAY: i64 = 86_400;
/// An agent that has not run in a lane for this long is forgotten there.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(120 * 24);
/// With this many agent records over all lanes, and this many models in each, a board's records fit one item.
const MAX_AGENT_RECORDS: usize = 2000;
const MAX_MODELS: usize = 100;
/// The usual priority is the median of this many of the newest cards.
const CARDS_FOR_USUAL_PRIORITY: usize = 100;

/// What a board's agents got done, and what that cost. Nothing here fades.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Totals {
    /// Cards that were completed after a good run.
    pub finished: u64,
    /// Times that a card was parked for a person, after failing or being blocked.
    pub parked: u64,
    /// Runs that ended, however they did.
    pub runs: u64,
    /// What those cost: the stated cost of a run's model, or else what the run reported.
    pub spend_usd: f64,
    /// The runs whose cost is unknown, and so is missing from `spend_usd`.
    pub unpriced_runs: u64,
    /// The end of the earliest of those runs.
    pub from: Option<Time>,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.finished += other.finished;
        self.parked += other.parked;
        self.runs += other.runs;
        self.spend_usd += other.spend_usd;
        self.unpriced_runs += other.unpriced_runs;
        self.from = self.from.into_iter().chain(other.from).min();
    }
}

/// Everything that we have counted on one board.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BoardRecords {
    /// The records of each stage that has had a run.
    pub lanes: BTreeMap<StageKey, LaneRecords>,
    /// The totals from before it was first opted in, as far back as its past was read.
    pub before: Totals,
    /// The totals since.
    pub since: Totals,
    /// A card of higher priority than this is urgent.
    pub usual_priority: f64,
    /// The day, counted from the Unix epoch, on which a run weighs 1.
    weighed_on: i64,
    progress: Progress,
}

/// One read of a board, to be counted.
#[derive(Clone, Copy, Debug)]
pub struct Counting<'a> {
    /// Its cards: all of them, or at least the newest [`PAST_CARDS`] that have had a run.
    pub cards: &'a [Card],
    /// The attempts of the [uncounted](BoardRecords::uncounted) cards, read after `cards`. A card that is
    /// missing here stays uncounted.
    pub attempts: &'a HashMap<CardId, Vec<Run>>,
    /// When it was first opted in.
    pub opted_in_at: Time,
    /// The settings.
    pub rules: &'a Rules,
    /// The time.
    pub now: Time,
}

/// How a card has left its agents' hands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Closed {
    Finished,
    Parked,
    Rejected,
}

impl Closed {
    fn of(card: &Card) -> Option<Self> {
        match (card.state.as_str(), card.needs_human.as_deref()) {
            ("completed", _) => Some(Self::Finished),
            ("rejected", _) => Some(Self::Rejected),
            ("failed", _) | ("input-required", Some("repeated-failure" | "blocked")) => {
                Some(Self::Parked)
            }
            _ => None,
        }
    }
}

/// The newest [`PAST_CARDS`] that have had a run, newest first.
fn newest(cards: &[Card]) -> Vec<&Card> {
    (cards.iter())
        .filter(|card| card.attempt_count > 0)
        .sorted_by_key(|card| Reverse(card.changed_at()))
        .take(PAST_CARDS)
        .collect()
}

fn day_of(time: Time) -> i64 {
    time.as_seconds().div_euclid(SECONDS_A_DAY)
}

fn fading(days: i64) -> f64 {
    0.5_f64.powf(days.max(0) as f64 / HALF_LIFE_DAYS)
}

impl BoardRecords {
    /// The cards whose attempts must be read to bring the records up to date, newest first.
    pub fn uncounted<'a>(&self, cards: &'a [Card]) -> Vec<&'a Card> {
        let mut cards = newest(cards);
        cards.retain(|card| self.progress.is_behind(card, Closed::of(card).is_some()));
        cards
    }

    /// Counts whatever is new in a read. A run that was counted before is not counted again.
    ///
    /// Gives what this added to the totals since opting in, each part with its time.
    pub fn count(&mut self, counting: Counting) -> Vec<(Time, Totals)> {
        let uncounted = self.uncounted(counting.cards);
        if uncounted.is_empty() {
            return Vec::new();
        }
        self.fade_to(counting.now);
        let mut is_complete = true;
        let mut new_runs = Vec::new();
        let mut added = Vec::new();
        for card in uncounted {
            match counting.attempts.get(&card.id) {
                Some(attempts) => {
                    new_runs.extend(self.count_card(card, attempts, counting.rules, &mut added))
                }
                None => is_complete = false,
            }
        }
        self.count_runs(new_runs);

        let newest = newest(counting.cards);
        self.usual_priority = usual_priority(&newest);
        // A stamp from the future must not carry the watermark past runs that have yet to end.
        let newest_change = newest[0].changed_at().min(counting.now);
        if is_complete {
            self.progress.complete_to(newest_change);
        }
        self.trim(counting.now);

        let (before, since): (Vec<_>, Vec<_>) = added
            .into_iter()
            .partition(|(at, _)| *at < counting.opted_in_at);
        before.iter().for_each(|(_, totals)| self.before += *totals);
        since.iter().for_each(|(_, totals)| self.since += *totals);
        since
    }

    /// Every agent that is benched, and where.
    pub fn benched(&self) -> impl Iterator<Item = (&StageKey, &AgentId, &AgentRecord)> {
        self.lanes.iter().flat_map(|(stage, lane)| {
            (lane.agents.iter())
                .filter(|(_, agent)| agent.benched_since.is_some())
                .map(move |(id, agent)| (stage, id, agent))
        })
    }

    /// Puts what the card adds to the totals in `added`, and gives its new runs.
    fn count_card<'a>(
        &mut self,
        card: &Card,
        attempts: &'a [Run],
        rules: &Rules,
        added: &mut Vec<(Time, Totals)>,
    ) -> Vec<JudgedRun<'a>> {
        // The attempts were read after the card, so they may have runs that it does not show yet.
        let runs = &attempts[..attempts.len().min(card.ended_runs() as usize)];
        let closed = Closed::of(card);
        let counted = self.progress.catch_up(card, runs, closed.is_some());
        added.extend(
            runs[counted..]
                .iter()
                .filter_map(|run| spend_of(run, rules)),
        );

        let mut judged = judge(runs);
        let mut totals = Totals::default();
        match (closed, judged.last_mut()) {
            (Some(Closed::Finished), Some(last)) if last.good => totals.finished += 1,
            (Some(Closed::Parked), _) => totals.parked += 1,
            (Some(Closed::Rejected), Some(last)) => last.good = false,
            _ => {}
        }
        if totals != Totals::default() {
            added.push((card.changed_at(), totals));
        }
        let judged_before = judge(&runs[..counted]);
        let new_runs = judged.split_off(judged_before.len());
        for (before, now) in judged_before.iter().zip(&judged) {
            if before.good && !now.good {
                self.take_back(before);
            }
        }
        new_runs
    }

    /// A run with no time is left out: nothing could tell later whether it had been counted.
    fn count_runs(&mut self, runs: Vec<JudgedRun>) {
        let in_order = (runs.into_iter())
            .filter_map(|judged| Some((judged.run.at()?, judged)))
            .sorted_by_key(|(at, _)| *at)
            .collect_vec();
        for (at, judged) in &in_order {
            let weight = self.weight_at(*at);
            self.lane_of(judged).add(judged, *at, weight);
        }
        for (at, judged) in &in_order {
            let weight = self.weight_at(*at);
            self.lane_of(judged).learn_from_retry(judged, weight);
        }
    }

    fn take_back(&mut self, judged: &JudgedRun) {
        if let Some(at) = judged.run.at() {
            let weight = self.weight_at(at);
            self.lane_of(judged).take_back(judged, at, weight);
        }
    }

    fn lane_of(&mut self, judged: &JudgedRun) -> &mut LaneRecords {
        self.lanes.entry(judged.run.stage_key.clone()).or_default()
    }

    fn weight_at(&self, time: Time) -> f64 {
        fading(self.weighed_on - day_of(time))
    }

    /// Weights fade in whole days, since the few digits that are stored would lose any smaller step.
    fn fade_to(&mut self, now: Time) {
        let days = day_of(now) - self.weighed_on;
        if days > 0 {
            self.weighed_on += days;
            for lane in self.lanes.values_mut() {
                lane.fade(fading(days));
            }
        }
    }

    fn trim(&mut self, now: Time) {
        let agents = self.lanes.values().flat_map(|lane| lane.agents.values());
        let last_runs = agents.filter_map(AgentRecord::last_run_at);
        let crowded_out = last_runs.sorted().rev().nth(MAX_AGENT_RECORDS);
        let forgotten = crowded_out.unwrap_or_default().max(now - FORGOTTEN_AFTER);
        self.lanes.retain(|_, lane| {
            lane.trim(forgotten, MAX_MODELS);
            !lane.agents.is_empty()
        });
    }
}

fn spend_of(run: &Run, rules: &Rules) -> Option<(Time, Totals)> {
    let at = run.at()?;
    let cost = rules.stated_cost(run.model.as_deref()).or(run.known_cost());
    let totals = Totals {
        runs: 1,
        spend_usd: cost.unwrap_or_default(),
        unpriced_runs: cost.is_none().into(),
        from: Some(at),
        ..Totals::default()
    };
    Some((at, totals))
}

fn usual_priority(newest: &[&Card]) -> f64 {
    let priorities = (newest.iter().take(CARDS_FOR_USUAL_PRIORITY))
        .map(|card| card.priority)
        .sorted_by(f64::total_cmp)
        .collect_vec();
    priorities[priorities.len() / 2]
}
