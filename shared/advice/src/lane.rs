//! One board and stage as the rules see it, and the verdicts that they pick from it.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use placement::{Candidates, CardId, DecisionId, Requires, StageKey, Time};

use crate::findings::Findings;
use crate::{Advice, Content, Evidence, Kind, Present};

/// A wait counts once more for each of these: an unchanged verdict is not recorded again.
const RECOUNT_AFTER: Duration = Duration::from_secs(5 * 60);
const EVIDENCE_SHOWN: usize = 20;
const NAMES_SHOWN: usize = 5;

/// A past decision, or a current wait.
#[derive(Debug)]
pub(crate) struct Sample<'a> {
    pub card: &'a CardId,
    /// Absent from a wait on load, which is never recorded.
    pub decision: Option<(Time, &'a DecisionId)>,
    /// Present if the card still waits.
    pub waited: Option<Duration>,
    pub findings: Arc<Findings>,
}

pub(crate) struct Lane<'a> {
    pub stage: &'a StageKey,
    /// Oldest first.
    pub samples: Vec<Sample<'a>>,
    /// The newest decision's candidates.
    pub fleet: Option<&'a Candidates>,
    pub requires: Option<&'a Requires>,
    pub present: &'a Present<'a>,
}

/// The verdicts that a rule picked, oldest first.
pub(crate) type Picked<'a> = Vec<&'a Sample<'a>>;

impl<'a> Lane<'a> {
    pub fn pick(&'a self, rule: impl Fn(&Sample) -> bool) -> Picked<'a> {
        self.samples.iter().filter(|sample| rule(sample)).collect()
    }

    /// What `rule` picks, if that counts as `least` decisions or more.
    pub fn pick_at_least(
        &'a self,
        least: u64,
        rule: impl Fn(&Sample) -> bool,
    ) -> Option<Picked<'a>> {
        Some(self.pick(rule)).filter(|picked| weight(picked) >= least)
    }

    /// Advice about this lane. A verdict may be in `grounds` twice.
    pub fn advice(&self, kind: Kind, content: Content, grounds: &[&Sample]) -> Advice {
        let decisions = grounds
            .iter()
            .filter_map(|sample| sample.decision)
            .sorted()
            .dedup()
            .collect_vec();
        let newest = &decisions[decisions.len().saturating_sub(EVIDENCE_SHOWN)..];
        let waits = grounds
            .iter()
            .filter_map(|sample| Some((sample.waited?, sample.card)));
        let waits = waits.sorted().dedup().collect_vec();
        let evidence = Evidence {
            decisions: newest.iter().map(|(_, id)| (*id).clone()).collect(),
            decision_count: decisions.len(),
            waiting: waits
                .iter()
                .rev()
                .take(EVIDENCE_SHOWN)
                .map(|(_, card)| (*card).clone())
                .collect(),
            waiting_count: waits.len(),
        };
        Advice {
            kind,
            stage_key: self.stage.clone(),
            content,
            evidence,
        }
    }
}

/// How many decisions `samples` count as.
pub(crate) fn weight(samples: &[&Sample]) -> u64 {
    let recounts = |waited: Duration| waited.as_secs() / RECOUNT_AFTER.as_secs();
    samples
        .iter()
        .map(|sample| 1 + sample.waited.map_or(0, recounts))
        .sum()
}

/// How many cards the verdicts whose findings pass `test` are about.
pub(crate) fn cards_where(samples: &[&Sample], test: impl Fn(&Findings) -> bool) -> usize {
    samples
        .iter()
        .filter(|sample| test(&sample.findings))
        .map(|sample| sample.card)
        .unique()
        .count()
}

/// "1 card", "2 cards".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "a, b and 7 more".
pub(crate) fn named(names: impl ExactSizeIterator<Item = impl std::fmt::Display>) -> String {
    let more = names.len().saturating_sub(NAMES_SHOWN);
    let shown = names.take(NAMES_SHOWN).join(", ");
    if more == 0 {
        shown
    } else {
        format!("{shown} and {more} more")
    }
}
