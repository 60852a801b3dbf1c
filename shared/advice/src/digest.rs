//! One board's recent decisions, boiled down to about 200 bytes each.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use placement::{Candidates, CardId, Decision, DecisionId, Requires, StageKey, Time};

use crate::findings::Findings;
use crate::lane::{Lane, Sample};
use crate::{Advice, Present, Wait, WaitingOn, roster, supply};

/// The order of a lane's decisions.
type Position = (Time, DecisionId);

#[derive(Debug, Default)]
struct Decided {
    samples: BTreeMap<Position, (CardId, Arc<Findings>)>,
    /// The newest decision's candidates: the only ones that are kept whole.
    fleet: Option<(Position, Candidates)>,
    requires: Option<(Position, Requires)>,
}

fn keep_newer<T>(kept: &mut Option<(Position, T)>, position: &Position, value: T) {
    if kept.as_ref().is_none_or(|(at, _)| at < position) {
        *kept = Some((position.clone(), value));
    }
}

/// What advice needs of one board's decisions.
#[derive(Debug, Default)]
pub struct Digest {
    lanes: BTreeMap<StageKey, Decided>,
    shared: HashSet<Arc<Findings>>,
}

impl Digest {
    /// Takes a decision in. Order does not matter, and nor does taking one twice.
    pub fn add(&mut self, decision: Decision, candidates: Candidates) {
        let findings = Arc::new(Findings::of_decision(decision.reason, &candidates));
        let findings = self.shared.get(&findings).cloned().unwrap_or(findings);
        self.shared.insert(findings.clone());

        let lane = self.lanes.entry(decision.stage_key).or_default();
        let position = (decision.created_at, decision.id);
        keep_newer(&mut lane.fleet, &position, candidates);
        if let Some(requires) = decision.requires {
            keep_newer(&mut lane.requires, &position, requires);
        }
        lane.samples.insert(position, (decision.card_id, findings));
    }

    /// Drops the decisions made before `start`.
    pub fn forget_before(&mut self, start: Time) {
        self.lanes.retain(|_, lane| {
            lane.samples = lane.samples.split_off(&(start, DecisionId::from(0)));
            !lane.samples.is_empty()
        });
        self.shared
            .retain(|findings| Arc::strong_count(findings) > 1);
    }

    /// The advice for every lane of the board.
    pub fn advise(&self, present: &Present) -> Vec<Advice> {
        let waits = present.waits.iter().into_group_map_by(|wait| &wait.stage);
        let stages = self
            .lanes
            .keys()
            .chain(waits.keys().copied())
            .sorted()
            .dedup();
        stages
            .map(|stage| self.lane(stage, waits.get(stage).map_or(&[], Vec::as_slice), present))
            .flat_map(|lane| {
                roster::advise(&lane)
                    .into_iter()
                    .chain(supply::advise(&lane))
            })
            .collect()
    }

    /// A lane's decisions in order, and then its waits, which are as new as can be.
    fn lane<'a>(
        &'a self,
        stage: &'a StageKey,
        waits: &[&'a Wait],
        present: &'a Present,
    ) -> Lane<'a> {
        let decided = self.lanes.get(stage);
        let mut fleet = decided
            .and_then(|lane| lane.fleet.as_ref())
            .map(|(at, fleet)| (at.clone(), fleet));
        let mut requires = decided
            .and_then(|lane| lane.requires.as_ref())
            .map(|(_, requires)| requires);
        let mut standing = HashSet::new();
        let mut waiting = Vec::new();
        for wait in waits.iter().sorted_by_key(|wait| (wait.since, &wait.card)) {
            let (decision, findings) = match &wait.on {
                WaitingOn::Load(waiting) => (None, Findings::of_wait(waiting)),
                WaitingOn::Change(decision, candidates) => {
                    standing.insert(&decision.id);
                    keep_newer(
                        &mut fleet,
                        &(decision.created_at, decision.id.clone()),
                        candidates,
                    );
                    requires = requires.or(decision.requires.as_ref());
                    (
                        Some((decision.created_at, &decision.id)),
                        Findings::of_decision(decision.reason, candidates),
                    )
                }
            };
            let waited = Some(present.now.since(wait.since));
            waiting.push(Sample {
                card: &wait.card,
                decision,
                waited,
                findings: Arc::new(findings),
            });
        }
        let past = (decided.into_iter().flat_map(|lane| &lane.samples))
            .filter(|((_, id), _)| !standing.contains(id))
            .map(|((at, id), (card, findings))| Sample {
                card,
                decision: Some((*at, id)),
                waited: None,
                findings: findings.clone(),
            });
        Lane {
            stage,
            samples: past.chain(waiting).collect(),
            fleet: fleet.map(|(_, fleet)| fleet),
            requires,
            present,
        }
    }
}
