//! The real scripts, template and binaries on an AWS emulator, which `.ci/checks/deploy.sh` starts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Once;
use std::thread;
use std::time::{Duration, Instant};

use effects::{Clock, Network, Request, Transport};
use placement::{AgentId, BoardId, CardRef};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sim::{Agent, Card, Server, Sim};
use tempfile::TempDir;

use crate::architecture::root;

const TOKEN: &str = "the operator's token";
/// Long enough to tell a hold that an event caused from one that a sweep did.
const SWEEP_SECONDS: u64 = 30;
const PATIENCE: Duration = Duration::from_secs(150);

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run .ci/checks/deploy.sh"))
}

pub(super) fn emulator() -> String {
    let url = setting("AWS_ENDPOINT_URL");
    assert!(
        url.starts_with("http://127.0.0.1:"),
        "this test must never meet a real account"
    );
    url
}

fn text(output: &Output) -> String {
    format!(
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    )
}

#[track_caller]
pub(super) fn succeeds(command: &mut Command) -> String {
    let output = command.current_dir(root()).output().unwrap();
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}",
        text(&output)
    );
    text(&output)
}

#[track_caller]
fn fails_saying(command: &mut Command, words: &[&str]) {
    let output = command.output().unwrap();
    let said = text(&output);
    assert!(
        !output.status.success() && words.iter().all(|it| said.contains(it)),
        "{command:?}:\n{said}"
    );
}

pub(super) fn aws(arguments: &str) -> Value {
    succeeds(Command::new("aws").args(arguments.split(' ')))
        .parse()
        .unwrap_or_default()
}

async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    println!("waiting for {what}");
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// One environment, with a workspace of its own.
struct Deployed {
    name: &'static str,
    sim: Sim,
    _server: Server,
    board: BoardId,
    folder: TempDir,
    url: String,
}

