//! Amounts of FND: exact decimals that never pass through a float.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

/// The most decimals that an amount, and so a token, may have.
pub(crate) const DECIMALS: u32 = 18;
const UNITS_IN_ONE: u128 = 10u128.pow(DECIMALS);
/// What a DynamoDB number holds exactly.
const MAX_DIGITS: u32 = 38;

/// FND, exact to 18 decimals. A number or a decimal string is accepted, and a number is answered.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, utoipa::ToSchema)]
#[schema(value_type = f64)]
pub struct Amount(u128);

/// Why text is no amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAmount {
    /// It is not a number.
    #[error("not a decimal number: write it as 12.5, with a point and no separators")]
    Malformed,
    /// It is below zero.
    #[error("an amount cannot be negative")]
    Negative,
    /// It would have to be rounded.
    #[error("an amount has at most {DECIMALS} decimals")]
    TooFine,
    /// It is more than can be stored.
    #[error("an amount has at most {} digits before the point", MAX_DIGITS - DECIMALS)]
    TooLarge,
}

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// `count` of a token's smallest units, if the token has `decimals` and the amount can be stored.
    pub fn from_token_units(count: u128, decimals: u32) -> Option<Self> {
        Self::bounded(count.checked_mul(10u128.pow(DECIMALS.checked_sub(decimals)?))?)
    }

    /// How many of a token's smallest units cover this, if the token has `decimals`.
    pub(crate) fn token_units(self, decimals: u32) -> u128 {
        self.0.div_ceil(10u128.pow(DECIMALS - decimals))
    }

    fn bounded(units: u128) -> Option<Self> {
        (units < 10u128.pow(MAX_DIGITS)).then_some(Self(units))
    }

    /// The sum, if it can be stored.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Self::bounded(self.0.checked_add(other.0)?)
    }

    /// What is left after `other` is taken, or nothing if `other` is more.
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// This, to its first `digits` digits. No digit before the point is lost.
    pub fn rounded(self, digits: u32) -> Self {
        let length = self.0.checked_ilog10().map_or(0, |log| log + 1);
        let step = 10u128.pow(length.saturating_sub(digits).min(DECIMALS));
        Self((self.0 + step / 2) / step * step)
    }

    /// How much of this falls on each second of `millis`, rounded down.
    pub(crate) fn per_second(self, millis: u64) -> Option<Self> {
        let whole = self.0.checked_div(millis.into())?;
        let rest = self.0 % u128::from(millis) * 1000 / u128::from(millis);
        Self::bounded(whole.checked_mul(1000)?.checked_add(rest)?)
    }
}

impl FromStr for Amount {
    type Err = BadAmount;

    fn from_str(text: &str) -> Result<Self, BadAmount> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        // JavaScript and Python print small numbers with an exponent.
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| BadAmount::Malformed)?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(BadAmount::Malformed);
        }
        let significant = digits.trim_end_matches('0');
        if significant.is_empty() {
            return Ok(Self::ZERO);
        }
        if text.starts_with('-') {
            return Err(BadAmount::Negative);
        }
        let zeros = i64::from(DECIMALS) + i64::from(exponent) + whole.len() as i64
            - significant.len() as i64;
        if zeros < 0 {
            return Err(BadAmount::TooFine);
        }
        let units = || {
            significant
                .parse::<u128>()
                .ok()?
                .checked_mul(10u128.checked_pow(zeros.try_into().ok()?)?)
        };
        units().and_then(Self::bounded).ok_or(BadAmount::TooLarge)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = self.0 / UNITS_IN_ONE;
        let fraction = self.0 % UNITS_IN_ONE;
        let digits = format!("{whole}.{fraction:0width$}", width = DECIMALS as usize);
        f.pad(digits.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl fmt::Debug for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} FND")
    }
}

/// Written and read as the JSON text itself. A `serde_json::Value` on the way would round it.
impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RawValue::from_string(self.to_string())
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let quoted = serde_json::from_str::<String>(json.get());
        quoted
            .as_deref()
            .unwrap_or(json.get())
            .parse()
            .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(json: &str) -> Result<String, String> {
        let amount: Amount = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Ok(serde_json::to_string(&amount).unwrap())
    }

    #[test]
    fn numbers_and_strings_are_read_exactly_and_answered_as_numbers() {
        for (json, answered) in [
            ("0.1", "0.1"),
            ("100", "100"),
            ("1e-7", "0.0000001"),
            ("2.5E+3", "2500"),
            (r#"" 012.500 ""#, "12.5"),
            (r#"".5""#, "0.5"),
            (
                "9007199254740993.000000000000000001",
                "9007199254740993.000000000000000001",
            ),
            ("1.00000000000000000000000000000000000000000000", "1"),
        ] {
            assert_eq!(read(json).as_deref(), Ok(answered), "{json}");
        }
    }

    #[test]
    fn rounding_keeps_the_first_digits_and_every_whole_one() {
        for (exact, rounded) in [
            ("104.166666666666666666", "104"),
            ("4.098360655737704918", "4.1"),
            ("0.000123456", "0.000123"),
            ("12345.5", "12346"),
            ("0", "0"),
        ] {
            assert_eq!(
                exact.parse::<Amount>().unwrap().rounded(3).to_string(),
                rounded
            );
        }
    }

    #[test]
    fn what_would_need_a_guess_or_rounding_is_refused() {
        use BadAmount::*;
        for (text, fault) in [
            ("1,5", Malformed),
            ("1 000", Malformed),
            ("0x10", Malformed),
            ("NaN", Malformed),
            ("", Malformed),
            ("1e", Malformed),
            ("-1", Negative),
            ("0.0000000000000000001", TooFine),
            ("1e-2147483648", TooFine),
            ("1e20", TooLarge),
            ("1e2147483647", TooLarge),
        ] {
            assert_eq!(text.parse::<Amount>(), Err(fault), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_spelling_of_an_amount_is_that_amount(
            units in 0..10u128.pow(38),
            dropped in 0..38u32,
            point in 0..=40usize,
            padding in 0..5usize,
        ) {
            let amount = Amount(units / 10u128.pow(dropped));
            prop_assert_eq!(read(&amount.to_string()), Ok(amount.to_string()));
            let digits = format!("{:040}", amount.0);
            let (whole, fraction) = digits.split_at(point);
            let text = format!("{whole}.{fraction}{}e{}", "0".repeat(padding), fraction.len() as i32 - 18);
            prop_assert_eq!(text.parse(), Ok(amount));
        }

        #[test]
        fn arbitrary_text_is_refused_or_agrees_with_a_float(text in "[-+ ]?[0-9.]{0,24}([eE][-+]?[0-9]{0,3})?[,x ]?") {
            if let Ok(amount) = text.parse::<Amount>() {
                let rounded = |text: &str| text.trim().parse::<f64>().unwrap();
                prop_assert_eq!(rounded(&amount.to_string()), rounded(&text));
            }
        }

        #[test]
        fn token_units_keep_their_value(count: u64, decimals in 0..=18u32) {
            let written = format!("{count}e-{decimals}").parse().ok();
            prop_assert_eq!(Amount::from_token_units(count.into(), decimals), written);
            prop_assert_eq!(written.unwrap().token_units(decimals), u128::from(count));
        }
    }
}
