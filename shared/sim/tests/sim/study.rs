use sim::study::{Figures, SHIPPED, Scenario};

const SMALL: &str = "duration = \"2h\"\nseeds = 2\n[[cards]]\nper_hour = 60\n[[agents]]\ncount = 4\nrun_time = \"30s\"\n";

/// The figures of pull, the reference and the planner.
fn compared(scenario: Scenario) -> [Figures; 3] {
    let rows = scenario.compare(|| {}).unwrap();
    rows.into_iter()
        .map(|row| row.figures)
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

fn shipped(name: &str) -> [Figures; 3] {
    let (_, text) = SHIPPED
        .iter()
        .find(|(shipped, _)| *shipped == name)
        .unwrap();
    compared(Scenario::parse(text).unwrap().with_seeds(3))
}

fn mean_wait(figures: Figures) -> f64 {
    figures.mean_wait_seconds.unwrap().mean
}

#[test]
fn among_idle_agents_pull_waits_for_the_first_poll_and_a_hold_for_one_agents() {
    let text = SMALL.replace("30s", "1s").replace("2h", "8h");
    let [pull, _, planner] = compared(Scenario::parse(&text).unwrap()).map(mean_wait);
    // The first of four polls within 5 s comes after 1 s on average, and any one of them after 2.5 s.
    assert!((0.8..1.3).contains(&pull), "{pull}");
    assert!((2.5..3.0).contains(&planner), "{planner}");
}

#[test]
fn with_no_shows_the_planner_waits_a_third_as_long_as_the_reference_at_most() {
    let [_, reference, planner] = shipped("no-shows").map(mean_wait);
    assert!(
        planner <= reference / 3.0,
        "{planner} s against {reference} s"
    );
}

#[test]
fn among_unequal_agents_placing_raises_success() {
    let [pull, _, planner] = shipped("unequal").map(|figures| figures.success.unwrap().mean);
    assert!(planner > pull + 0.05, "{planner} against {pull}");
}

#[test]
fn every_shipped_scenario_reads() {
    for (name, text) in SHIPPED {
        assert!(!Scenario::parse(text).unwrap().title.is_empty(), "{name}");
    }
}

#[test]
fn a_scenario_saved_on_windows_gives_the_same_figures() {
    let saved = format!(
        "\u{feff}{}",
        SMALL.replace('\n', "\r\n").replace("2h", "2 Hours")
    );
    assert_eq!(
        compared(Scenario::parse(&saved).unwrap()),
        compared(Scenario::parse(SMALL).unwrap())
    );
}

#[test]
fn a_wrong_key_or_value_is_named_with_its_line() {
    for (right, wrong, error) in [
        (
            "count = 4",
            "cuont = 4",
            "line 6 (cuont = 4): unknown field `cuont`, expected one of `count`",
        ),
        (
            "count = 4",
            "count = 0",
            "line 6 (count = 0): write a whole number from 1 to 10000",
        ),
        (
            "count = 4",
            "success_rate = 85",
            "line 6 (success_rate = 85): write a number from 0 to 1",
        ),
        (
            "count = 4",
            "success_rate = nan",
            "line 6 (success_rate = nan): write a number from 0 to 1",
        ),
        (
            "\"30s\"",
            "30",
            "line 7 (run_time = 30): write a length of time from 1s to 24h",
        ),
        (
            "per_hour = 60",
            "",
            "line 3 ([[cards]]): missing field `per_hour`",
        ),
        (
            "count = 4",
            "skills = [\"Code\"]",
            "line 3 ([[cards]]): no agent that turns up has the skill \"code\"",
        ),
        (
            "count = 4",
            "skills = [\"code\", \"Docs\"]",
            "line 5 ([[agents]]): no cards need the skill \"Docs\"",
        ),
        ("per_hour = 60", "per_hour = 0", "no cards arrive"),
        (
            "seeds = 2\n[[cards]]\nper_hour = 60",
            "boards = 6\n[[cards]]\nper_hour = 1e5",
            "1200000 cards are more",
        ),
    ] {
        let text = format!(
            "\u{feff}{}",
            SMALL.replace(right, wrong).replace('\n', "\r\n")
        );
        let found = Scenario::parse(&text).unwrap_err().to_string();
        assert!(found.starts_with(error), "{found}");
    }
}

#[test]
fn a_fleet_that_cannot_keep_up_is_given_up_on() {
    let scenario = Scenario::parse(&SMALL.replace("60", "100000")).unwrap();
    assert!(
        scenario
            .compare(|| {})
            .unwrap_err()
            .to_string()
            .starts_with("the fleet cannot keep up")
    );
}