impl Deployed {
    fn new(name: &'static str, more_settings: &str) -> Self {
        let sim = Sim::new(Clock::System, 1);
        let board = sim.world().add_simple_board(name);
        for agent in ["ash", "bay", "box", "elm", "fir", "oak", "yew"] {
            sim.world().add_agent(Agent::new(agent).on(&board));
        }
        let server = sim.listen(0).unwrap();
        // As a Windows editor would save it.
        let mut settings =
            format!("\u{feff}SUPERDISPATCH_SWEEP_SECONDS = \"{SWEEP_SECONDS}\" # quoted\r\n");
        for (name, url) in sim::settings(&server.url)
            .iter()
            .filter(|(name, _)| name.ends_with("_URL"))
        {
            settings += &format!("{name}={url}\r\n");
        }
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("settings.env"), settings + more_settings).unwrap();
        Self {
            name,
            sim,
            _server: server,
            board,
            folder,
            url: String::new(),
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn script(&self, script: &str, arguments: &[&str]) -> Command {
        println!("{script} {} {}", self.name, arguments.join(" "));
        let mut command = Command::new(root().join("infra").join(script));
        command
            .arg(self.name)
            .args(arguments)
            .env("SETTINGS", self.file("settings.env"));
        command
    }

    fn add_secret(&self, secret: &str, value: &str) {
        // Version 1 of the AWS CLI would fetch a value that is a URL.
        fs::write(self.file(secret), value).unwrap();
        aws(&format!(
            "secretsmanager create-secret --name superdispatch/{}/{secret} --secret-string file://{}",
            self.name,
            self.file(secret).display()
        ));
    }

    fn output(&self, key: &str) -> String {
        let query = format!("Stacks[0].Outputs[?OutputKey=='{key}']|[0].OutputValue");
        let value = aws(&format!(
            "cloudformation describe-stacks --stack-name superdispatch-{} --query {query}",
            self.name
        ));
        value.as_str().unwrap().to_owned()
    }

    fn release_first(&mut self) {
        self.add_secret("service-credential", sim::CREDENTIAL);
        self.add_secret("relay-secret", sim::RELAY_SECRET);
        self.add_secret("operator-token-sha256", &hex::encode(Sha256::digest(TOKEN)));
        succeeds(&mut self.script("release.sh", &["v1.0.0"]));
        self.url = self.output("Url");
    }

    /// Sends a request for the emulator's address to this environment's gateway, which it finds by host.
    async fn send(&self, mut request: Request) -> Value {
        request.headers_mut().insert(
            "host",
            self.url.trim_start_matches("http://").parse().unwrap(),
        );
        let answer = Network::loopback().unwrap().send(request).await.unwrap();
        assert!(answer.status().is_success(), "{answer:?}");
        serde_json::from_slice(answer.body()).unwrap()
    }

    async fn api(&self, method: &str, path: &str) -> Value {
        let request = http::Request::builder()
            .method(method)
            .uri(emulator() + path);
        self.send(
            request
                .header("authorization", format!("Bearer {TOKEN}"))
                .body("".into())
                .unwrap(),
        )
        .await
    }

    async fn last_sweep(&self) -> Value {
        self.api("GET", "/v1/status").await["lastSweep"]["at"].take()
    }

    async fn decisions(&self) -> Vec<Value> {
        serde_json::from_value(self.api("GET", "/v1/decisions").await["decisions"].take()).unwrap()
    }

    fn add_card(&self) -> CardRef {
        self.sim
            .world()
            .add_card(&self.board, Card::titled("Fix the login page"))
    }

    async fn claim_once_held(&self, card: &CardRef) {
        let holder: AgentId = until("a hold", async || self.sim.world().holder(card)).await;
        assert_eq!(
            self.sim.world().claim(&holder, &self.board).as_ref(),
            Some(card)
        );
    }

    async fn settled_decisions(&self) -> Vec<Value> {
        let all_claimed =
            |all: &Vec<Value>| all.iter().all(|it| it["outcome"]["status"] == "claimed");
        until("the claims to settle", async || {
            Some(self.decisions().await).filter(all_claimed)
        })
        .await
    }

    /// A package whose `sweep` is another function's binary: it starts and answers, and never sweeps.
    fn broken_package(&self) -> PathBuf {
        let (good, broken) = (setting("PACKAGE"), self.file("broken"));
        succeeds(Command::new("cp").arg("-r").arg(&good).arg(&broken));
        fs::copy(
            Path::new(&good).join("card-ready.zip"),
            broken.join("sweep.zip"),
        )
        .unwrap();
        broken
    }
}

/// Announces a new card just after a sweep, and claims it.
async fn is_held_before_the_next_sweep(dev: &Deployed) -> bool {
    let earlier = dev.last_sweep().await;
    let swept = until("a sweep", async || {
        Some(dev.last_sweep().await).filter(|at| *at != earlier)
    })
    .await;

    let card = dev.add_card();
    let delivery = dev
        .sim
        .world()
        .event("card.ready", &card)
        .delivery(&emulator(), Clock::System.now());
    assert_eq!(dev.send(delivery).await["status"], "accepted");
    dev.claim_once_held(&card).await;
    dev.last_sweep().await == swept
}

async fn an_event_and_then_a_sweep_each_place_a_card(dev: &Deployed) {
    assert_eq!(
        dev.api("GET", "/v1/boards").await["boards"],
        json!([]),
        "a deploy opts in no board"
    );
    dev.api("PUT", &format!("/v1/boards/{}", dev.board)).await;
    // A function that has just started sweeps at once, between two ticks, and that can spoil a try.
    let mut cards = 1;
    while !is_held_before_the_next_sweep(dev).await {
        assert!(cards < 3, "no event led to a hold before the next sweep");
        cards += 1;
    }

    dev.claim_once_held(&dev.add_card()).await;
    assert_eq!(dev.settled_decisions().await.len(), cards + 1);
}

async fn a_broken_release_gives_way_to_the_old_one(dev: &Deployed) {
    let (release, decisions) = (dev.output("Release"), dev.decisions().await);
    fails_saying(
        dev.script("release.sh", &["v1.1.0"])
            .env("PACKAGE", dev.broken_package()),
        &["no sweep by v1.1.0", &format!("{release} is running again")],
    );
    assert_eq!(
        (dev.output("Release"), dev.decisions().await),
        (release, decisions)
    );
}

/// Returns the backup that the release took.
async fn a_rollback_keeps_what_the_newer_release_decided(dev: &Deployed) -> String {
    let first = dev.output("Release");
    let earlier = dev.decisions().await.len();
    let said = succeeds(&mut dev.script("release.sh", &["v1.2.0"]));
    dev.claim_once_held(&dev.add_card()).await;
    let decisions = dev.settled_decisions().await;

    succeeds(&mut dev.script("rollback.sh", &[]));
    succeeds(&mut dev.script("smoke.sh", &[]));
    assert_eq!(decisions.len(), earlier + 1);
    assert_eq!(
        (dev.output("Release"), dev.decisions().await),
        (first, decisions)
    );
    said.lines()
        .find_map(|line| line.strip_prefix("backed up as "))
        .unwrap()
        .to_owned()
}

async fn a_restore_goes_back_to_the_backup_and_outlasts_a_release(dev: &Deployed, backup: &str) {
    let (table, decisions) = (dev.output("Table"), dev.decisions().await);
    succeeds(&mut dev.script("restore.sh", &["placement", backup]));
    succeeds(&mut dev.script("release.sh", &["v1.3.0"]));
    assert_ne!(dev.output("Table"), table);
    assert_eq!(dev.decisions().await, decisions[1..]);
}

async fn an_export_moves_the_records_to_another_environment(dev: &Deployed, staging: &Deployed) {
    assert_eq!(
        staging.decisions().await,
        [] as [Value; 0],
        "the environments share nothing"
    );
    let file = dev.file("export.jsonl").display().to_string();
    succeeds(&mut dev.script("run.sh", &["superdispatch", "export", &file]));
    succeeds(&mut staging.script("run.sh", &["superdispatch", "import", &file]));
    assert_eq!(staging.decisions().await, dev.decisions().await);
}

fn set_up_account() {
    static DONE: Once = Once::new();
    emulator();
    DONE.call_once(|| {
        aws(
            "cloudformation deploy --stack-name superdispatch-account --template-file infra/account.yaml \
             --capabilities CAPABILITY_IAM",
        );
    });
}

/// It waits minutes for a sweep that never comes, so it has an environment of its own and runs beside the other test.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SAM and an emulator: .ci/checks/deploy.sh runs it"]
async fn a_release_that_fails_its_checks_is_undone() {
    set_up_account();
    let mut qa = Deployed::new("qa", "");
    qa.release_first();
    an_event_and_then_a_sweep_each_place_a_card(&qa).await;
    a_broken_release_gives_way_to_the_old_one(&qa).await;
    fails_saying(
        &mut qa.script("rollback.sh", &[]),
        &["there is none to go back to"],
    );
    assert_eq!(qa.sim.world().double_holds(), []);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SAM and an emulator: .ci/checks/deploy.sh runs it"]
async fn two_environments_are_released_checked_rolled_back_and_restored() {
    set_up_account();
    let mut dev = Deployed::new("dev", "");
    let paid_tasks = format!(
        "SUPERDISPATCH_TASKS_CHAIN_ID=1\nSUPERDISPATCH_TASKS_TOKENS=0x{}:18",
        "1".repeat(40)
    );
    let mut staging = Deployed::new("staging", &paid_tasks);

    fails_saying(
        &mut dev.script("release.sh", &["v1.0.0"]),
        &["nothing was changed", "dev/relay-secret"],
    );
    staging.add_secret("tasks-rpc-url", "http://127.0.0.1:9");
    thread::scope(|scope| {
        scope.spawn(|| dev.release_first());
        staging.release_first();
    });
    let staged = staging.output("Release");

    an_event_and_then_a_sweep_each_place_a_card(&dev).await;
    let backup = a_rollback_keeps_what_the_newer_release_decided(&dev).await;
    a_restore_goes_back_to_the_backup_and_outlasts_a_release(&dev, &backup).await;
    succeeds(&mut staging.script("smoke.sh", &[&staged]));
    an_export_moves_the_records_to_another_environment(&dev, &staging).await;
    assert_eq!(dev.sim.world().double_holds(), []);
}
