//! The counters, as charts and tables.

use std::time::Duration;

use itertools::Itertools;
use maud::{Markup, html};
use page::{Tone, aside, moment, panel, table, tiles};
use placement::Time;
use wire::results::Results;
use wire::stats::{Figures, OutcomesByTier, Percentiles, Stats, StatsRow, brief};

use super::chart::{Axis, Chart};
use super::parts::{BoardNames, Content, choices};
use crate::Api;
use crate::input::Params;

/// Each period's name and hours, and the hours between the labels of its charts.
const PERIODS: [(&str, u32, u32); 4] = [
    ("6h", 6, 1),
    ("24h", 24, 6),
    ("7d", 168, 48),
    ("30d", 720, 168),
];
const USUAL_PERIOD: (&str, u32, u32) = PERIODS[1];
const CHART_HEIGHT: f64 = 190.0;
const AGENTS_SHOWN: usize = 100;

/// One part of a bar: its tone, its name and its size.
type Layer = (Tone, &'static str, fn(&Figures) -> u64);

/// The period, by the hour.
struct Hours<'a> {
    stats: &'a Stats,
    between_labels: u32,
}

fn in_hours(time: Time) -> f64 {
    time.as_seconds() as f64 / 3600.0
}

impl Hours<'_> {
    fn each(&self) -> impl Iterator<Item = (f64, &Figures)> + Clone {
        self.stats
            .hours
            .iter()
            .filter_map(|row| Some((in_hours(row.hour?), &row.figures)))
    }

    fn chart(&self, y: Axis) -> Chart {
        let (range, step) = (
            in_hours(self.stats.since)..in_hours(self.stats.until),
            i64::from(self.between_labels),
        );
        let format = if step < 24 { "%H:%M" } else { "%b %-d" };
        let label = |hour: i64| {
            jiff::Timestamp::from(Time::from_millis(hour * 3_600_000))
                .strftime(format)
                .to_string()
        };
        let ticks = (range.start as i64..=range.end as i64).filter(|hour| hour % step == 0);
        let ticks = ticks.map(|hour| (hour as f64, label(hour))).collect();
        Chart {
            x: Axis { range, ticks },
            y,
            height: CHART_HEIGHT,
        }
    }

    fn bars(
        &self,
        title: &str,
        layers: &[Layer],
        least_step: f64,
        label: fn(u64) -> String,
    ) -> Markup {
        let height = |figures, layers: &[Layer]| {
            layers.iter().map(|(.., size)| size(figures)).sum::<u64>() as f64
        };
        let tops = self.each().map(|(_, figures)| height(figures, layers));
        let chart = self.chart(Axis::covering(tops, least_step, |at| label(at as u64)));
        let marks = html! {
            @for (hour, figures) in self.each() {
                @for (below, (tone, name, size)) in layers.iter().enumerate().filter(|(_, (.., size))| size(figures) > 0) {
                    @let y = height(figures, &layers[..below])..height(figures, &layers[..=below]);
                    (chart.bar(*tone, hour + 0.1..hour + 0.9, y, &format!("{name}: {}", label(size(figures)))))
                }
            }
        };
        panel(
            title,
            chart.draw(
                title,
                &layers
                    .iter()
                    .map(|(tone, name, _)| (*tone, *name))
                    .collect_vec(),
                marks,
            ),
        )
    }

    fn wait(&self, title: &str, of: fn(&Figures) -> Option<Percentiles>) -> Markup {
        let waits = self
            .each()
            .filter_map(|(hour, figures)| Some((hour + 0.5, of(figures)?)))
            .collect_vec();
        let chart = self.chart(Axis::covering(
            waits.iter().map(|(_, wait)| wait.p90_ms as f64),
            1.0,
            |at| brief(at as u64),
        ));
        let series = |tone, millis: fn(&Percentiles) -> u64| {
            let point = |(hour, wait): &(f64, Percentiles)| (*hour, millis(wait) as f64);
            html! {
                // A line breaks where an hour had no card.
                @for run in waits.chunk_by(|(one, _), (next, _)| next - one < 1.5) { (chart.line(tone, run.iter().map(point))) }
                @for wait in &waits { (chart.dot(tone, point(wait), if self.between_labels < 24 { 3.0 } else { 1.0 }, &brief(millis(&wait.1)))) }
            }
        };
        let marks = html! { (series(Tone::Warn, |wait| wait.p90_ms)) (series(Tone::Live, |wait| wait.p50_ms)) };
        panel(
            title,
            chart.draw(
                title,
                &[(Tone::Live, "median"), (Tone::Warn, "90th percentile")],
                marks,
            ),
        )
    }

    fn charts(&self) -> Markup {
        let outcomes: [Layer; 4] = [
            (Tone::Good, "claimed", |it| it.claimed),
            (Tone::Bad, "no-show", |it| it.no_shows),
            (Tone::Warn, "ended otherwise", |it| {
                it.holds - it.claimed - it.no_shows
            }),
            (Tone::Plain, "pulled first", |it| it.pulled_first),
        ];
        html! {
            div.pair {
                (self.bars("Holds and pulls, by the hour (UTC)", &outcomes, 1.0, |count| count.to_string()))
                (self.bars("Time lost to lapsed holds", &[(Tone::Bad, "lost", |it| it.lost_to_lapses_ms)], 1000.0, brief))
                (self.wait("Ready to hold", |it| it.ready_to_hold))
                (self.wait("Ready to claim", |it| it.ready_to_claim))
            }
        }
    }
}

