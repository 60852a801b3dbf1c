//! Cards finished against their cost, drawn in text.

use itertools::Itertools;

const WIDTH: usize = 60;
const HEIGHT: usize = 11;
/// The chart spans at least this many points of share, so that a difference by chance does not look large.
const LEAST_SPAN: f64 = 5.0;

/// One strategy's place on the chart.
pub struct Point {
    pub name: String,
    pub cost_usd: f64,
    pub finished_percent: f64,
}

/// Each point is a letter. One whose place is taken stands just to the right.
pub fn finished_against_cost(points: &[Point]) -> Option<String> {
    let percents = points.iter().map(|point| point.finished_percent);
    let (lowest, highest) = percents.minmax().into_option()?;
    let top = highest.ceil();
    let bottom = lowest.floor().min(top - LEAST_SPAN);
    let dearest = points
        .iter()
        .map(|point| point.cost_usd)
        .fold(0.0, f64::max);
    if dearest == 0.0 {
        return None;
    }

    let mut grid = vec![vec![' '; WIDTH + points.len()]; HEIGHT];
    let mut legend = Vec::new();
    for (letter, point) in ('A'..).zip(points) {
        let down = (top - point.finished_percent) / (top - bottom);
        let row = &mut grid[(down * (HEIGHT - 1) as f64).round() as usize];
        let column = (point.cost_usd / dearest * (WIDTH - 1) as f64).round() as usize;
        *row[column..].iter_mut().find(|cell| **cell == ' ')? = letter;
        legend.push(format!("{letter} {}", point.name));
    }

    let mut lines = vec![
        "Cards finished against the cost of one: higher and further left is better".to_owned(),
    ];
    for (number, row) in grid.iter().enumerate() {
        let percent = top - (top - bottom) * number as f64 / (HEIGHT - 1) as f64;
        let axis = if number % 5 == 0 {
            format!("{percent:.1}% ┤")
        } else {
            "│".to_owned()
        };
        lines.push(format!("{axis:>8}{}", String::from_iter(row).trim_end()));
    }
    lines.push(format!("{:>8}{}", "└", "─".repeat(WIDTH)));
    let last_cost = format!("${dearest:.2}");
    lines.push(format!("{:>8}{last_cost:>WIDTH$}", "$0"));
    lines.extend(
        legend
            .chunks(3)
            .map(|names| format!("{:8}{}", "", names.join("   "))),
    );
    Some(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_stands_at_its_cost_and_share_and_hides_no_other() {
        let point = |cost_usd, finished_percent| Point {
            name: String::new(),
            cost_usd,
            finished_percent,
        };
        let chart =
            finished_against_cost(&[point(1.0, 60.0), point(0.0, 80.0), point(0.0, 80.0)]).unwrap();
        let lines = chart.lines().collect_vec();
        assert_eq!(lines[1], " 80.0% ┤BC");
        assert_eq!(lines[HEIGHT], format!(" 60.0% ┤{:>WIDTH$}", "A"));
        assert_eq!(finished_against_cost(&[point(0.0, 60.0)]), None);
    }
}
