//! The demo and the simulator, as a user runs them, and the simulator against the whole dispatcher.

use std::process::Stdio;

use effects::Clock;
use serde_json::Value;
use sim::study::{Figure, Measurement, Scenario, Strategy};
use sim::{Agent, Card, Ending, Kind, Sim};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::{sleep, timeout};

use crate::processes::{PATIENCE, command};
use crate::rig::Rig;

const SCENARIO: &str = "duration = \"15m\"\nseeds = 1\n[[cards]]\nper_hour = 200\n\
    [[agents]]\ncount = 8\nrun_time = \"30s\"\n[[agents]]\nno_show_after = \"0s\"\n";

/// The exit code, standard output and standard error of `simulate` on a file that holds `bytes`.
async fn simulate(bytes: &[u8], flags: &[&str]) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("fleet.toml"), bytes).unwrap();
    let mut simulate = command("superdispatch");
    let output = simulate
        .current_dir(&folder)
        .args(["simulate", "fleet.toml"])
        .args(flags)
        .output()
        .await
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), stdout, stderr)
}

#[tokio::test]
async fn the_demo_shows_a_hold_a_claim_a_pass_and_a_suggestion_with_no_settings() {
    let mut demo = command("superdispatch")
        .args(["demo", "--seconds", "60"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    let mut unseen = vec![
        "/console",
        "s  held",
        "s  claimed",
        "s  passed on",
        "s  no-show",
        "s  suggestion",
    ];
    while !unseen.is_empty() {
        let line = lines
            .next_line()
            .await
            .unwrap()
            .unwrap_or_else(|| panic!("it never showed {unseen:?}"));
        unseen.retain(|wanted| !line.contains(wanted));
    }
}

#[tokio::test]
async fn the_demo_ends_by_itself_with_a_summary() {
    let output = timeout(
        PATIENCE,
        command("superdispatch")
            .args(["demo", "--seconds", "1"])
            .output(),
    );
    let output = output.await.unwrap().unwrap();
    assert!(
        output.status.success() && output.stdout.ends_with(b"Double holds  0\n"),
        "{output:?}"
    );
}

#[tokio::test]
async fn simulate_prints_the_same_figures_for_people_and_for_scripts() {
    let (_, json, _) = simulate(SCENARIO.as_bytes(), &["--seeds", "3", "--json"]).await;
    let (code, text, _) = simulate(SCENARIO.as_bytes(), &["--seeds", "3"]).await;
    let wait = &serde_json::from_str::<Value>(&json).unwrap()["strategies"][2]["meanWaitSeconds"];
    let [mean, margin] = ["mean", "margin"].map(|field| wait[field].as_f64().unwrap());
    let row = text
        .lines()
        .filter(|line| line.starts_with("placing"))
        .nth(1)
        .unwrap();
    assert!(
        code == Some(0) && row.contains(&format!("{mean:.1} ± {margin:.1}")),
        "{text}"
    );
}

#[tokio::test]
async fn a_file_that_is_no_scenario_gets_one_line_that_names_the_cause() {
    for (bytes, cause) in [
        (
            &b"\n\nseeds = \"many\""[..],
            "line 3 (seeds = \"many\"): write a whole number from 1 to 100",
        ),
        (b"\xff\xfes\0", "not UTF-8"),
        (&vec![b' '; 1_100_000], "a scenario is at most 1 MiB"),
        (b"trace = \"runs.csv\"", "runs.csv: No such file"),
        (b"", "there are no agents"),
    ] {
        let (code, _, error) = simulate(bytes, &[]).await;
        assert_eq!((code, error.lines().count()), (Some(2), 1), "{error}");
        assert!(
            error.starts_with(&format!("error: fleet.toml: {cause}")),
            "{error}"
        );
    }
}

/// A board under pull: `ada` is dear and right four times in five, `bo` cheap and right half of the time, and
/// `cy` has left the roster.
fn board_with_a_past(cards: usize) -> Sim {
    let sim = Sim::new(Clock::System, 1);
    let mut world = sim.world();
    let board = world.add_simple_board("Web \"shop\"");
    let ada = world.add_agent(Agent::new("ada").using("large", 0.8).on(&board));
    let bo = world.add_agent(
        Agent::new("bo")
            .using("small\"\n[[agents]]", 0.04)
            .on(&board),
    );
    let cy = world.add_agent(Agent::new("cy").using("gone", 9.0));
    for number in 0..cards {
        let (agent, fails) = match number % 3 {
            0 => (&ada, number % 5 == 0),
            1 => (&bo, number % 2 == 0),
            _ => (&cy, false),
        };
        let runs = if fails {
            vec![(agent, Ending::Crashed); 2]
        } else {
            vec![(agent, Ending::Completed)]
        };
        world.add_past_card(&board, Card::default(), &runs);
    }
    drop(world);
    sim
}

async fn simulate_from(sim: &Sim, flags: &[&str]) -> (Option<i32>, String) {
    let suite = sim.listen(0).unwrap();
    let mut simulate = command("superdispatch");
    simulate
        .envs(sim::settings(&suite.url))
        .args(["simulate", "--from", "web \"shop\""]);
    let output = simulate.args(flags).output().await.unwrap();
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn simulate_from_a_board_takes_its_fleet_and_charts_worths_and_changes_nothing() {
    let sim = board_with_a_past(90);
    let (_, text) = simulate_from(&sim, &["--print"]).await;
    let scenario: toml::Table = text.parse().unwrap();
    let agents = scenario["agents"].as_array().unwrap();
    assert_eq!(agents.len(), 2, "{text}");
    for (agent, success_rate, cost) in [(&agents[0], 0.8, 0.8), (&agents[1], 0.5, 0.04)] {
        let number = |key: &str| agent["at"]["build"][key].as_float().unwrap();
        assert!(
            (number("success_rate") - success_rate).abs() < 0.05,
            "{text}"
        );
        assert_eq!(number("cost_usd"), cost);
    }

    let (code, report) =
        simulate_from(&sim, &["--seeds", "1", "--load", "30%", "--worth", "1,$20"]).await;
    assert_eq!(code, Some(0), "{report}");
    for part in [
        "Cards finished against the cost of one",
        "D placing, worth $1",
        "E placing, worth $20",
    ] {
        assert!(report.contains(part), "{report}");
    }
    let writes = [Kind::Hold, Kind::Release, Kind::SetWindow].map(|kind| sim.requests(kind));
    assert_eq!(writes, [0; 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn simulate_from_a_board_with_hardly_a_past_says_so() {
    let (code, error) = simulate_from(&board_with_a_past(9), &[]).await;
    assert_eq!(code, Some(2));
    assert!(
        error.contains("have made 6 first tries there, and it takes 30"),
        "{error}"
    );
}

/// A dear model, a cheap one and a poor one, whose runs are short so that an hour has many.
const MODELS: &str = r#"
    past_cards = 100
    live_cards = 100
    [[cards]]
    per_hour = 120
    failures_persist = 0.85
    [[agents]]
    count = 2
    model = "large"
    success_rate = 0.85
    cost_usd = 0.70
    run_time = "30s"
    [[agents]]
    count = 2
    model = "small"
    success_rate = 0.65
    cost_usd = 0.05
    run_time = "30s"
    [[agents]]
    count = 4
    model = "tiny"
    success_rate = 0.2
    cost_usd = 0.02
    run_time = "30s"
"#;

/// A scenario's first seed under the whole dispatcher, with the table, the queues and the caches that the
/// simulator leaves out.
async fn under_the_whole_dispatcher(scenario: &Scenario) -> Measurement {
    let rig = Rig::idle(0, &[("SUPERWITNESS_URL", "")]);
    let script = scenario.stage(&mut rig.world(), 0);
    let until = |time: placement::Time| sleep(time.since(rig.effects.clock.now()));
    let cards_come = async {
        for arrival in &script.arrivals {
            until(arrival.at).await;
            arrival.happen(&mut rig.world());
        }
        until(script.ends_at).await;
    };
    let boards_are_opted_in = async {
        until(script.opts_in_at).await;
        rig.restart().await;
        let boards: Vec<_> = rig
            .world()
            .boards()
            .iter()
            .map(|it| it.id.clone())
            .collect();
        for board in &boards {
            rig.opt_in(board).await;
        }
    };
    tokio::join!(cards_come, boards_are_opted_in);
    script.measure(&rig.world())
}

/// The simulator's error must be a small part of the difference from pull that it claims.
async fn assert_the_dispatcher_bears_out(text: &str) {
    let scenario = Scenario::parse(text).unwrap();
    let pull = scenario.trial(Strategy::Pull, 0).unwrap();
    let predicted = scenario
        .trial(Strategy::Planner { worth_usd: None }, 0)
        .unwrap();
    let measured = under_the_whole_dispatcher(&scenario).await;
    let figures = |trial: &Measurement| {
        [
            ("finished", trial.figures[&Figure::Finished]),
            ("cost", trial.figures[&Figure::CostPerFinishedUsd]),
            ("the poor model's share", trial.run_shares["tiny"]),
            ("wait", trial.figures[&Figure::MeanWaitSeconds]),
        ]
    };
    let compared = itertools::izip!(figures(&pull), figures(&predicted), figures(&measured));
    let mut misses = Vec::new();
    for ((name, pull), (_, predicted), (_, measured)) in compared {
        println!("{name}: {pull:.3} under pull, {predicted:.3} predicted, {measured:.3} measured");
        if (measured - predicted).abs() > (predicted - pull).abs() / 3.0 {
            misses.push(name);
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
}

#[tokio::test(start_paused = true)]
#[ignore = "takes a minute: .ci/checks/simulate.sh runs it"]
async fn the_whole_dispatcher_bears_the_simulator_out() {
    assert_the_dispatcher_bears_out(MODELS).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes a minute: .ci/checks/simulate.sh runs it"]
async fn the_whole_dispatcher_bears_it_out_where_boards_share_their_agents() {
    let shared = MODELS.replace("[[agents]]", "[[agents]]\nshared = true");
    let two_boards = shared
        .replace("per_hour = 120", "per_hour = 60")
        .replace("live_cards = 100", "live_cards = 50\nboards = 2");
    assert_the_dispatcher_bears_out(&two_boards).await;
}
