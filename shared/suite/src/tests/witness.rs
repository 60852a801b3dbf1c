use placement::PastRun;

use super::*;

fn run(changes: Value) -> Value {
    let mut run = json!({
        "source": "superpipeline", "scope": {"id": board()}, "stage_key": "a&b", "status": "succeeded",
        "executor": {"id": "prn_000000000000000000a1"}, "started_at": "2027-01-04T08:00:00.123456Z", "ended_at": NOW,
    });
    run.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    run
}

fn page(runs: Vec<Value>, next: Option<&str>) -> Scripted {
    ok(json!({"runs": runs, "next_cursor": next}))
}

async fn read(
    pages: impl IntoIterator<Item = Scripted>,
) -> (Result<Vec<PastRun>, SuiteError>, Vec<String>) {
    let (suite, script) = answering(pages);
    (
        suite.runs(&board(), &"a&b".into(), NOW).await,
        script.calls(),
    )
}

#[tokio::test(start_paused = true)]
async fn every_page_repeats_the_filters_and_only_runs_that_were_asked_for_are_kept() {
    let strays = [
        json!({"source": "other"}),
        json!({"scope": null}),
        json!({"stage_key": null}),
        json!({"status": "waiting"}),
        json!({"executor": {"id": "ada"}}),
        json!({"started_at": null, "ended_at": null}),
        json!({"status": 7}),
    ];
    let kept = vec![
        run(json!({})),
        run(json!({"status": "failed", "ended_at": null})),
    ];
    let (runs, calls) = read([
        page(strays.map(run).into(), Some("p2")),
        page(kept, Some("")),
    ])
    .await;
    let runs: Vec<_> = runs
        .unwrap()
        .iter()
        .map(|run| (run.succeeded, run.at))
        .collect();
    assert_eq!(
        runs,
        [
            (true, NOW),
            (false, "2027-01-04T08:00:00.123Z".parse().unwrap())
        ]
    );

    let first = "GET http://witness.test/v1/runs?source=superpipeline&scope=brd_00000000000000a1&stage_key=a%26b\
                 &status=succeeded&status=failed&since=2027-01-15T08%3A00%3A00.000Z&limit=200";
    assert_eq!(calls, [first.to_owned(), format!("{first}&cursor=p2")]);
}

#[tokio::test(start_paused = true)]
async fn a_verdict_marks_a_run_only_by_a_score_in_range_or_a_known_word() {
    for (value, mark) in [
        (json!({"score": 0.9}), Some(0.9)),
        (json!({"score": 2}), None),
        (json!({"score": "high"}), None),
        (json!({"decision": " Approved "}), Some(1.0)),
        (json!({"decision": "request_changes"}), Some(0.0)),
        (json!({"decision": "maybe"}), None),
        (json!({"text": "pass"}), None),
    ] {
        let (runs, _) = read([page(
            vec![run(json!({"latest_verdict": {"value": value}}))],
            None,
        )])
        .await;
        assert_eq!(runs.unwrap()[0].mark, mark, "{value}");
    }
}

#[tokio::test(start_paused = true)]
async fn endless_paging_stops_at_a_thousand_runs_or_so_many_pages_or_seconds() {
    for (runs_a_page, seconds_a_page, kept, pages) in
        [(300, 0, 1000, 4), (0, 0, 0, 25), (1, 3, 2, 2)]
    {
        let next = |_| page(vec![run(json!({})); runs_a_page], Some("more")).after(seconds_a_page);
        let (runs, calls) = read((0..30).map(next)).await;
        assert_eq!((runs.unwrap().len(), calls.len()), (kept, pages));
    }
}

#[tokio::test(start_paused = true)]
async fn one_failed_page_fails_the_read() {
    let (runs, _) = read([
        page(vec![run(json!({}))], Some("p2")),
        ok(json!({"runs": null})),
    ])
    .await;
    assert_eq!(runs.unwrap_err().code, "malformed_response");
}
