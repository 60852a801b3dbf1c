//! `superdispatch serve`, as a process.

use std::convert::Infallible;
use std::net::TcpListener;
use std::process::Stdio;

use axum::body::{Body, Bytes};
use effects::{Clock, Network, Request, Transport};
use embedded::Embedded;
use futures::future::join_all;
use placement::CardId;
use serde_json::{Value, json};
use sim::{Agent, Card, Kind, Server, Sim};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::processes::{command, eventually};
use crate::rig;

struct Setup {
    sim: Sim,
    suite: Server,
    folder: TempDir,
    port: u16,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

impl Setup {
    fn new() -> Self {
        let sim = Sim::new(Clock::System, 1);
        Self {
            suite: sim.listen(0).unwrap(),
            sim,
            folder: TempDir::new().unwrap(),
            port: free_port(),
        }
    }

    fn serve(&self) -> Command {
        let mut serve = command("superdispatch");
        serve
            .arg("serve")
            .envs(rig::settings(&self.suite.url))
            .env("PORT", self.port.to_string());
        serve.current_dir(&self.folder).stdout(Stdio::piped());
        serve
    }

    async fn start(&self, serve: &mut Command) -> Child {
        let child = serve.spawn().unwrap();
        eventually(async || self.call("GET", "/healthz").await).await;
        child
    }

    async fn call(&self, method: &str, path: &str) -> Option<Value> {
        let request = rig::request(
            method,
            &format!("http://127.0.0.1:{}{path}", self.port),
            &Value::Null,
        );
        serde_json::from_slice(
            Network::loopback()
                .unwrap()
                .send(request)
                .await
                .ok()?
                .body(),
        )
        .ok()
    }

    /// Opts in a board with one card, and gives the decision once it shows its hold.
    async fn place_a_card(&self) -> Value {
        let board = self.sim.world().add_simple_board("Web");
        for name in ["ada", "bob"] {
            self.sim.world().add_agent(Agent::new(name).on(&board));
        }
        self.sim
            .world()
            .add_card(&board, Card::titled("Fix the login page"));
        self.call("PUT", &format!("/v1/boards/{board}"))
            .await
            .unwrap();
        eventually(async || {
            self.newest_decision()
                .await
                .filter(|it| it["reservation"].is_object())
        })
        .await
    }

