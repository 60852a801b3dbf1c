//! The demo and the simulator, as a user runs them, and the simulator against the whole dispatcher.

use std::process::Stdio;

use serde_json::Value;
use sim::study::{Figures, SHIPPED, Scenario, Strategy};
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
        .find(|line| line.starts_with("planner"))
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
        (&[b' '; 70_000], "a scenario is at most 65536 bytes"),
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

/// The mean wait and the success rate of a one-board scenario's first seed: as the simulator predicts them,
/// and under the whole dispatcher, with the table, the queues and the caches that the simulator leaves out.
async fn predicted_and_measured(text: &str) -> [(f64, f64); 2] {
    let scenario = Scenario::parse(text).unwrap().with_seeds(1);
    let rig = Rig::idle(0, &[]);
    let arrivals = scenario.stage(&mut rig.world(), 0);
    rig.restart().await;
    let board = rig.world().boards()[0].id.clone();
    rig.opt_in(&board).await;
    for arrival in arrivals {
        sleep(arrival.at.since(rig.effects.clock.now())).await;
        arrival.happen(&mut rig.world());
    }
    let planner = scenario
        .compare(|| {})
        .unwrap()
        .into_iter()
        .find(|row| row.strategy == Strategy::Planner);
    [
        planner.unwrap().figures,
        Figures::of_worlds([&*rig.world()]),
    ]
    .map(|figures| {
        (
            figures.mean_wait_seconds.unwrap().mean,
            figures.success.unwrap().mean,
        )
    })
}

#[tokio::test(start_paused = true)]
async fn the_simulator_predicts_the_wait_under_the_whole_dispatcher() {
    let [(predicted, _), (measured, _)] = predicted_and_measured(SCENARIO).await;
    assert!(
        (predicted - measured).abs() < 1.0,
        "{predicted} s predicted, {measured} s measured"
    );
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes: .ci/checks/simulate.sh runs it"]
async fn the_whole_dispatcher_bears_out_the_shipped_results() {
    for (name, text) in SHIPPED
        .iter()
        .filter(|(name, _)| ["no-shows", "unequal"].contains(name))
    {
        let [predicted, measured] = predicted_and_measured(text).await;
        println!("{name}: wait and success {predicted:.3?} predicted, {measured:.3?} measured");
        // The agents' luck differs between the two, so they agree only as far as two seeds would.
        assert!((predicted.0 - measured.0).abs() < 4.0 && (predicted.1 - measured.1).abs() < 0.06);
    }
}
