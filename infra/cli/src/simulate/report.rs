//! A comparison's figures, for people.

use std::iter::once;

use itertools::Itertools;
use sim::study::{Estimate, Figure, Figures, Row, Scenario, Strategy};

use super::chart::{self, Point};
use crate::{output, when};

/// The groups of agents that a strategy's shares of the runs name.
const GROUPS_NAMED: usize = 6;

/// One figure, and how it is printed.
struct Column {
    figure: Figure,
    name: &'static str,
    scale: f64,
    decimals: usize,
}

const fn column(figure: Figure, name: &'static str, scale: f64, decimals: usize) -> Column {
    Column {
        figure,
        name,
        scale,
        decimals,
    }
}

const FINISHED: Column = column(Figure::Finished, "finished, %", 100.0, 1);
const COST: Column = column(Figure::CostPerFinishedUsd, "cost of one, $", 1.0, 2);
const PARKED: Column = column(Figure::Parked, "parked, %", 100.0, 1);
const PER_HOUR: Column = column(Figure::FinishedPerHour, "finished an hour", 1.0, 1);
const TO_FINISH: Column = column(Figure::SecondsToFinish, "to finish, min", 1.0 / 60.0, 1);
const MEAN_WAIT: Column = column(Figure::MeanWaitSeconds, "mean wait, s", 1.0, 1);
const P95_WAIT: Column = column(Figure::P95WaitSeconds, "p95 wait, s", 1.0, 1);
const FAIRNESS: Column = column(Figure::Fairness, "fairness", 1.0, 2);
const URGENT_FINISHED: Column = column(Figure::UrgentFinished, "urgent finished, %", 100.0, 1);
const URGENT_WAIT: Column = column(Figure::UrgentWaitSeconds, "urgent wait, s", 1.0, 1);

impl Column {
    fn cell(&self, figures: &Figures) -> String {
        output::or_dash(figures.get(self.figure).map(|estimate| self.text(estimate)))
    }

    fn text(&self, estimate: Estimate) -> String {
        let numbers = [estimate.mean].into_iter().chain(estimate.margin);
        numbers
            .map(|number| format!("{:.*}", self.decimals, number * self.scale))
            .join(" ± ")
    }

    fn change(&self, row: &Row) -> Option<(&'static str, String)> {
        let change = row.against_pull.get(self.figure)?;
        let sign = if change.mean > 0.0 { "+" } else { "" };
        let is_in_doubt =
            change.margin.is_some_and(|margin| margin > 0.0) && !change.is_beyond_chance();
        let doubt = if is_in_doubt { " (may be chance)" } else { "" };
        Some((self.name, format!("{sign}{}{doubt}", self.text(change))))
    }
}

fn name(strategy: Strategy) -> String {
    match strategy {
        Strategy::Pull => "pull".to_owned(),
        Strategy::Reference => "version 0.0.1".to_owned(),
        Strategy::Planner { worth_usd: None } => "placing".to_owned(),
        Strategy::Planner {
            worth_usd: Some(worth),
        } => format!("placing, worth {worth}"),
    }
}

pub fn for_people(scenario: &Scenario, rows: &[Row]) -> String {
    let has_urgent = rows
        .iter()
        .any(|row| row.figures.get(Figure::UrgentFinished).is_some());
    let parts = [
        Some(heading(scenario)),
        Some(table(rows, &[FINISHED, COST, PARKED, PER_HOUR])),
        Some(table(rows, &[TO_FINISH, MEAN_WAIT, P95_WAIT, FAIRNESS])),
        has_urgent.then(|| table(rows, &[URGENT_FINISHED, URGENT_WAIT])),
        run_shares(rows),
        chart::finished_against_cost(&rows.iter().filter_map(point).collect_vec()),
        what_changes(rows),
    ];
    parts.into_iter().flatten().join("\n\n")
}

fn heading(scenario: &Scenario) -> String {
    let size = scenario.size();
    let past = if size.past_cards > 0.0 {
        format!(", after {:.0} under pull", size.past_cards)
    } else {
        String::new()
    };
    let witness = if scenario.has_history() { "With" } else { "No" };
    let seeds = match scenario.seeds() {
        1 => "One seed, so no intervals.".into(),
        seeds => format!("Means over {seeds} seeds, with 95% intervals."),
    };
    let heading = format!(
        "{}\nAgents: {}. Cards: about {:.0} in {}{past}. {witness} SuperWitness.\n{seeds}",
        output::plain(&scenario.title),
        scenario.agent_count(),
        size.live_cards,
        when::length(size.duration),
    );
    heading.trim_start().into()
}

fn table(rows: &[Row], columns: &[Column]) -> String {
    let header = once("strategy").chain(columns.iter().map(|column| column.name));
    let cells = rows.iter().map(|row| {
        once(name(row.strategy)).chain(columns.iter().map(|column| column.cell(&row.figures)))
    });
    output::grid(&header.collect_vec(), cells, "")
}

fn run_shares(rows: &[Row]) -> Option<String> {
    let cells = |row: &Row| {
        let busiest = row
            .run_shares
            .iter()
            .sorted_by(|one, other| other.1.total_cmp(one.1));
        let named = busiest
            .take(GROUPS_NAMED)
            .sorted_by_key(|(group, _)| *group);
        let mut shares = named.map(|(group, share)| format!("{group} {:.0}%", share * 100.0));
        [name(row.strategy), shares.join(", ")]
    };
    let has_several_groups = rows.first()?.run_shares.len() > 1;
    has_several_groups
        .then(|| output::table(["strategy", "who had the runs"], rows.iter().map(cells), ""))
}

fn point(row: &Row) -> Option<Point> {
    Some(Point {
        name: name(row.strategy),
        cost_usd: row.figures.get(Figure::CostPerFinishedUsd)?.mean,
        finished_percent: row.figures.get(Figure::Finished)?.mean * 100.0,
    })
}

fn what_changes(rows: &[Row]) -> Option<String> {
    let placing = rows
        .iter()
        .find(|row| row.strategy == Strategy::Planner { worth_usd: None })?;
    let columns = [FINISHED, COST, PER_HOUR, TO_FINISH, MEAN_WAIT];
    let changes = columns.iter().filter_map(|column| column.change(placing));
    Some(format!(
        "What opting in changes: placing less pull, on the same cards\n{}",
        output::fields(changes)
    ))
}