fn figures(subject: &str, rows: &[StatsRow], names: &BoardNames) -> Markup {
    let row = |row: &StatsRow| {
        html! {
            th scope="row" {
                @match (&row.board_id, &row.stage_key, &row.agent_id) {
                    (Some(board), Some(stage), _) => (names.lane(board, stage)),
                    (Some(board), ..) => (names.board(board)),
                    (.., agent) => code { @if let Some(agent) = agent { (agent) } },
                }
            }
            @for cell in row.figures.cells() { td { (cell) } }
        }
    };
    table(
        subject,
        &[&[subject], &Figures::COLUMNS[..]].concat(),
        rows.iter().map(row),
    )
}

fn results(stats: &Stats, names: &BoardNames) -> Markup {
    let Results {
        period,
        before_opt_in: before,
        ..
    } = &stats.results;
    let rows =
        stats.board_results.iter().flat_map(|results| {
            results.rows().into_iter().map(|cells| html! {
            th scope="row" { @if let Some(board) = &results.board_id { (names.board(board)) } }
            @for cell in cells { td { (cell) } }
        })
        });
    let header = [&["Board"], &Results::COLUMNS[..]].concat();
    let content = html! {
        (tiles([
            ("Share finished", period.share_finished()),
            ("Share before opting in", before.share_finished()),
            ("Cost of a finished card", period.cost_of_one()),
            ("Cost before opting in", before.cost_of_one()),
        ]))
        (table("Results", &header, rows))
        (aside("A wrong result that the board never sees counts as finished. A + marks a cost that lacks some runs."))
    };
    panel("Results", content)
}

pub(super) async fn page(api: &Api, params: Params) -> Content {
    let period_names = PERIODS.map(|(name, ..)| name);
    let named = |text: &str| {
        PERIODS
            .into_iter()
            .find(|(name, ..)| name.eq_ignore_ascii_case(text))
    };
    let (period, hours, between_labels) = params
        .read(
            "period",
            &format!("one of {}", period_names.join(", ")),
            named,
        )?
        .unwrap_or(USUAL_PERIOD);
    let (stats, names) = futures::try_join!(
        crate::stats::over(
            api,
            None,
            api.now() - Duration::from_hours(hours.into())..api.now()
        ),
        BoardNames::read(api),
    )?;
    let median =
        |wait: Option<Percentiles>| wait.map_or_else(|| "-".to_owned(), |wait| brief(wait.p50_ms));
    let total = &stats.total;
    let tiers = total
        .outcomes
        .rows()
        .map(|cells| html! { @for cell in cells { td { (cell) } } });
    let agents = html! {
        (figures("Agent", &stats.agents[..stats.agents.len().min(AGENTS_SHOWN)], &names))
        (aside(html! { "The " (stats.agent_count.min(AGENTS_SHOWN)) " with most holds, counted from " (moment(stats.agents_since)) "." }))
    };
    let content = html! {
        (choices("period", period, period_names))
        @if !stats.board_results.is_empty() { (results(&stats, &names)) }
        (tiles([
            ("Holds", total.holds.to_string()),
            ("Median to hold", median(total.ready_to_hold)),
            ("Median to claim", median(total.ready_to_claim)),
            ("No-shows", total.no_shows.to_string()),
            ("Lost to lapses", brief(total.lost_to_lapses_ms)),
            ("Pulled first", total.pulled_first.to_string()),
        ]))
        @if stats.lanes.is_empty() {
            (aside("No hold has settled in this period."))
        } @else {
            (Hours { stats: &stats, between_labels }.charts())
            (panel("Outcomes by tier", table("Outcomes by tier", &OutcomesByTier::COLUMNS, tiers)))
            (panel("Boards", figures("Board", &stats.boards, &names)))
            (panel("Lanes", figures("Lane", &stats.lanes, &names)))
            (panel("Agents", agents))
        }
    };
    Ok(("Stats".to_owned(), content))
}
