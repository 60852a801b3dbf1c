//! The answers of `/v1/suggestions`.

pub use advice::{Kind, State, Suggestion};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

/// Which suggestions to list.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames, ToSchema,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(rename_all = "lowercase")]
pub enum Wanted {
    /// Those that apply.
    #[default]
    Open,
    /// Those that apply, and were dismissed.
    Dismissed,
    /// Those that no longer apply.
    Resolved,
    All,
}

impl Wanted {
    /// Whether a suggestion in `state` is among them.
    pub fn includes(self, state: State) -> bool {
        matches!(
            (self, state),
            (Self::All, _)
                | (Self::Open, State::Open)
                | (Self::Dismissed, State::Dismissed)
                | (Self::Resolved, State::Resolved)
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OneSuggestion {
    pub suggestion: Suggestion,
}

/// A page of suggestions.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SuggestionList {
    /// The last seen first, then by board, stage and kind.
    pub suggestions: Vec<Suggestion>,
    /// Send this back as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
}
