use itertools::Itertools;
use sim::study::{Figure, Figures, Row, SHIPPED, Scenario, Strategy};

const SMALL: &str = "duration = \"2h\"\nseeds = 2\n[[cards]]\nper_hour = 60\n[[agents]]\ncount = 4\nrun_time = \"30s\"\n";

/// The figures of pull, of 0.0.1 and of placing with the default worth.
fn compared(scenario: Scenario) -> [Figures; 3] {
    let rows = scenario.compare(|| {}).unwrap();
    std::array::from_fn(|strategy| rows[strategy].figures.clone())
}

fn shipped(name: &str, seeds: u32) -> Vec<Row> {
    let (_, text) = SHIPPED
        .iter()
        .find(|(shipped, _)| *shipped == name)
        .unwrap();
    Scenario::parse(text)
        .unwrap()
        .with_seeds(seeds)
        .compare(|| {})
        .unwrap()
}

fn mean(figures: &Figures, figure: Figure) -> f64 {
    figures.get(figure).unwrap().mean
}

#[track_caller]
fn assert_near(figures: &Figures, figure: Figure, expected: f64, within: f64) {
    let found = mean(figures, figure);
    assert!(
        (found - expected).abs() < within,
        "{figure:?} is {found}, not {expected}"
    );
}

/// The figures of 1,000 cards under pull, whose `[[cards]]` table goes on with `rest`.
fn under_pull(rest: &str) -> impl Fn(Figure) -> f64 + use<> {
    let text = format!("live_cards = 1000\n[[cards]]\nper_hour = 100\n{rest}");
    let trial = Scenario::parse(&text)
        .unwrap()
        .trial(Strategy::Pull, 0)
        .unwrap();
    move |figure| trial.figures[&figure]
}

#[test]
fn among_idle_agents_pull_waits_for_the_first_poll_and_a_hold_for_one_agents() {
    let text = SMALL.replace("30s", "1s").replace("2h", "8h");
    let [pull, _, placing] = compared(Scenario::parse(&text).unwrap());
    // The first of four polls within 5 s comes after 1 s on average, and any one of them after 2.5 s.
    assert_near(&pull, Figure::MeanWaitSeconds, 1.05, 0.25);
    assert_near(&placing, Figure::MeanWaitSeconds, 2.75, 0.25);
}

#[test]
fn two_tries_finish_and_cost_what_arithmetic_says() {
    let agents = "[[agents]]\ncount = 4\nrun_time = \"20s\"\nsuccess_rate = 0.6\ncost_usd = 1";
    for (cards, finished, parked, runs_a_card) in [
        ("", 0.84, 0.16, 1.4),
        ("failures_persist = 1", 0.6, 0.4, 1.4),
        ("failures_unseen = 1", 0.6, 0.0, 1.0),
    ] {
        let figure = under_pull(&format!("{cards}\n{agents}"));
        assert!(
            (figure(Figure::Finished) - finished).abs() < 0.04,
            "{cards}"
        );
        assert!((figure(Figure::Parked) - parked).abs() < 0.04, "{cards}");
        let cost = figure(Figure::CostPerFinishedUsd);
        assert!(
            (cost * finished / runs_a_card - 1.0).abs() < 0.08,
            "{cards}: {cost}"
        );
    }
}

#[test]
fn a_review_that_catches_everything_gives_a_card_three_tries() {
    let figure = under_pull(
        "review = \"review\"\nfailures_unseen = 1\n\
         [[agents]]\ncount = 6\nrun_time = \"20s\"\nskills = [\"code\", \"review\"]\n\
         success_rate = 0.5\nat.review.success_rate = 1",
    );
    assert!((figure(Figure::Finished) - 0.875).abs() < 0.03);
    assert!((figure(Figure::Finished) + figure(Figure::Parked) - 1.0).abs() < 1e-9);
    assert_eq!(figure(Figure::Success), 1.0);
}

#[test]
fn an_agent_with_room_for_four_keeps_up_where_it_takes_four() {
    let figure = under_pull(
        "[[agents]]\ncapacity = 4\nrun_time = \"90s\"\nsuccess_rate = 1\n[settings]\ncandidates = \"all\"",
    );
    assert!(figure(Figure::FinishedPerHour) > 90.0);
}

#[test]
fn with_no_shows_placing_waits_a_third_as_long_as_version_0_0_1_at_most() {
    let mut scenario = SHIPPED.iter().filter(|(name, _)| *name == "no-shows");
    let text = format!("history = true\n{}", scenario.next().unwrap().1);
    let [_, old, placing] = compared(Scenario::parse(&text).unwrap().with_seeds(3))
        .map(|figures| mean(&figures, Figure::MeanWaitSeconds));
    assert!(placing <= old / 3.0, "{placing} s against {old} s");
}

#[test]
fn among_unequal_agents_placing_finishes_more_with_no_superwitness() {
    let gain = mean(&shipped("unequal", 3)[2].against_pull, Figure::Finished);
    assert!(gain > 0.04, "{gain}");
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
        (
            "count = 4",
            "capacity = 4",
            "line 5 ([[agents]]): agents with a capacity above 1 have no roster row",
        ),
        (
            "count = 4",
            "draw_model = {}",
            "line 5 ([[agents]]): draw_model needs a trace",
        ),
        (
            "count = 4",
            "at.cdoe.cost_usd = 1",
            "line 5 ([[agents]]): `at` names \"cdoe\"",
        ),
        (
            "seeds = 2",
            "worths = [0]",
            "line 2 (worths = [0]): write a number of dollars",
        ),
        (
            "seeds = 2",
            "live_cards = 9",
            "duration and live_cards both say",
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

#[test]
#[ignore = "takes a minute: .ci/checks/simulate.sh runs it"]
fn no_shipped_scenario_truly_finishes_fewer_cards_than_pull() {
    let small = SHIPPED.iter().filter(|(name, _)| *name != "large");
    let mut losses = Vec::new();
    for ((name, text), history) in small.cartesian_product([false, true]) {
        let scenario = Scenario::parse(&format!("history = {history}\n{text}")).unwrap();
        let rows = scenario.with_seeds(4).compare(|| {}).unwrap();
        for (row, figure) in rows[2..]
            .iter()
            .cartesian_product([Figure::Finished, Figure::FinishedPerHour])
        {
            let change = row.against_pull.get(figure).unwrap();
            if change.mean < 0.0 && change.is_beyond_chance() {
                losses.push(format!("{name}, history {history}: {figure:?} {change:?}"));
            }
        }
    }
    assert!(losses.is_empty(), "{losses:#?}");
}
