//! `superdispatch simulate`: whether placing pays on a described fleet.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::ProgressBar;
use itertools::Itertools;
use serde_json::json;
use sim::study::{Estimate, Figures, MAX_SEEDS, Row, SHIPPED, Scenario, Strategy};

use crate::failure::Failure;
use crate::{output, when};

const MAX_FILE_BYTES: u64 = 64 << 10;
const BAR_WIDTH: f64 = 40.0;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A TOML file, or the name of a shipped scenario. With none, the shipped ones are listed
    scenario: Option<PathBuf>,
    /// Trials of each strategy, in place of the scenario's own number
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_SEEDS)))]
    seeds: Option<u32>,
    /// Print the scenario, to start one of your own from, and do not run it
    #[arg(long, requires = "scenario")]
    print: bool,
    /// Print the figures as JSON
    #[arg(long, requires = "scenario", conflicts_with = "print")]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let Some(path) = args.scenario else {
        return list();
    };
    let refuse = |problem: String| Failure::Usage(format!("{}: {problem}", path.display()));
    let text = text_of(&path).map_err(refuse)?;
    let scenario = Scenario::parse(&text).map_err(|error| refuse(error.to_string()))?;
    if args.print {
        return output::print(&text);
    }
    let seeds = args.seeds.unwrap_or(scenario.seeds());
    let scenario = scenario.with_seeds(seeds);
    let progress = ProgressBar::new(scenario.trials() as u64);
    progress.tick();
    let rows = scenario.compare(|| progress.inc(1));
    progress.finish_and_clear();
    let rows = rows.map_err(|error| refuse(error.to_string()))?;
    if args.json {
        return output::print_json(
            &json!({"title": scenario.title, "seeds": seeds, "strategies": rows}).to_string(),
        );
    }
    output::print(
        &[
            heading(&scenario),
            table(&rows),
            charts(&rows),
            verdict(&rows),
        ]
        .join("\n\n"),
    )
}

fn list() -> Result<()> {
    let rows = SHIPPED
        .iter()
        .map(|(name, text)| Ok([(*name).to_owned(), Scenario::parse(text)?.title]));
    output::print(&output::table(
        ["scenario", "fleet"],
        rows.collect::<Result<Vec<_>>>()?,
        "",
    ))
}

/// A file's text. A shipped scenario stands in only for a file that does not exist.
fn text_of(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(format!("a scenario is at most {MAX_FILE_BYTES} bytes"))
        }
        Ok(_) => String::from_utf8(bytes)
            .map_err(|_| "not UTF-8, as TOML must be: save it as UTF-8".into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let shipped = SHIPPED
                .iter()
                .find(|(name, _)| path.as_os_str().eq_ignore_ascii_case(name));
            let names = SHIPPED.iter().map(|(name, _)| name).join(", ");
            shipped
                .map(|(_, text)| (*text).to_owned())
                .ok_or(format!("no such file, and not one of {names}"))
        }
        Err(error) => Err(error.to_string()),
    }
}

/// One figure, and how it is printed.
struct Column {
    name: &'static str,
    of: fn(&Figures) -> Option<Estimate>,
    scale: f64,
    decimals: usize,
}

const MEAN_WAIT: Column = Column {
    name: "mean wait, s",
    of: |it| it.mean_wait_seconds,
    scale: 1.0,
    decimals: 1,
};
const P95_WAIT: Column = Column {
    name: "p95 wait, s",
    of: |it| it.p95_wait_seconds,
    scale: 1.0,
    decimals: 1,
};
const SUCCESS: Column = Column {
    name: "success, %",
    of: |it| it.success,
    scale: 100.0,
    decimals: 1,
};
const THROUGHPUT: Column = Column {
    name: "done an hour",
    of: |it| it.done_per_hour,
    scale: 1.0,
    decimals: 1,
};
const FAIRNESS: Column = Column {
    name: "fairness",
    of: |it| it.fairness,
    scale: 1.0,
    decimals: 2,
};
const COLUMNS: [Column; 5] = [MEAN_WAIT, P95_WAIT, SUCCESS, THROUGHPUT, FAIRNESS];

impl Column {
    fn cell(&self, figures: &Figures) -> String {
        output::or_dash((self.of)(figures).map(|estimate| self.text(estimate)))
    }

    fn text(&self, estimate: Estimate) -> String {
        let numbers = [estimate.mean].into_iter().chain(estimate.margin);
        numbers
            .map(|number| format!("{:.*}", self.decimals, number * self.scale))
            .join(" ± ")
    }
}

fn heading(scenario: &Scenario) -> String {
    let seeds = match scenario.seeds() {
        1 => "One seed, so no intervals.".into(),
        seeds => format!("Means over {seeds} seeds, with 95% intervals."),
    };
    let (agents, cards) = (scenario.agent_count(), scenario.expected_cards());
    let (title, length) = (
        output::plain(&scenario.title),
        when::length(scenario.duration()),
    );
    format!("{title}\nAgents: {agents}. Cards: about {cards:.0} in {length}. {seeds}")
        .trim_start()
        .into()
}

fn table(rows: &[Row]) -> String {
    let header = std::array::from_fn::<_, 6, _>(|at| {
        at.checked_sub(1).map_or("strategy", |at| COLUMNS[at].name)
    });
    let cells = |row: &Row| {
        std::array::from_fn(|at| {
            at.checked_sub(1).map_or(row.strategy.to_string(), |at| {
                COLUMNS[at].cell(&row.figures)
            })
        })
    };
    output::table(header, rows.iter().map(cells), "")
}

/// Bars that start at zero. The lighter end of each is its interval.
fn charts(rows: &[Row]) -> String {
    let chart = |column: &Column| {
        let ends = |row: &Row| {
            let estimate = (column.of)(&row.figures).unwrap_or(Estimate {
                mean: 0.0,
                margin: None,
            });
            [-1.0, 1.0].map(|side| estimate.mean + side * estimate.margin.unwrap_or_default())
        };
        let longest = rows
            .iter()
            .map(|row| ends(row)[1])
            .fold(f64::MIN_POSITIVE, f64::max);
        let mut bars = rows.iter().map(|row| {
            let [low, high] = ends(row).map(|end| (end / longest * BAR_WIDTH).round() as usize);
            let bar = "█".repeat(low) + &"░".repeat(high - low);
            format!("  {:<10} {bar} {}", row.strategy, column.cell(&row.figures))
        });
        format!("{}\n{}", column.name, bars.join("\n"))
    };
    [MEAN_WAIT, SUCCESS].iter().map(chart).join("\n")
}

/// What opting in would change, beyond chance.
fn verdict(rows: &[Row]) -> String {
    let planner = rows.iter().filter(|row| row.strategy == Strategy::Planner);
    let changes = planner
        .cartesian_product(&COLUMNS)
        .filter_map(|(row, column)| {
            let change = (column.of)(&row.against_pull)?;
            let sign = if change.mean > 0.0 { "+" } else { "" };
            let doubt = if change.margin.is_none() || change.is_beyond_chance() {
                ""
            } else {
                " (may be chance)"
            };
            Some((column.name, format!("{sign}{}{doubt}", column.text(change))))
        });
    format!(
        "What opting in changes: the planner less pull, seed by seed\n{}",
        output::fields(changes)
    )
}
