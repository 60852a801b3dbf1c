//! A decision's candidates as they are kept: outsiders shared, and the rest as the JSON that was written.

use std::sync::Arc;

use placement::{Candidate, Candidates, Filter, Listed};
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// The JSON of an outsider with stage history, less its two ids, rounded up.
const OUTSIDER_BYTES: usize = 350;

/// Every agent of one decision. It serialises as the whole list, with imported records exactly as they came.
#[derive(Clone, Debug, Default)]
pub struct StoredCandidates {
    /// Every agent, in order. Empty if all are detailed.
    pub workspace: Arc<[Listed]>,
    /// Whether stage history was read.
    pub history_read: bool,
    /// The agents that are more than plain outsiders, each with its position in the list, ascending.
    pub detailed: Vec<(usize, Box<RawValue>)>,
}

impl StoredCandidates {
    /// Takes a list from elsewhere. Only an agent that would be served back the same is shared as an outsider.
    pub fn imported(list: Vec<Box<RawValue>>) -> Self {
        let values: Vec<Value> = list
            .iter()
            .map(|raw| raw.get().parse().unwrap_or_default())
            .collect();
        let workspace: Arc<[Listed]> = values.iter().map(listed_in).collect();
        let history_read = values.iter().any(|value| value["stageHistory"].is_object());
        let is_outsider = |position: usize| {
            let served = || serde_json::to_value(workspace[position].as_outsider(history_read));
            values[position]["capable"].is_boolean()
                && served().is_ok_and(|it| same(&it, &values[position]))
        };
        let detailed: Vec<_> = list
            .into_iter()
            .enumerate()
            .filter(|(at, _)| !is_outsider(*at))
            .collect();
        let workspace = if detailed.len() < workspace.len() {
            workspace
        } else {
            Arc::default()
        };
        Self {
            workspace,
            history_read,
            detailed,
        }
    }

    /// The candidates as values. An imported one that this release cannot read counts as an outsider, or not at all.
    pub fn parse(&self) -> Candidates {
        let read = |(position, raw): &(usize, Box<RawValue>)| {
            Some((
                *position,
                serde_json::from_str::<Candidate>(raw.get()).ok()?,
            ))
        };
        let mut detailed: Vec<_> = self.detailed.iter().filter_map(read).collect();
        let mut workspace = self.workspace.clone();
        if workspace.is_empty() {
            detailed
                .iter_mut()
                .enumerate()
                .for_each(|(at, (position, _))| *position = at);
            workspace = detailed
                .iter()
                .map(|(_, candidate)| listed(candidate))
                .collect();
        }
        Candidates {
            workspace,
            history_read: self.history_read,
            detailed,
        }
    }

    /// The JSON of every agent, in order.
    pub fn to_json(&self) -> Box<RawValue> {
        serde_json::value::to_raw_value(self)
            .expect("candidates have string keys and no failing serialiser")
    }

    /// No less than the length of [`Self::to_json`], found without making it.
    pub(super) fn json_bytes(&self) -> usize {
        let ids = |it: &Listed| {
            it.agent_id.as_str().len() + it.principal_id.as_ref().map_or(0, |id| id.as_str().len())
        };
        let outsiders = self
            .workspace
            .iter()
            .map(|listed| OUTSIDER_BYTES + ids(listed));
        outsiders
            .chain(self.detailed.iter().map(|(_, raw)| raw.get().len() + 1))
            .sum()
    }
}

impl Serialize for StoredCandidates {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        let mut detailed = self.detailed.iter().peekable();
        for (position, listed) in self.workspace.iter().enumerate() {
            match detailed.next_if(|(at, _)| *at == position) {
                Some((_, raw)) => list.serialize_element(raw)?,
                None => list.serialize_element(&listed.as_outsider(self.history_read))?,
            }
        }
        detailed.try_for_each(|(_, raw)| list.serialize_element(raw))?;
        list.end()
    }
}

fn listed(candidate: &Candidate) -> Listed {
    Listed {
        agent_id: candidate.agent_id().clone(),
        principal_id: candidate.candidate.principal_id.clone(),
        capable: candidate
            .capable
            .unwrap_or_else(|| !candidate.fails(Filter::Capability)),
    }
}

fn listed_in(value: &Value) -> Listed {
    Listed {
        agent_id: value["candidate"]["agentId"]
            .as_str()
            .unwrap_or_default()
            .into(),
        principal_id: value["candidate"]["principalId"].as_str().map(Into::into),
        capable: value["capable"] == true,
    }
}

/// Equality as JSON has it, where `0` and `0.0` are one number.
fn same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .all(|(name, value)| theirs.get(name).is_some_and(|other| same(value, other)))
        }
        (Value::Number(ours), Value::Number(theirs)) => ours.as_f64() == theirs.as_f64(),
        _ => ours == theirs,
    }
}