    async fn newest_decision(&self) -> Option<Value> {
        self.call("GET", "/v1/decisions").await?["decisions"]
            .get(0)
            .cloned()
    }
}

async fn refusal(serve: &mut Command) -> String {
    let output = serve.output().await.unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_names_every_bad_setting_at_once_and_makes_no_folder() {
    let setup = Setup::new();
    let bad = [
        ("PORT", "70000"),
        ("SUPERDISPATCH_BIND", "everywhere"),
        ("SUPERDISPATCH_TOP_K", "0"),
        ("AGENTPOD_URL", ""),
        ("TREATY_RELAY_DELIVERY_SECRET_SECRET_ID", "relay"),
        ("SUPERDISPATCH_TASKS_RPC_URL_SECRET_ID", "node"),
    ];
    let error = refusal(setup.serve().envs(bad)).await;
    assert!(bad.iter().all(|(name, _)| error.contains(name)), "{error}");
    assert_eq!(setup.folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_copy_is_refused_the_port_and_the_folder() {
    let setup = Setup::new();
    let _first = setup.start(&mut setup.serve()).await;
    assert!(
        refusal(&mut setup.serve())
            .await
            .contains("cannot listen on 127.0.0.1")
    );
    let error = refusal(setup.serve().env("PORT", free_port().to_string())).await;
    assert!(
        error.contains("another superdispatch is using .superdispatch"),
        "{error}"
    );
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn it_keeps_its_record_through_a_kill_and_stops_cleanly_on_sigterm() {
    let setup = Setup::new();
    let mut first = setup.start(&mut setup.serve()).await;
    let decision = setup.place_a_card().await;
    first.kill().await.unwrap();

    setup.sim.take_requests();
    let second = setup.start(&mut setup.serve()).await;
    assert_eq!(
        setup
            .call(
                "GET",
                &format!("/v1/decisions/{}", decision["id"].as_str().unwrap())
            )
            .await
            .unwrap()["decision"]["chosen"],
        "agt_ada"
    );
    eventually(async || (setup.sim.requests(Kind::Board) > 0).then_some(())).await;

    assert_eq!(setup.sim.world().boards()[0].window_seconds, 10);
    let terminate = format!("kill -TERM {}", second.id().unwrap());
    Command::new("sh")
        .args(["-c", &terminate])
        .status()
        .await
        .unwrap();
    let output = second.wait_with_output().await.unwrap();
    let log = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{log}");
    let listening = format!(
        "listening on :{}, sweeping every 30s, candidates roster, policy off, learned routing off",
        setup.port
    );
    for line in [
        "store at schema version 1",
        &listening,
        "loop: first sweep, 1 boards opted in, 0 unread",
        "stopped",
    ] {
        assert!(log.contains(line), "{line} is not in {log}");
    }
    assert_eq!(setup.sim.world().boards()[0].window_seconds, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_both_endpoints_set_it_places_cards_and_keeps_nothing_itself() {
    let setup = Setup::new();
    let endpoint = Embedded::in_memory().listen().await.unwrap();
    let endpoints = [
        "SUPERDISPATCH_DYNAMODB_ENDPOINT",
        "SUPERDISPATCH_SQS_ENDPOINT",
    ]
    .map(|name| (name, &endpoint));
    let _serving = setup.start(setup.serve().envs(endpoints)).await;
    assert_eq!(setup.place_a_card().await["chosen"], "agt_ada");
    assert_eq!(setup.folder.path().read_dir().unwrap().count(), 0);
}

/// The suite of `sim`, with 40 MiB of finished cards in every snapshot. Gives its address.
async fn suite_with_a_long_past(sim: Sim) -> String {
    let spec = "x".repeat(256 << 10);
    let finished = json!({"id": CardId::from(u128::MAX >> 64), "currentStageKey": "done", "state": "completed", "spec": spec});
    let finished = Bytes::from(format!(",{finished}"));
    let answer = async move |head, body: Bytes| {
        let answer = sim.send(Request::from_parts(head, body)).await.unwrap();
        let text = String::from_utf8_lossy(answer.body()).into_owned();
        let Some((before, after)) = text.split_once(r#""cards":[]"#) else {
            return answer.map(Body::from);
        };
        let mut pieces = vec![format!(r#"{before}"cards":["#).into(), finished.slice(1..)];
        pieces.extend(vec![finished; 159]);
        pieces.push(format!("]{after}").into());
        http::Response::new(Body::from_stream(futures::stream::iter(
            pieces.into_iter().map(Ok::<_, Infallible>),
        )))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn its_memory_does_not_grow_with_the_past_of_its_boards() {
    let setup = Setup::new();
    let url = suite_with_a_long_past(setup.sim.clone()).await;
    let serving = setup
        .start(
            setup
                .serve()
                .envs(rig::settings(&url))
                .stdout(Stdio::null()),
        )
        .await;
    let path = |_| format!("/v1/boards/{}", setup.sim.world().add_simple_board("Old"));
    let boards: Vec<_> = (0..64).map(path).collect();
    join_all(boards.iter().map(|path| setup.call("PUT", path))).await;
    let plan = boards[0].replace("boards/", "plan?board=");
    let plans = join_all((0..40).map(|_| setup.call("GET", &plan))).await;
    assert!(
        plans.iter().flatten().any(|plan| plan["error"].is_null()),
        "{plans:?}"
    );
    eventually(async || (setup.sim.requests(Kind::Board) > 64).then_some(())).await;

    let status =
        std::fs::read_to_string(format!("/proc/{}/status", serving.id().unwrap())).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    let megabytes = peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024;
    assert!(megabytes < 400, "{megabytes} MB for 2,560 MiB of snapshots");
}
