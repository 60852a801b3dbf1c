//! Text that other people write, and values that travel as text.

use crate::TaskError;

/// What may stand in a field.
#[derive(Clone, Copy)]
pub(crate) enum Text {
    /// A name or a title.
    Line,
    /// A description, which may be empty.
    Paragraphs,
}

impl Text {
    /// Refuses `text` in `field` if it is too long, or could steer a terminal.
    pub(crate) fn check(self, field: &'static str, text: &str) -> Result<(), TaskError> {
        let (max_characters, allowed_controls) = match self {
            Self::Line if text.trim().is_empty() => {
                return Err(TaskError::invalid(field, "cannot be empty"));
            }
            Self::Line => (200, ""),
            Self::Paragraphs => (8000, "\n\r\t"),
        };
        if text.chars().count() > max_characters {
            return Err(TaskError::invalid(
                field,
                format!("is longer than {max_characters} characters"),
            ));
        }
        match text
            .chars()
            .find(|&character| character.is_control() && !allowed_controls.contains(character))
        {
            Some(control) => Err(TaskError::invalid(
                field,
                format!("holds the control character {control:?}"),
            )),
            None => Ok(()),
        }
    }
}

/// The conversions that let serde and `{:?}` use a type's `FromStr` and `Display`.
macro_rules! as_text {
    ($name:ident) => {
        impl TryFrom<String> for $name {
            type Error = <Self as std::str::FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

/// An enum of lower-case words, which are read in any case.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($variants:tt)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, strum::Display, strum::VariantArray, utoipa::ToSchema)]
        #[serde(rename_all = "lowercase")]
        #[strum(serialize_all = "lowercase")]
        $(#[$meta])*
        pub enum $name { $($variants)* }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let all = <Self as strum::VariantArray>::VARIANTS;
                let word = all.iter().find(|word| word.to_string().eq_ignore_ascii_case(text.trim()));
                word.copied().ok_or_else(|| format!("not one of {}", itertools::join(all, ", ")))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use {as_text, words};
