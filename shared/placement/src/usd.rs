//! An amount of dollars that an operator states.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// US dollars, from 0 to a million.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
pub struct Usd(f64);

/// An amount is never NaN.
impl Eq for Usd {}

/// Text or a number that is no amount of dollars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be an amount of US dollars from 0 to 1000000, such as 5 or 2.50")]
pub struct NotUsd;

impl Usd {
    /// What a finished card is worth where nobody has said.
    pub const DEFAULT_WORTH: Self = Self(20.0);
    const MOST: f64 = 1e6;

    /// `None` outside the range.
    pub fn new(dollars: f64) -> Option<Self> {
        (0.0..=Self::MOST)
            .contains(&dollars)
            .then_some(Self(dollars.abs()))
    }

    /// The amount in dollars.
    pub fn get(self) -> f64 {
        self.0
    }

    /// An amount that can be a card's worth. At a worth of nothing, the best run would be the cheapest failure.
    pub fn worth(dollars: f64) -> Result<Self, NotAWorth> {
        let amount = Self::new(dollars).filter(|amount| amount.0 >= 0.01);
        amount.ok_or(NotAWorth)
    }

    /// Reads a card's worth as a person types it.
    pub fn parse_worth(text: &str) -> Result<Self, NotAWorth> {
        Self::worth(text.parse::<Self>().map_err(|_| NotAWorth)?.0)
    }
}

/// Text or a number that cannot be what a card is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be an amount of US dollars from 0.01 to 1000000, such as 5 or 2.50")]
pub struct NotAWorth;

impl TryFrom<f64> for Usd {
    type Error = NotUsd;

    fn try_from(dollars: f64) -> Result<Self, NotUsd> {
        Self::new(dollars).ok_or(NotUsd)
    }
}

/// Reads `5`, `$2.50`, `5 USD`, `1,000` and `2,50`.
impl FromStr for Usd {
    type Err = NotUsd;

    fn from_str(text: &str) -> Result<Self, NotUsd> {
        let text = text.to_lowercase().replacen("usd", "", 1);
        let text = text.replacen("us$", "", 1).replacen('$', "", 1);
        let digits = without_commas(text.trim()).ok_or(NotUsd)?;
        digits.parse::<f64>().map_err(|_| NotUsd)?.try_into()
    }
}

/// Commas that each come before three digits mark thousands. Any other lone comma is a decimal point.
fn without_commas(text: &str) -> Option<String> {
    let (whole, _) = text.split_once('.').unwrap_or((text, ""));
    let mut groups = whole.split(',').skip(1);
    if !whole.starts_with("0,") && groups.all(|group| group.len() == 3) {
        return Some(text.replacen(',', "", whole.matches(',').count()));
    }
    (whole == text).then(|| text.replacen(',', ".", 1))
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.fract() == 0.0 {
            f.pad(&format!("${}", self.0))
        } else {
            f.pad(&dollars(self.0))
        }
    }
}

/// `amount` in cents, or in tenths of a cent where cents would hide most of it: `$4.20`, `$0.028`, `-$0.30`.
pub fn dollars(amount: f64) -> String {
    let sign = if amount < 0.0 { "-" } else { "" };
    let size = amount.abs();
    let places = if size > 0.0 && size < 0.1 { 3 } else { 2 };
    format!("{sign}${size:.places$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_amounts_as_people_write_them() {
        for (text, amount) in [
            ("5", 5.0),
            (" $2.50 ", 2.5),
            ("5$", 5.0),
            ("5 USD", 5.0),
            ("US$ 5", 5.0),
            ("1,000", 1000.0),
            ("$1,250.75", 1250.75),
            ("2,50", 2.5),
            ("0,028", 0.028),
            ("0", 0.0),
        ] {
            assert_eq!(text.parse().map(Usd::get), Ok(amount), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_no_amount() {
        for text in [
            "", "$", "-1", "NaN", "inf", "2e6", "€5", "1,2,3", "1.000,50",
        ] {
            assert_eq!(text.parse::<Usd>(), Err(NotUsd), "{text}");
        }
        assert_eq!(Usd::parse_worth("0"), Err(NotAWorth));
    }
}
