//! `superdispatch simulate`: whether placing pays on a described fleet, or on a real board's.

mod chart;
mod from_board;
mod report;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::BoolishValueParser;
use indicatif::ProgressBar;
use itertools::Itertools;
use placement::Usd;
use serde_json::json;
use sim::study::{MAX_LOAD, MAX_SEEDS, Overrides, SHIPPED, Scenario, Trace};

use crate::failure::Failure;
use crate::output;

const MAX_SCENARIO_BYTES: u64 = 1 << 20;
const MAX_TRACE_BYTES: u64 = 64 << 20;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("fleet"))]
pub struct Args {
    /// A TOML file, or the name of a shipped scenario. With none, the shipped ones are listed
    #[arg(group = "fleet")]
    scenario: Option<PathBuf>,
    /// Take the fleet from this board's past, by name or id. It needs the settings of `serve`, and changes nothing
    #[arg(long, value_name = "BOARD", group = "fleet", conflicts_with = "trace")]
    from: Option<String>,
    /// Also place at each of these worths of a finished card, such as 1,5,20
    #[arg(long, value_name = "USD", value_delimiter = ',', value_parser = Usd::parse_worth, requires = "fleet")]
    worth: Vec<Usd>,
    /// A CSV file of runs to replay, in place of the scenario's own trace
    #[arg(long, value_name = "FILE", requires = "fleet")]
    trace: Option<PathBuf>,
    /// How many cards come, as a share of what the fleet could do, such as 0.6 or 60%
    #[arg(long, value_parser = load, requires = "fleet")]
    load: Option<f64>,
    /// Whether there is a SuperWitness
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true, requires = "fleet")]
    history: Option<bool>,
    /// Trials of each strategy, in place of the scenario's own number
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_SEEDS)))]
    seeds: Option<u32>,
    /// Print the scenario, to start one of your own from, and do not run it
    #[arg(long, requires = "fleet")]
    print: bool,
    /// Print the figures as JSON
    #[arg(long, requires = "fleet", conflicts_with = "print")]
    json: bool,
}

fn load(text: &str) -> Result<f64, String> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.trim().parse(),
    };
    match share {
        Ok(share) if share > 0.0 && share <= MAX_LOAD.into() => Ok(share),
        _ => Err(format!(
            "write a share above 0 and up to {MAX_LOAD}, such as 0.6 or 60%"
        )),
    }
}

pub async fn run(args: Args) -> Result<()> {
    let (source, text) = match (&args.from, &args.scenario) {
        (Some(board), _) => (board.clone(), from_board::scenario(board).await?),
        (None, Some(path)) => (path.display().to_string(), scenario_text(path)?),
        (None, None) => return list(),
    };
    let refuse = |problem: String| Failure::Usage(format!("{source}: {problem}"));
    let overrides = Overrides {
        seeds: args.seeds,
        load: args.load,
        history: args.history,
        worths: args.worth,
        trace: args
            .trace
            .as_deref()
            .map(trace)
            .transpose()
            .map_err(Failure::Usage)?,
    };
    let folder = args
        .scenario
        .as_deref()
        .and_then(Path::parent)
        .unwrap_or(Path::new(""));
    let scenario = Scenario::read(&text, overrides, |name| trace(&folder.join(name)))
        .map_err(|error| refuse(error.to_string()))?;
    if args.print {
        return output::print(&text);
    }

    let progress = ProgressBar::new(scenario.trials() as u64);
    progress.tick();
    let rows = scenario.compare(|| progress.inc(1));
    progress.finish_and_clear();
    let rows = rows.map_err(|error| refuse(error.to_string()))?;
    if args.json {
        let figures =
            json!({"title": scenario.title, "seeds": scenario.seeds(), "strategies": rows});
        return output::print_json(&figures.to_string());
    }
    output::print(&report::for_people(&scenario, &rows))
}

fn list() -> Result<()> {
    let rows = SHIPPED
        .iter()
        .map(|(name, text)| Ok([(*name).to_owned(), Scenario::parse(text)?.title]));
    let rows: Vec<_> = rows.collect::<Result<_>>()?;
    output::print(&output::table(["scenario", "fleet"], rows, ""))
}

fn read_at_most(path: &Path, what: &str, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!(
            "{what} is at most {} MiB",
            limit >> 20
        )));
    }
    Ok(bytes)
}

fn trace(path: &Path) -> Result<Trace, String> {
    let named = |problem: String| format!("{}: {problem}", path.display());
    let bytes =
        read_at_most(path, "a trace", MAX_TRACE_BYTES).map_err(|error| named(error.to_string()))?;
    Trace::read(&bytes).map_err(|error| named(error.to_string()))
}

/// A shipped scenario stands in only for a file that does not exist.
fn scenario_text(path: &Path) -> Result<String, Failure> {
    let text = match read_at_most(path, "a scenario", MAX_SCENARIO_BYTES) {
        Ok(bytes) => String::from_utf8(bytes)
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
    };
    text.map_err(|problem| Failure::Usage(format!("{}: {problem}", path.display())))
}
