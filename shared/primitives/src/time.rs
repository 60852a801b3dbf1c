//! Instants, to the millisecond, as every record and wire format of the suite has them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant. It prints as `2026-03-02T08:15:00.000Z`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(i64);

/// Text that names no instant.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a time: write it as 2026-03-02 or 2026-03-02T08:15:00Z")]
pub struct NotATime;

impl Time {
    /// The instant this many milliseconds after the Unix epoch.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn as_millis(self) -> i64 {
        self.0
    }

    pub const fn as_seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// How long after `earlier` this is: zero if it is not after.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

/// A whole number of seconds, as settings and holds count them.
pub const fn seconds(count: u32) -> Duration {
    Duration::from_secs(count as u64)
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        Self::from_millisecond(time.0).unwrap_or(if time.0 < 0 { Self::MIN } else { Self::MAX })
    }
}

/// Reads RFC 3339, ISO 8601 without an offset (as UTC), a bare date, or RFC 2822.
impl FromStr for Time {
    type Err = NotATime;

    fn from_str(text: &str) -> Result<Self, NotATime> {
        let text = text.trim();
        text.parse::<Timestamp>()
            .or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?))
            .or_else(|_| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text))
            .map(Self::from)
            .map_err(|_| NotATime)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", Timestamp::from(*self))
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings_and_prints_one() {
        for (text, printed) in [
            ("2026-03-02T08:15:00Z", "2026-03-02T08:15:00.000Z"),
            ("2026-03-02t08:15:00.123456z", "2026-03-02T08:15:00.123Z"),
            ("2026-03-02T10:15:00+02:00", "2026-03-02T08:15:00.000Z"),
            (" 2026-03-02 08:15 ", "2026-03-02T08:15:00.000Z"),
            ("2026-03-02", "2026-03-02T00:00:00.000Z"),
            ("Mon, 02 Mar 2026 08:15:00 GMT", "2026-03-02T08:15:00.000Z"),
        ] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), printed, "{text}");
        }
    }

    #[test]
    fn refuses_a_date_whose_day_and_month_could_be_swapped() {
        assert_eq!("02/03/2026".parse::<Time>(), Err(NotATime));
    }
}
