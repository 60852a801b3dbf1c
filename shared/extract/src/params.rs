//! A request's query, read one parameter at a time or into a struct.

use std::convert::Infallible;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use primitives::{BoardId, Time};
use serde::de::DeserializeOwned;
use strum::VariantNames;
use url::form_urlencoded;

use crate::{Accepts, BadInput};

const MAX_LIMIT: usize = 200;
const USUAL_LIMIT: usize = 50;

/// The query's parameters. Values are trimmed, and an empty one is unset, since that is how a form sends it.
pub struct Params(Vec<(String, String)>);

/// The `+` of a time's offset arrives as a space if it was typed into a URL as it is.
fn with_offset_restored(value: &str) -> Option<String> {
    let (time, offset) = value.rsplit_once(' ')?;
    let restored = format!("{time}+{offset}");
    let is_time = |text: &str| text.parse::<Time>().is_ok();
    (!is_time(value) && is_time(&restored)).then_some(restored)
}

impl Params {
    pub fn of(uri: &Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let cleaned = pairs.map(|(name, value)| {
            let value = value.trim();
            let value = with_offset_restored(value).unwrap_or_else(|| value.to_owned());
            (name.into_owned(), value)
        });
        Self(cleaned.collect())
    }

    /// Every name that was sent, with or without a value.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    fn that_are_set(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(_, value)| !value.is_empty())
    }

    /// The value as `parse` reads it, if it is set. `expected` completes "`name` is not".
    pub fn read<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, BadInput> {
        let Some((_, text)) = self.that_are_set().find(|(given, _)| given == name) else {
            return Ok(None);
        };
        parse(text).map(Some).ok_or_else(|| BadInput::Parameter {
            name: name.to_owned(),
            expected: expected.to_owned(),
        })
    }

    /// The value as its type reads it, if it is set.
    pub fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, BadInput> {
        self.read(name, expected, |text| text.parse().ok())
    }

    /// One of an enum's words, if it is set.
    pub fn choice<T: FromStr + VariantNames>(&self, name: &str) -> Result<Option<T>, BadInput> {
        self.parsed(name, &format!("one of {}", T::VARIANTS.join(", ")))
    }

    pub fn board(&self) -> Result<Option<BoardId>, BadInput> {
        self.parsed("board", "a board id")
    }

    pub fn time(&self, name: &str) -> Result<Option<Time>, BadInput> {
        self.parsed(name, "a time")
    }

    /// How many rows a page may have.
    pub fn limit(&self) -> Result<usize, BadInput> {
        let expected = format!("a whole number from 1 to {MAX_LIMIT}");
        let within = |text: &str| {
            let limit = text.parse().ok()?;
            (1..=MAX_LIMIT).contains(&limit).then_some(limit)
        };
        Ok(self
            .read("limit", &expected, within)?
            .unwrap_or(USUAL_LIMIT))
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, BadInput> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.that_are_set())
            .finish();
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(pairs).map_err(|error| BadInput::field(&error, "query"))
    }
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(&parts.uri))
    }
}

/// The [`Params`] as the fields of `T`.
pub struct Query<T>(pub T);

impl<S: Accepts, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = S::Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, S::Refusal> {
        Ok(Self(Params::of(&parts.uri).deserialize()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_the_same_by_name_and_as_a_field() {
        #[derive(serde::Deserialize)]
        struct Period {
            since: Option<Time>,
        }
        let morning = Ok("2026-03-02T08:15:00Z".parse().ok());
        for (typed, meant) in [
            ("2026-03-02T14:00:00+05:45", morning),
            ("2026-03-02T14:00:00%2B05:45", morning),
            ("2026-03-02+14:00:00+05:45", morning),
            ("2026-03-02T04:45:00-03:30", morning),
            ("2026-03-02+08:15", morning),
            ("%202026-03-02T08:15:00Z%0D", morning),
            ("", Ok(None)),
            ("2026-03-02T14:00:00+noon", Err(())),
        ] {
            let params = Params::of(&format!("/?since={typed}").parse().unwrap());
            let as_field = params.deserialize().map(|Period { since }| since);
            assert_eq!(params.time("since").map_err(drop), meant, "{typed}");
            assert_eq!(as_field.map_err(drop), meant, "{typed}");
        }
    }
}
