//! Charts, as SVG with no style of its own, which the content security policy would refuse.

use std::ops::Range;

use itertools::Itertools;
use maud::{Markup, html};
use page::Tone;

const WIDTH: f64 = 520.0;
const LEFT: f64 = 58.0;
const RIGHT: f64 = 26.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 26.0;

/// A range of values, and the labels along it.
pub(super) struct Axis {
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis with round ticks, `least_step` apart or more, that covers zero and all of `values`.
    pub fn covering(
        values: impl Iterator<Item = f64>,
        least_step: f64,
        label: impl Fn(f64) -> String,
    ) -> Self {
        let (low, high) = values.fold((0.0, least_step), |(low, high), value| {
            (value.min(low), value.max(high))
        });
        let rough = f64::max((high - low) / 4.0, least_step);
        let power = 10_f64.powf(rough.log10().floor());
        let step = power
            * [1.0, 2.0, 5.0]
                .into_iter()
                .find(|times| times * power >= rough)
                .unwrap_or(10.0);
        let (first, last) = ((low / step).floor(), (high / step).ceil());
        let ticks = (first as i32..=last as i32)
            .map(|tick| f64::from(tick) * step)
            .map(|at| (at, label(at)));
        Self {
            range: first * step..last * step,
            ticks: ticks.collect(),
        }
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let share = (value - self.range.start) / (self.range.end - self.range.start);
        ((from + share * (to - from)) * 100.0).round() / 100.0
    }
}

/// Two axes, and what is drawn between them.
pub(super) struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub height: f64,
}

impl Chart {
    fn at(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (
            self.x.place(x, LEFT, WIDTH - RIGHT),
            self.y.place(y, self.height - BOTTOM, TOP),
        )
    }

    pub fn bar(&self, tone: Tone, x: Range<f64>, y: Range<f64>, hint: &str) -> Markup {
        let ((left, bottom), (right, top)) = (self.at((x.start, y.start)), self.at((x.end, y.end)));
        let (width, height) = (
            format!("{:.2}", right - left),
            format!("{:.2}", bottom - top),
        );
        html! { rect.(tone.class()) x=(left) y=(top) width=(width) height=(height) { title { (hint) } } }
    }

    pub fn dot(&self, tone: Tone, point: (f64, f64), radius: f64, hint: &str) -> Markup {
        let (x, y) = self.at(point);
        html! { circle.(tone.class()) cx=(x) cy=(y) r=(radius) { title { (hint) } } }
    }

    /// A `Tone::Plain` line is dashed.
    pub fn line(&self, tone: Tone, points: impl IntoIterator<Item = (f64, f64)>) -> Markup {
        let points = points
            .into_iter()
            .map(|point| self.at(point))
            .map(|(x, y)| format!("{x},{y}"))
            .join(" ");
        html! { polyline.(tone.class()) points=(points) {} }
    }

    /// The figure. `about` is read out in its place.
    pub fn draw(&self, about: &str, legend: &[(Tone, &str)], marks: Markup) -> Markup {
        html! {
            figure.stack {
                svg.chart role="img" aria-label=(about) viewBox={ "0 0 " (WIDTH) " " (self.height) } {
                    @for (value, label) in &self.y.ticks {
                        @let (_, y) = self.at((0.0, *value));
                        line x1=(LEFT) x2=(WIDTH - RIGHT) y1=(y) y2=(y) {}
                        text x=(LEFT - 8.0) y=(y) text-anchor="end" dominant-baseline="middle" { (label) }
                    }
                    @for (value, label) in &self.x.ticks {
                        text x=(self.at((*value, 0.0)).0) y=(self.height - 5.0) text-anchor="middle" { (label) }
                    }
                    (marks)
                }
                figcaption { @for (tone, name) in legend { span.(tone.class()) { (name) } } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_covers_zero_and_its_values_with_round_ticks() {
        let ticks = |values: &[f64]| {
            Axis::covering(values.iter().copied(), 1.0, |at| at.to_string())
                .ticks
                .into_iter()
                .map(|tick| tick.1)
                .join(" ")
        };
        assert_eq!(ticks(&[]), "0 1");
        assert_eq!(ticks(&[3.0, 730.0]), "0 200 400 600 800");
        assert_eq!(ticks(&[-7.5, 11.0]), "-10 -5 0 5 10 15");
    }
}
