//! The newest models: how well each predicts, and whether it places better than the formula.

use futures::future::try_join_all;
use itertools::Itertools;
use learning::{Bin, Model, Pin, Report, Standing};
use maud::{Markup, html};
use page::{Tone, aside, badge, moment, panel, tiles};

use super::card::sentence;
use super::chart::{Axis, Chart};
use super::parts::Content;
use crate::Api;

const MODELS_SHOWN: usize = 10;

fn calibration(bins: &[Bin]) -> Markup {
    let percent = || Axis::covering([100.0].into_iter(), 1.0, |at| format!("{at}%"));
    let chart = Chart {
        x: percent(),
        y: percent(),
        height: 220.0,
    };
    let point = |bin: &Bin| {
        Some((
            (bin.mean_predicted? * 100.0, bin.observed? * 100.0),
            bin.count,
        ))
    };
    let points = bins.iter().filter_map(point).collect_vec();
    let hint = |((predicted, observed), count): &((f64, f64), usize)| {
        format!("{predicted:.0}% predicted and {observed:.0}% observed, of {count} examples")
    };
    let marks = html! {
        (chart.line(Tone::Plain, [(0.0, 0.0), (100.0, 100.0)]))
        (chart.line(Tone::Live, points.iter().map(|(point, _)| *point)))
        @for point in &points { (chart.dot(Tone::Live, point.0, 4.5, &hint(point))) }
    };
    let about = format!("Calibration: {}", points.iter().map(hint).join("; "));
    chart.draw(
        &about,
        &[
            (Tone::Live, "observed success, by predicted"),
            (Tone::Plain, "perfect"),
        ],
        marks,
    )
}

fn lift(report: &Report) -> Markup {
    let Some(lift) = report.lift else {
        return aside("No decision has been counted for it yet.");
    };
    let (low, high, margin) = (
        lift.low_pct.max(-100.0),
        lift.high_pct.min(100.0),
        f64::from(report.gate.margin_pct),
    );
    let x = Axis::covering([low, high, margin].into_iter(), 1.0, |at| format!("{at:+}"));
    let chart = Chart {
        x,
        y: Axis {
            range: 0.0..1.0,
            ticks: vec![(0.5, "points".to_owned())],
        },
        height: 110.0,
    };
    let about = format!(
        "{:+.1} points of success over the formula, between {low:+.1} and {high:+.1}, in {} {} decisions.",
        lift.estimate_pct, lift.decisions, report.basis
    );
    let marks = html! {
        (chart.line(Tone::Plain, [(0.0, 0.0), (0.0, 1.0)]))
        (chart.line(Tone::Warn, [(margin, 0.0), (margin, 1.0)]))
        (chart.bar(Tone::Live, low..high, 0.47..0.53, &about))
        (chart.dot(Tone::Live, (lift.estimate_pct, 0.5), 7.0, &about))
    };
    let legend = [
        (Tone::Live, "lift and its bounds"),
        (Tone::Warn, "margin"),
        (Tone::Plain, "the formula"),
    ];
    html! { p { (about) } (chart.draw(&about, &legend, marks)) }
}

fn model(model: &Model, report: &Report) -> Markup {
    let tone = match report.standing {
        Standing::Champion => Tone::Good,
        Standing::Challenger => Tone::Live,
        Standing::Failed | Standing::Closed => Tone::Bad,
        Standing::Retired => Tone::Plain,
    };
    let figure =
        |value: Option<f64>| value.map_or_else(|| "-".to_owned(), |value| format!("{value:.3}"));
    let content = html! {
        p { strong { "The gate is " (if report.gate.open { "open. " } else { "closed. " }) } (sentence(&report.gate.explanation)) "." }
        (tiles([
            ("Examples", model.rows.to_string()),
            ("Holdout AUC", figure(model.metrics.auc)),
            ("Accuracy", figure(model.metrics.accuracy)),
            ("Log loss", figure(model.metrics.log_loss)),
        ]))
        div.pair {
            div.stack { h3 { "Calibration" } (calibration(&model.metrics.calibration)) }
            div.stack { h3 { "Lift" } (lift(report)) }
        }
        small { "Trained " (moment(model.created_at)) " · " code { (model.id) } }
    };
    panel(
        html! { (badge(tone, report.standing)) " Version " (model.version) },
        content,
    )
}

pub(super) async fn page(api: &Api) -> Content {
    let rules = &api.dispatcher.settings.learned.rules;
    let models = api.store().models(None, MODELS_SHOWN).await?;
    let reports = try_join_all(
        models
            .iter()
            .map(|model| api.store().model_report(model, rules)),
    )
    .await?;
    let content = html! {
        p.muted { "Learned routing is " code { (rules.mode) } "." }
        @match reports.first().map(|report| report.pin) {
            None => (aside(html! { "No model has been trained. " code { "superdispatch models train" } " trains one." })),
            Some(Some(Pin::Formula)) => p.notice { "An operator has pinned the formula, so no model places." },
            Some(Some(Pin::Version(version))) => p.notice { "An operator has pinned version " (version) ", whatever its gate says." },
            Some(None) => {},
        }
        @for (trained, report) in models.iter().zip(&reports) { (model(trained, report)) }
    };
    Ok(("Models".to_owned(), content))
}
