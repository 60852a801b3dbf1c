//! Times as people type and read them: `2h` as well as a date.

use std::time::Duration;

use effects::Clock;
use jiff::{Span, SpanRelativeTo};
use placement::Stop;
use placement::Time;

use crate::output;

const FORMS: &str =
    "write a span such as 90s, 2h or 3d, or a time such as 2026-03-02 or 2026-03-02T08:15Z";

/// A length of time, such as `90s`, `1h30m` or `3 days`.
pub fn span(text: &str) -> Option<Duration> {
    let span: Span = text.trim().to_lowercase().parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours())
        .ok()?
        .try_into()
        .ok()
}

/// For clap: a time, or a span that ends now.
pub fn past(text: &str) -> Result<Time, &'static str> {
    let ago = span(text.trim().trim_end_matches("ago"));
    ago.map(|ago| Clock::System.now() - ago)
        .or_else(|| text.parse().ok())
        .ok_or(FORMS)
}

/// For clap: a time that is still to come, or a span that starts now.
pub fn future(text: &str) -> Result<Time, &'static str> {
    let now = Clock::System.now();
    let time = span(text)
        .map(|span| now + span)
        .or_else(|| text.parse().ok())
        .ok_or(FORMS)?;
    (time > now).then_some(time).ok_or("that time has passed")
}

/// A length of time in its two largest units, such as `4m 10s`.
pub fn length(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// `4m 10s ago`, or `in 20s`.
pub fn relative(time: Time) -> String {
    let now = Clock::System.now();
    if time > now {
        format!("in {}", length(time.since(now)))
    } else {
        format!("{} ago", length(now.since(time)))
    }
}

/// A time to the second, which can be typed back.
pub fn exact(time: Time) -> String {
    format!("{:.0}", jiff::Timestamp::from(time))
}

/// Completes "paused" or "drained".
pub fn stop_terms(stop: &Stop) -> String {
    let until = stop.until.map_or("further notice".to_owned(), exact);
    let note = stop
        .note
        .as_ref()
        .map(|note| format!(" ({})", output::plain(note)));
    format!("until {until}{}", note.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_read_in_any_usual_spelling() {
        for (typed, seconds) in [
            ("90s", 90),
            ("2H", 7200),
            ("1h30m", 5400),
            ("1.5h", 5400),
            (" 3 days ", 259_200),
            ("1w", 604_800),
        ] {
            assert_eq!(span(typed), Some(Duration::from_secs(seconds)), "{typed}");
        }
        for unclear in ["2", "-2h", "1 month", "soon", ""] {
            assert_eq!(span(unclear), None, "{unclear}");
        }
    }

    #[test]
    fn a_span_counts_back_for_the_past_and_on_for_the_future() {
        let now = Clock::System.now();
        assert!(past("2h ago").unwrap() < now && now < future("2h").unwrap());
        assert_eq!(
            past("2020-03-02").map(exact).as_deref(),
            Ok("2020-03-02T00:00:00Z")
        );
        assert_eq!(future("2020-03-02"), Err("that time has passed"));
    }

    #[test]
    fn a_length_keeps_its_two_largest_units() {
        let shown = [59, 250, 7290, 90_000].map(|seconds| length(Duration::from_secs(seconds)));
        assert_eq!(shown, ["59s", "4m 10s", "2h 1m", "1d 1h"]);
    }
}
