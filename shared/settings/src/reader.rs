//! Reads settings one by one, and reports all that are wrong at once: by name, never by value.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use secrecy::SecretString;
use strum::VariantNames;

/// Every fault found in the settings.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("superdispatch cannot start: {}", .0.join("; "))]
pub struct BadSettings(pub Vec<String>);

/// Settings by name. It has no `Debug`, since some are secrets.
#[derive(Clone, Default)]
pub struct Environment(HashMap<String, String>);

impl Environment {
    /// The variables of this process.
    pub fn of_process() -> Self {
        std::env::vars_os()
            .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
            .collect()
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    /// What `sections` reads, unless any setting that it touched is wrong.
    pub fn read<T>(&self, sections: impl FnOnce(&mut Reader) -> T) -> Result<T, BadSettings> {
        let mut reader = Reader {
            environment: self,
            problems: Vec::new(),
            has_secrets_manager: true,
        };
        let settings = sections(&mut reader);
        if reader.problems.is_empty() {
            Ok(settings)
        } else {
            Err(BadSettings(reader.problems))
        }
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}

/// Where a secret is.
#[derive(Clone, Debug)]
pub enum SecretSetting {
    /// In the setting itself.
    Value(SecretString),
    /// In Secrets Manager, under this name or ARN.
    Managed(String),
}

/// Reads settings. A wrong one is noted and reads as a stand-in, which [`Environment::read`] then discards.
pub struct Reader<'a> {
    environment: &'a Environment,
    problems: Vec<String>,
    has_secrets_manager: bool,
}

impl<'a> Reader<'a> {
    /// Notes that `name` is wrong: `fault` completes the sentence.
    pub fn refuse(&mut self, name: &str, fault: &str) {
        let problem = format!("{name} {fault}");
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// From now on, a secret that is said to be in Secrets Manager is wrong: off AWS, nothing stands in for that.
    pub fn refuse_managed_secrets(&mut self) {
        self.has_secrets_manager = false;
    }

    /// The trimmed value. An empty one is unset.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.environment
            .0
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    /// The trimmed value, which must be set.
    pub fn required(&mut self, name: &str) -> String {
        if self.text(name).is_none() {
            self.refuse(name, "is not set");
        }
        self.text(name).unwrap_or_default().to_owned()
    }

    /// The value as `parse` reads it, if set. `expected` says what a good one is.
    pub fn parsed<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let value = parse(self.text(name)?);
        if value.is_none() {
            self.refuse(name, &format!("is not {expected}"));
        }
        value
    }

    /// A whole number within `range`.
    pub fn number(&mut self, name: &str, range: RangeInclusive<u32>, default: u32) -> u32 {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(name, &expected, |text| {
            text.parse().ok().filter(|number| range.contains(number))
        })
        .unwrap_or(default)
    }

    /// One of an enum's words.
    pub fn choice<T: FromStr + VariantNames>(&mut self, name: &str, default: T) -> T {
        self.parsed(
            name,
            &format!("one of {}", T::VARIANTS.join(", ")),
            |text| text.parse().ok(),
        )
        .unwrap_or(default)
    }

    /// `on` or `off`.
    pub fn switch(&mut self, name: &str, default: bool) -> bool {
        let position = |text: &str| {
            ["off", "on"]
                .iter()
                .position(|word| word.eq_ignore_ascii_case(text))
        };
        self.parsed(name, "one of on, off", position)
            .map_or(default, |position| position == 1)
    }

    /// An http(s) URL, if set, exactly as it was written: a token's audience is compared as text.
    pub fn url(&mut self, name: &str) -> Option<String> {
        self.parsed(name, "an http(s) URL", |text| {
            is_http_url(text).then(|| text.to_owned())
        })
    }

    /// An http(s) URL, which must be set.
    pub fn required_url(&mut self, name: &str) -> String {
        self.required(name);
        self.url(name).unwrap_or_default()
    }

    /// A secret, if set: in `name` itself, or in Secrets Manager as `<name>_SECRET_ID` says.
    pub fn secret(
        &mut self,
        name: &str,
        expected: &str,
        valid: fn(&str) -> bool,
    ) -> Option<SecretSetting> {
        let managed = format!("{name}_SECRET_ID");
        let Some(id) = self.text(&managed) else {
            return self.parsed(name, expected, |text| {
                valid(text).then(|| SecretSetting::Value(text.into()))
            });
        };
        if !self.has_secrets_manager {
            self.refuse(&managed, &format!("works only on AWS: set {name} instead"));
        }
        Some(SecretSetting::Managed(id.to_owned()))
    }

    /// A secret, which must be set.
    pub fn required_secret(
        &mut self,
        name: &str,
        expected: &str,
        valid: fn(&str) -> bool,
    ) -> SecretSetting {
        self.secret(name, expected, valid)
            .unwrap_or_else(|| SecretSetting::Value(self.required(name).into()))
    }
}

/// Whether `text` is an http or https URL.
pub fn is_http_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}
