//! The kinds of value in a scenario. Each checks itself as it is read, so that an error has a line.

use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use placement::Usd;
use serde::de::{Deserialize, Deserializer, Error};
use strum::VariantNames;
use toml::Value;

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Count<const MIN: u32, const MAX: u32>(pub u32);

/// A number from 0 to `MAX`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number<const MAX: u32>(pub f64);

/// A length of time from `MIN` to `MAX` seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Length<const MIN: u32, const MAX: u32>(pub Duration);

/// What a finished card is worth.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dollars(pub Usd);

/// One of a setting's choices, as its variable would spell it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word<T>(pub T);

fn number(value: &Value) -> Option<f64> {
    value
        .as_float()
        .or(value.as_integer().map(|whole| whole as f64))
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Count<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number(&Value::deserialize(deserializer)?)
            .filter(|count| count.fract() == 0.0 && (MIN.into()..=MAX.into()).contains(count))
            .map(|count| Self(count as u32))
            .ok_or_else(|| {
                Error::custom(format!(
                    "write a whole number from {MIN} to {MAX}, with no quotes"
                ))
            })
    }
}

impl<'de, const MAX: u32> Deserialize<'de> for Number<MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number(&Value::deserialize(deserializer)?)
            .filter(|number| (0.0..=MAX.into()).contains(number))
            .map(Self)
            .ok_or_else(|| {
                Error::custom(format!(
                    "write a number from 0 to {MAX}, such as 0.5, with no quotes"
                ))
            })
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Length<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let [min, max] = [MIN, MAX].map(|seconds| SignedDuration::from_secs(seconds.into()));
        (Value::deserialize(deserializer)?.as_str())
            .and_then(|text| text.trim().to_lowercase().parse::<Span>().ok())
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
            .filter(|length| (min..=max).contains(length))
            .map(|length| Self(length.unsigned_abs()))
            .ok_or_else(|| {
                Error::custom(format!(
                    r#"write a length of time from {min:#} to {max:#}, such as "90s" or "5m""#
                ))
            })
    }
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number(&Value::deserialize(deserializer)?)
            .and_then(|dollars| Usd::worth(dollars).ok())
            .map(Self)
            .ok_or_else(|| {
                Error::custom(
                    "write a number of dollars from 0.01 to 1000000, such as 5, with no quotes",
                )
            })
    }
}

impl<'de, T: FromStr + VariantNames> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        (Value::deserialize(deserializer)?.as_str())
            .and_then(|text| text.trim().parse().ok())
            .map(Self)
            .ok_or_else(|| Error::custom(format!("write one of {:?}", T::VARIANTS)))
    }
}
