//! `superdispatch import` and `export`, as processes, and what the API then serves.

mod reference;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use embedded::Embedded;
use serde_json::{Value, json};
use sim::Fault;
use tempfile::TempDir;

use crate::architecture::root;
use crate::processes::command;
use crate::rig::Rig;

/// A folder in which the command runs, and so keeps its data.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// What the command printed, or its complaint.
    async fn run(&self, verb: &str, file: &Path) -> Result<String, String> {
        let mut superdispatch = command("superdispatch");
        let started = Instant::now();
        let output = superdispatch
            .arg(verb)
            .arg(file)
            .current_dir(&self.0)
            .output()
            .await
            .unwrap();
        println!("{verb} {}: {:.1?}", file.display(), started.elapsed());
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() {
            Ok(text(output.stdout))
        } else {
            Err(text(output.stderr))
        }
    }

    async fn export(&self) -> String {
        self.run("export", Path::new("-")).await.unwrap()
    }

    async fn served(&self) -> Rig {
        let (rig, tables) = (
            Rig::idle(1, &[]),
            Embedded::on_file(&self.file(".superdispatch")).unwrap(),
        );
        // With the suite out of reach, no sweep settles what was imported.
        rig.sim.set_faults(|_, _| Some(Fault::DropRequest));
        rig.launch(0, rig.effects.clone(), Arc::new(tables))
            .await
            .unwrap();
        rig
    }
}

/// We may add fields to a record, and change none.
#[track_caller]
fn assert_has(served: &Value, wanted: &Value) {
    for (field, value) in wanted.as_object().unwrap() {
        assert_eq!(served.get(field), Some(value), "{field} of {served}");
    }
}

async fn assert_serves_the_reference(rig: &Rig, decisions: usize) {
    let (mut newest_first, mut cursor) = ((0..decisions).rev(), String::new());
    loop {
        let page = rig.get(&format!("/v1/decisions?limit=200{cursor}")).await;
        for served in page["decisions"].as_array().unwrap() {
            assert_has(served, &reference::decision(newest_first.next().unwrap()));
        }
        let Some(next) = page["nextCursor"].as_str() else {
            break;
        };
        cursor = format!("&cursor={next}");
    }
    assert_eq!(newest_first.next(), None);

    let shadowed = rig
        .get(&format!(
            "/v1/decisions/{}",
            reference::decision(0)["id"].as_str().unwrap()
        ))
        .await;
    let choice = json!({"version": 1, "choice": "agt_0", "score": reference::SHADOW_SCORE});
    assert_has(&shadowed["decision"]["learned"]["models"][0], &choice);
    assert_has(
        &rig.get("/v1/suggestions?state=all").await["suggestions"][0],
        &reference::suggestion(),
    );
    assert_has(
        &rig.get("/v1/models").await["models"][0],
        &reference::model(),
    );
    for number in 0..2 {
        assert_has(
            &rig.get("/v1/boards").await["boards"][number],
            &reference::board(number as u128),
        );
    }
}

async fn a_reference_store_moves_in_and_on(decisions: usize) {
    let (first, second) = (Folder::new(), Folder::new());
    let (store, export) = (
        first.file("superdispatch.sqlite"),
        first.file("export.jsonl"),
    );
    let _still_running = reference::make(&store, decisions);

    let said = first.run("import", &store).await.unwrap();
    assert!(
        said.starts_with(&format!("decisions: {decisions} added, 0 already there\n")),
        "{said}"
    );
    first.run("export", &export).await.unwrap();
    let exported = fs::read_to_string(&export).unwrap();

    let said = first.run("import", &store).await.unwrap();
    assert!(
        said.lines().all(|line| line.contains(": 0 added")),
        "{said}"
    );
    assert!(
        first.export().await == exported,
        "a second import changed something"
    );

    second.run("import", &export).await.unwrap();
    assert!(
        second.export().await == exported,
        "export, import and export gave other bytes"
    );
    assert_serves_the_reference(&second.served().await, decisions).await;
}

#[tokio::test]
async fn a_reference_store_is_served_back_field_for_field_and_survives_an_export() {
    a_reference_store_moves_in_and_on(250).await;
}

#[tokio::test]
#[ignore = "takes minutes: .ci/checks/import.sh runs it"]
async fn so_does_one_of_a_hundred_thousand_decisions() {
    a_reference_store_moves_in_and_on(100_000).await;
}

#[tokio::test]
async fn a_file_that_is_damaged_newer_or_no_store_is_refused_as_such_and_nothing_is_written() {
    let folder = Folder::new();
    let last = reference::decision(149)["id"].to_string();
    let refusal = async |file: &Path| folder.run("import", file).await.unwrap_err();
    for (number, (harm, wanted)) in [
        (
            "PRAGMA user_version = 6",
            "is newer than this release reads",
        ),
        ("PRAGMA user_version = 4", "has schema 4"),
        ("PRAGMA user_version = 0", "is not a store"),
        ("DROP TABLE shadow", "is damaged: a table is missing"),
        (
            "UPDATE decisions SET candidates = '[{' WHERE rowid = 150",
            &format!("is damaged: row {last}"),
        ),
        (
            "UPDATE decisions SET requires = '{' WHERE rowid = 150",
            &format!("row {last}: requires"),
        ),
        (
            "UPDATE boards SET created_at = 'soon'",
            "createdAt: not a time",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let file = folder.file(&number.to_string());
        reference::make(&file, 150).execute_batch(harm).unwrap();
        let said = refusal(&file).await;
        assert!(said.contains(wanted), "{harm}: {said}");
    }

    let (file, export) = (folder.file("cut"), fs::read(root().join(FORMAT_1)).unwrap());
    drop(reference::make(&file, 150));
    let store = fs::read(&file).unwrap();
    for (bytes, wanted) in [
        (&store[..store.len() / 2], "is damaged"),
        (&export[..export.len() / 2], "is damaged at line"),
        (b"", "is not a store"),
    ] {
        fs::write(&file, bytes).unwrap();
        assert!(refusal(&file).await.contains(wanted), "{wanted}");
    }
    assert!(!folder.file(".superdispatch").exists());
}

#[tokio::test]
async fn an_export_never_replaces_a_file() {
    let folder = Folder::new();
    fs::write(folder.file("notes"), "mine").unwrap();
    assert!(
        folder
            .run("export", Path::new("notes"))
            .await
            .unwrap_err()
            .contains("notes exists")
    );
    assert_eq!(fs::read_to_string(folder.file("notes")).unwrap(), "mine");
}

/// The table of a running dispatcher of format 1. Never make it again: later releases must still read it.
const FORMAT_1: &str = "tests/e2e/transfer/format-1.jsonl";

#[tokio::test]
async fn a_table_of_format_1_is_still_read() {
    let folder = Folder::new();
    folder.run("import", &root().join(FORMAT_1)).await.unwrap();
    let rig = folder.served().await;
    let decisions = rig.decisions_where("").await;
    let stories = [
        rig.story(&decisions[0].card()).await,
        rig.story(&decisions[1].card()).await,
    ];
    assert_eq!(stories, [["agt_ada claimed"], ["agt_bob open"]]);
    assert!(
        decisions[1].reservation.is_some(),
        "an open hold is read from its card's state"
    );
    assert_eq!(rig.get("/v1/boards").await["boards"][0]["enabled"], true);
    assert_eq!(
        rig.get("/v1/tokens").await["tokens"][0]["name"],
        "wallboard"
    );
    let decision = rig.get(&format!("/v1/decisions/{}", decisions[0].id)).await;
    assert_eq!(
        decision["decision"]["candidates"].as_array().unwrap().len(),
        3
    );
}
