//! Typed ids, so that an agent's id cannot stand where a principal's belongs.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;
use utoipa::openapi::{Object, RefOr, Schema, Type};

/// Text that does not have the shape of the id it should be.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a {0} id")]
pub struct BadId(pub &'static str);

/// Whether `text` is `prefix` and then exactly `digits` lower-case hex digits.
pub fn has_id_shape(text: &str, prefix: &str, digits: usize) -> bool {
    text.strip_prefix(prefix).is_some_and(|rest| {
        rest.len() == digits && rest.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
    })
}

macro_rules! id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

/// An id that another service makes up: any text will do.
macro_rules! opaque_id {
    ($(#[$meta:meta])* $name:ident) => {
        id!($(#[$meta])* #[derive(Deserialize, ToSchema)] #[schema(value_type = String)] $name);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }
    };
}

/// An id that goes into paths and keys, so its shape is checked wherever one is read.
macro_rules! shaped_id {
    ($(#[$meta:meta])* $name:ident, $noun:literal, $prefix:literal, $digits:literal) => {
        id!($(#[$meta])* $name);

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let pattern = concat!("^", $prefix, "[0-9a-f]{", $digits, "}$");
                Object::builder().schema_type(Type::String).pattern(Some(pattern)).into()
            }
        }

        impl ToSchema for $name {}

        impl From<u128> for $name {
            /// The id whose digits are the low bits of `number`.
            fn from(number: u128) -> Self {
                Self(format!("{}{:0width$x}", $prefix, number % (1 << (4 * $digits)), width = $digits).into())
            }
        }

        impl FromStr for $name {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                has_id_shape(text, $prefix, $digits).then(|| Self(text.into())).ok_or(BadId($noun))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

opaque_id!(
    /// An agent, as SuperPipeline knows it.
    AgentId
);
opaque_id!(
    /// An agent's identity in Accounts, by which every other service knows it.
    PrincipalId
);
opaque_id!(
    /// The place in AgentPod where an agent runs.
    StationId
);
opaque_id!(
    /// A stage of a board.
    StageKey
);
opaque_id!(
    /// One agent's attempt at one card.
    RunId
);
shaped_id!(
    /// A board: `brd_` and 16 hex digits.
    BoardId, "board", "brd_", 16
);
shaped_id!(
    /// A card: `card_` and 16 hex digits.
    CardId, "card", "card_", 16
);
shaped_id!(
    /// A decision: `pld_` and 24 hex digits.
    DecisionId, "decision", "pld_", 24
);
shaped_id!(
    /// A suggestion: `sug_` and 24 hex digits.
    SuggestionId, "suggestion", "sug_", 24
);
shaped_id!(
    /// A trained model: `mdl_` and 24 hex digits.
    ModelId, "model", "mdl_", 24
);

/// A card and the board that it is on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CardRef {
    pub board_id: BoardId,
    pub card_id: CardId,
}

impl CardRef {
    pub fn new(board_id: &BoardId, card_id: &CardId) -> Self {
        Self {
            board_id: board_id.clone(),
            card_id: card_id.clone(),
        }
    }
}

impl fmt::Display for CardRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.board_id, self.card_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_that_could_leave_its_path_segment_is_refused() {
        for text in [
            "brd_00000000000000a",
            "brd_00000000000000A1",
            "brd_0000000000000/..",
            "card_00000000000000a1",
        ] {
            assert_eq!(text.parse::<BoardId>(), Err(BadId("board")), "{text}");
        }
    }

    #[test]
    fn any_number_makes_a_valid_id() {
        assert_eq!(BoardId::from(0xa1).as_str(), "brd_00000000000000a1");
        assert!(
            DecisionId::from(u128::MAX)
                .as_str()
                .parse::<DecisionId>()
                .is_ok()
        );
    }
}
