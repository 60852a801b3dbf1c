//! What a stage needs of a station, and what AgentPod's registry says that a station has.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

use crate::{PrincipalId, StationId};

/// How well a fact about a station is established, weakest first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase", from = "Option<String>")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Proof {
    /// Configuration says so. A missing or unknown proof counts as this.
    #[default]
    Declared,
    /// AgentPod put it there.
    Installed,
    /// The station itself reported it.
    Probed,
}

impl From<Option<String>> for Proof {
    fn from(word: Option<String>) -> Self {
        word.and_then(|word| word.parse().ok()).unwrap_or_default()
    }
}

/// How strongly a station is kept apart from its host, weakest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    ToSchema,
)]
#[serde(rename_all = "lowercase", from = "String")]
#[strum(serialize_all = "lowercase")]
pub enum Isolation {
    /// Not at all.
    Host,
    /// By a container.
    Container,
    /// By a sandbox. A need for a level that we do not know counts as this.
    Sandbox,
}

impl From<String> for Isolation {
    fn from(word: String) -> Self {
        word.parse().unwrap_or(Self::Sandbox)
    }
}

/// What a stage needs of a station: its `placement`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Needs {
    /// The weakest acceptable isolation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// Any one of these models.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// All of these tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// All of these credentials.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
}

/// A model, tool or credential that a station has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    #[serde(alias = "name")]
    pub id: String,
    /// How well that is established.
    #[serde(default)]
    pub proof: Proof,
}

/// How a station is isolated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IsolationFact {
    /// Left as text, since a level that we do not know must meet no need.
    pub level: String,
    /// What provides the isolation.
    pub runtime: Option<String>,
    /// How well that is established.
    #[serde(default)]
    pub proof: Proof,
}

/// One row of the registry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Station {
    pub station_id: StationId,
    /// Who occupies it.
    pub principal_id: Option<PrincipalId>,
    /// The program that runs its agent.
    pub harness: Option<String>,
    pub isolation: Option<IsolationFact>,
    /// The model of its last run.
    pub model: Option<Fact>,
    #[serde(default)]
    pub tools: Vec<Fact>,
    #[serde(default)]
    pub credentials: Vec<Fact>,
}

impl Needs {
    /// Whether nothing is needed.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The needs that `station` does not meet by facts of at least `min_proof`. No station meets none.
    pub fn unmet_by(&self, station: Option<&Station>, min_proof: Proof) -> Self {
        let Some(station) = station else {
            return self.clone();
        };
        let has = |facts: &[Fact], id: &String| {
            facts
                .iter()
                .any(|fact| fact.id == *id && fact.proof >= min_proof)
        };
        let absent = |facts: &[Fact], ids: &[String]| {
            ids.iter().filter(|id| !has(facts, id)).cloned().collect()
        };
        let proven_isolation = station
            .isolation
            .as_ref()
            .filter(|fact| fact.proof >= min_proof);
        let level = proven_isolation.and_then(|fact| fact.level.parse::<Isolation>().ok());
        let has_a_model = self
            .models
            .iter()
            .any(|id| has(station.model.as_slice(), id));
        Self {
            isolation: self.isolation.filter(|needed| level < Some(*needed)),
            models: if has_a_model {
                Vec::new()
            } else {
                self.models.clone()
            },
            tools: absent(&station.tools, &self.tools),
            credentials: absent(&station.credentials, &self.credentials),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn unmet(needs: Value, min_proof: Proof) -> Value {
        let station = from_value(json!({
            "stationId": "station_1",
            "isolation": {"level": "container", "proof": "installed"},
            "model": {"id": "small", "proof": "probed"},
            "tools": [{"id": "git", "proof": "installed"}, {"id": "mcp"}],
            "credentials": [{"name": "forge", "proof": "rumoured"}],
        }));
        json!(
            from_value::<Needs>(needs)
                .unwrap()
                .unmet_by(Some(&station.unwrap()), min_proof)
        )
    }

    #[test]
    fn a_station_lacks_exactly_what_it_cannot_prove() {
        use Proof::*;
        for (needs, min_proof, lacks) in [
            (json!({"isolation": "host"}), Declared, json!({})),
            (json!({"isolation": "container"}), Installed, json!({})),
            (
                json!({"isolation": "container"}),
                Probed,
                json!({"isolation": "container"}),
            ),
            (
                json!({"isolation": "moat"}),
                Declared,
                json!({"isolation": "sandbox"}),
            ),
            (json!({"models": ["large", "small"]}), Probed, json!({})),
            (
                json!({"models": ["large", "Small"]}),
                Declared,
                json!({"models": ["large", "Small"]}),
            ),
            (
                json!({"tools": ["git", "mcp", "cc"]}),
                Declared,
                json!({"tools": ["cc"]}),
            ),
            (
                json!({"tools": ["git", "mcp"]}),
                Installed,
                json!({"tools": ["mcp"]}),
            ),
            (json!({"credentials": ["forge"]}), Declared, json!({})),
            (
                json!({"credentials": ["forge"]}),
                Installed,
                json!({"credentials": ["forge"]}),
            ),
        ] {
            assert_eq!(
                unmet(needs.clone(), min_proof),
                lacks,
                "{needs} at {min_proof}"
            );
        }
    }
}
