//! A card's state as the table has it. Every release must read this shape, so it can only gain fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    AgentId, CardState, DecisionId, Doubt, Ladder, NoChoice, OpenHold, Phase, Rejection, Tier,
    Time, Version, Visit, Waiting,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Stored {
    title: String,
    visit: Option<Visit>,
    ready_since: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    announced_at: Option<Time>,
    ladder: Ladder,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    open: Vec<OpenHold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    standing: Option<Reason>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    barred: BTreeMap<AgentId, Vec<Rejection>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wake: Option<Time>,
}

#[derive(Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
enum Reason {
    Waiting {
        waiting: Waiting,
        since: Time,
        noted_at: Time,
    },
    Declined {
        reason: NoChoice,
        decision: DecisionId,
        tier: Tier,
        since: Time,
        #[serde(rename = "verdict")]
        digest: String,
    },
    /// A reason from a later release. The next pass finds the card's reason afresh.
    #[serde(other)]
    Unknown,
}

impl Serialize for CardState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let standing = match self.phase.clone() {
            Phase::Undecided | Phase::Holding(_) => None,
            Phase::Waiting {
                waiting,
                since,
                noted_at,
            } => Some(Reason::Waiting {
                waiting,
                since,
                noted_at,
            }),
            Phase::Declined {
                reason,
                decision,
                tier,
                since,
                digest,
            } => Some(Reason::Declined {
                reason,
                decision,
                tier,
                since,
                digest,
            }),
        };
        let stored = Stored {
            title: self.title.clone(),
            visit: self.visit.clone(),
            ready_since: self.ready_since,
            announced_at: self.announced_at,
            ladder: self.ladder.clone(),
            open: self.open().cloned().collect(),
            doubt: self.doubt().cloned(),
            standing,
            barred: self.barred.clone(),
            wake: self.wake,
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for CardState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::deserialize(deserializer)?;
        let phase = match (Phase::holding(stored.open), stored.standing) {
            (Phase::Holding(mut holds), _) => {
                holds.doubt = stored.doubt;
                Phase::Holding(holds)
            }
            (
                _,
                Some(Reason::Waiting {
                    waiting,
                    since,
                    noted_at,
                }),
            ) => Phase::Waiting {
                waiting,
                since,
                noted_at,
            },
            (
                _,
                Some(Reason::Declined {
                    reason,
                    decision,
                    tier,
                    since,
                    digest,
                }),
            ) => Phase::Declined {
                reason,
                decision,
                tier,
                since,
                digest,
            },
            (_, Some(Reason::Unknown) | None) => Phase::Undecided,
        };
        Ok(Self {
            version: Version::Absent,
            title: stored.title,
            visit: stored.visit,
            ready_since: stored.ready_since,
            announced_at: stored.announced_at,
            ladder: stored.ladder,
            phase,
            barred: stored.barred,
            wake: stored.wake,
        })
    }
}
