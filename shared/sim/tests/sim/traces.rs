use sim::study::{Figure, Overrides, Scenario, Strategy, Trace};

const CLEAN: &str = "task,model,succeeded,cost_usd,seconds\n\
    a,dear,true,1.25,1200\nb,dear,true,0.557,30\na,cheap,false,0.01,20\nb,cheap,true,0.02,25\n";

fn read(text: &str) -> Trace {
    Trace::read(text.as_bytes()).unwrap()
}

fn replaying(agents: &str) -> Result<Scenario, String> {
    let overrides = Overrides {
        trace: Some(read(CLEAN)),
        ..Overrides::default()
    };
    let text = format!("live_cards = 2000\nload = 0.5\n[[cards]]\n[[agents]]\ncount = 5\n{agents}");
    Scenario::read(&text, overrides, |_| unreachable!()).map_err(|error| error.to_string())
}

#[test]
fn a_trace_as_a_spreadsheet_saves_it_reads_like_a_clean_one() {
    let german = "\u{feff}sep=;\r\nRuns in March;;;;\r\n\r\nModel;Task;Succeeded;Cost (USD);Seconds;Note\r\n\
        cheap;b;WAHR;0,02;25;\r\n;;;;;\r\ncheap;a;FALSCH;1E-02;20;\"slow; odd\"\r\n\
        dear;a;WAHR;1,25 $;1.200;\r\ndear ;b;WAHR;0,557;30;\r\n;Total;;1,837;1.275;\r\n";
    assert_eq!(read(german), read(CLEAN));

    let american = CLEAN
        .replace("1.25,1200", "$1.25,\"1,200\"")
        .replace("true", "1");
    assert_eq!(read(&american), read(CLEAN));

    let unicode_text = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    let utf_16: Vec<u8> = unicode_text
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(Trace::read(&utf_16), Ok(read(CLEAN)));
}

#[test]
fn a_wrong_cell_is_named_with_its_line_and_its_cure() {
    for (right, wrong, error) in [
        (
            "false",
            "maybe",
            "line 4 (succeeded is \"maybe\"): write true or false",
        ),
        (
            "0.01",
            "-1",
            "line 4 (cost_usd is \"-1\"): write a number from 0 to 10000",
        ),
        (
            "0.01",
            "NaN",
            "line 4 (cost_usd is \"NaN\"): write a number from 0 to 10000",
        ),
        (
            "0.01",
            "0,01",
            "line 4 has more cells than there are columns",
        ),
        (
            "a,cheap",
            "a,",
            "line 4 (model is \"\"): every run needs a task and a model",
        ),
        (
            "a,cheap",
            "a,dear",
            "line 4 (task is \"a\"): line 2 has this model's run on it too",
        ),
        (
            "succeeded",
            "ok",
            "no row names the columns task, model, succeeded, cost_usd",
        ),
    ] {
        let found = Trace::read(CLEAN.replace(right, wrong).as_bytes())
            .unwrap_err()
            .to_string();
        assert!(found.starts_with(error), "{found}");
    }
    let ambiguous = Trace::read(b"task;model;succeeded;cost_usd\na;m;true;1,250").unwrap_err();
    assert!(ambiguous.to_string().contains("decimals or thousands"));
}

#[test]
fn a_replay_has_the_traces_results_and_costs() {
    let figures = |agents| {
        replaying(agents)
            .unwrap()
            .trial(Strategy::Pull, 0)
            .unwrap()
            .figures
    };
    let dear = figures("draw_model = { min_success = 0.9 }");
    assert_eq!(dear[&Figure::Finished], 1.0);
    assert!((dear[&Figure::CostPerFinishedUsd] - 0.9035).abs() < 0.03);
    // It fails one task of the two, and on trying again mends 18% × 0.5 / 0.65 of those.
    let cheap = figures("model = \"Cheap\"");
    assert!((cheap[&Figure::Finished] - 0.569).abs() < 0.03);
}

#[test]
fn a_model_that_one_misspelt_row_makes_is_never_drawn() {
    let rows: String = (0..30)
        .map(|task| format!("{task},cheap,false,0.01\n"))
        .collect();
    let overrides = Overrides {
        trace: Some(read(&format!(
            "task,model,succeeded,cost_usd\n{rows}30,chaep,true,0.01"
        ))),
        ..Overrides::default()
    };
    let text = "load = 0.5\n[[cards]]\n[[agents]]\ndraw_model = { min_success = 0.9 }";
    let error = Scenario::read(text, overrides, |_| unreachable!()).unwrap_err();
    assert!(error.to_string().contains("no model of the trace fits"));
}

#[test]
fn a_model_that_the_trace_lacks_or_contradicts_is_refused() {
    for (agents, error) in [
        (
            "model = \"deer\"",
            "the trace has no model \"deer\": give its success_rate, or use one of cheap, dear",
        ),
        (
            "model = \"dear\"\ncost_usd = 2",
            "the trace gives the results of \"dear\"",
        ),
        (
            "draw_model = { max_cost_usd = 0.001 }",
            "no model of the trace fits",
        ),
    ] {
        let found = replaying(agents).unwrap_err();
        assert!(found.contains(error), "{found}");
    }
}
