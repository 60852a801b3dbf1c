//! The pieces that pages are made of.

use std::time::Duration;

use effects::Time;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, Render, html};

/// How something should strike the reader. Words always say the same, for those who see no colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    /// It is under way.
    Live,
    /// It needs a look.
    Warn,
    Bad,
    /// It is neither.
    Plain,
}

impl Tone {
    /// Its class in the style sheet.
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Live => "live",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Plain => "plain",
        }
    }
}

/// A word or two, tinted.
pub fn badge(tone: Tone, text: impl ToString) -> Markup {
    html! { span.badge.(tone.class()) { (text.to_string()) } }
}

/// A row of headline figures, each with its label.
pub fn tiles<const N: usize>(figures: [(&str, String); N]) -> Markup {
    html! { dl.tiles { @for (label, figure) in figures { div { dt { (label) } dd { (figure) } } } } }
}

/// A titled box.
pub fn panel(title: impl Render, content: Markup) -> Markup {
    html! { section.panel { h2 { (title) } (content) } }
}

/// A sentence in place of, or under, the content.
pub fn aside(text: impl Render) -> Markup {
    html! { p.muted { (text) } }
}

/// A table that scrolls sideways on a small screen, by keyboard too. Each row is its cells.
pub fn table(
    label: &str,
    header: &[impl Render],
    rows: impl IntoIterator<Item = Markup>,
) -> Markup {
    html! {
        div.scrolls role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for name in header { th scope="col" { (name) } } } }
                tbody { @for cells in rows { tr { (cells) } } }
            }
        }
    }
}

/// Steps in order, each with its time.
pub fn timeline(steps: impl IntoIterator<Item = (Tone, Time, Markup)>) -> Markup {
    html! { ol.timeline { @for (tone, at, content) in steps { li.(tone.class()) { (moment(at)) div { (content) } } } } }
}

/// An instant, to the second.
pub fn moment(time: Time) -> Markup {
    html! { time datetime=(time.to_string()) { (Timestamp::from(time).strftime("%b %-d, %H:%M:%S UTC").to_string()) } }
}

/// A length of time, as `4m 10s`. From an hour on, seconds are left out.
pub fn length(span: Duration) -> String {
    let seconds = i64::try_from(span.as_secs()).unwrap_or(i64::MAX);
    format!(
        "{:#}",
        SignedDuration::from_secs(if seconds < 3600 {
            seconds
        } else {
            seconds / 60 * 60
        })
    )
}

/// The time that is `left` of `whole`, which the page's script counts down.
pub fn countdown(left: Duration, whole: Duration) -> Markup {
    html! {
        span.countdown data-left-ms=(left.as_millis()) {
            progress max=(whole.as_millis()) value=(left.as_millis()) aria-hidden="true" {}
            span role="timer" { (left.as_secs()) "s" }
        }
    }
}
