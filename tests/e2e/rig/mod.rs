//! The real host, pass and store against the simulated suite, in virtual time.
//!
//! ```ignore
//! #[tokio::test(start_paused = true)]
//! async fn a_ready_card_is_held() {
//!     let rig = Rig::start().await;
//!     let (board, [ada, _]) = rig.staffed_board(["ada", "bob"]).await;
//!     let card = rig.ready_card(&board).await;
//!     assert_eq!(rig.holder(&card), Some(ada));
//! }
//! ```
//!
//! A test that fails prints the dispatcher's log. Every test fails if an agent ever had two live holds, or if a
//! function made a call that its role on AWS would not allow.

mod cloud;
pub mod log;
mod polls;
mod workers;

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use dispatch::Dispatcher;
use effects::{Chance, Clock, Effects, Http, Request, Transport};
use local::{Functions, Host};
use placement::{AgentId, BoardId, CardRef, Decision};
use serde_json::Value;
use settings::Environment;
use sha2::{Digest, Sha256};
use sim::{Agent, Card, Sim, World};
use tokio::task::JoinHandle;

pub use self::cloud::{AwsCall, AwsFault, Cloud};
pub use self::workers::Workers;

/// The root operator token.
pub const TOKEN: &str = "a-token-for-tests";
/// Where the dispatcher's routes are.
pub const BASE_URL: &str = "http://dispatcher.invalid";
const SUITE_ROUND_TRIP: Duration = Duration::from_millis(20);

/// The settings of a dispatcher that takes [`TOKEN`], for the simulated suite at `suite_url`.
pub fn settings(suite_url: &str) -> Vec<(&'static str, String)> {
    let token_hash = (
        "SUPERDISPATCH_OPERATOR_TOKEN_SHA256",
        hex::encode(Sha256::digest(TOKEN)),
    );
    sim::settings(suite_url)
        .into_iter()
        .chain([token_hash])
        .collect()
}

/// A request with the root token. A null `body` sends none.
pub fn request(method: &str, url: &str, body: &Value) -> Request {
    let body = if body.is_null() {
        String::new()
    } else {
        body.to_string()
    };
    request_as(
        TOKEN,
        method,
        url,
        &[("content-type", "application/json")],
        body,
    )
}

pub fn request_as(
    token: &str,
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: String,
) -> Request {
    let mut request = http::Request::builder()
        .method(method)
        .uri(url)
        .header("authorization", format!("Bearer {token}"));
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    request.body(body.into()).unwrap()
}

/// Lets virtual time pass.
pub async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Lets virtual time pass until `condition` holds, which it must within `seconds`.
pub async fn within(seconds: u64, mut condition: impl FnMut() -> bool) {
    let waiting = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(seconds), waiting)
        .await
        .expect("the condition came true in time");
}

/// A suite, an AWS and a dispatcher between them.
pub struct Rig {
    pub sim: Sim,
    pub cloud: Cloud,
    pub workers: Workers,
    /// The true clock, and the way to the suite.
    pub effects: Effects,
    /// The settings of the hosts that start from now on.
    pub environment: Environment,
    relay: JoinHandle<()>,
}

impl Rig {
    /// A rig with no host yet, whose luck follows from `seed`.
    pub fn idle(seed: u64, settings_changed: &[(&str, &str)]) -> Self {
        let clock = Clock::starting_at(sim::EPOCH);
        log::begin(clock);
        // The SDK draws its retry jitter from this.
        fastrand::seed(seed);
        let (sim, workers) = (Sim::new(clock, seed), Workers::default());
        sim.set_latency(SUITE_ROUND_TRIP);
        let changed = settings_changed
            .iter()
            .map(|&(name, value)| (name, value.to_owned()));
        Self {
            relay: tokio::spawn(
                sim.clone()
                    .relay(BASE_URL.into(), Arc::new(workers.clone())),
            ),
            effects: Effects {
                clock,
                chance: Chance::seeded(seed),
                http: sim.transport(),
            },
            environment: changed.fold(
                Environment::from_iter(settings(sim::IN_PROCESS)),
                |all, (name, value)| all.with(name, value),
            ),
            cloud: Cloud::new(),
            sim,
            workers,
        }
    }

    /// A rig with one host, on the default settings.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// A rig with one host, and these settings changed.
    pub async fn start_with(settings: &[(&str, &str)]) -> Self {
        let rig = Self::idle(1, settings);
        rig.restart().await;
        rig
    }

    /// Starts a host in `slot`, which reaches the suite through `effects` and AWS through `cloud`.
    pub async fn launch(&self, slot: usize, effects: Effects, cloud: Http) -> anyhow::Result<()> {
        let backend = embedded::aws_over(cloud, &effects).await.into();
        let host = Host::start(
            self.environment.read(Functions::read)?,
            backend,
            effects,
            BASE_URL,
        )
        .await?;
        self.workers.insert(slot, host);
        Ok(())
    }

    /// Kills the host wherever it is.
    pub fn crash(&self) {
        self.workers.crash(0);
    }

    /// Kills the host, if it runs, and starts one that remembers nothing. The table and the queues stay.
    pub async fn restart(&self) {
        self.crash();
        self.launch(0, self.effects.clone(), Arc::new(self.cloud.clone()))
            .await
            .unwrap();
    }

    /// From now on no event reaches the dispatcher, unless a test [delivers](Self::deliver) it.
    pub fn cut_relay(&self) {
        self.relay.abort();
    }

    pub fn dispatcher(&self) -> Dispatcher {
        self.workers.dispatcher()
    }

    /// The suite's state. This is a lock: take it once in a statement.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.sim.world()
    }

    pub fn holder(&self, card: &CardRef) -> Option<AgentId> {
        self.world().holder(card)
    }

    /// Each hold that `card` has had: its agent, and the length that was live, to the nearest second.
    pub fn holds(&self, card: &CardRef) -> Vec<(AgentId, u64)> {
        let world = self.world();
        let spans = world
            .hold_history()
            .iter()
            .filter(|span| span.card == *card);
        spans
            .map(|span| {
                (
                    span.hold.agent.clone(),
                    span.to.since(span.from).as_secs_f64().round() as u64,
                )
            })
            .collect()
    }

    /// An opted-in board whose agents claim only when told to. They rank in the order of their names.
    pub async fn staffed_board<const N: usize>(&self, names: [&str; N]) -> (BoardId, [AgentId; N]) {
        let board = self.world().add_simple_board("Web");
        let agents = names.map(|name| self.world().add_agent(Agent::new(name).on(&board)));
        self.opt_in(&board).await;
        (board, agents)
    }

    /// Opted-in boards whose cards only the one agent can take. A second on each roster makes it a choice.
    pub async fn boards_of_one_agent<const N: usize>(&self) -> ([BoardId; N], AgentId) {
        let boards: [_; N] =
            std::array::from_fn(|n| self.world().add_simple_board(&format!("Board {n}")));
        let on_all = |name| Agent {
            boards: boards.to_vec(),
            ..Agent::new(name)
        };
        let ada = self.world().add_agent(on_all("ada"));
        self.world().add_agent(on_all("writer").can(&["docs"]));
        for board in &boards {
            self.opt_in(board).await;
        }
        (boards, ada)
    }

    /// Opts `board` in, and lets its first pass end.
    pub async fn opt_in(&self, board: &BoardId) {
        self.ok("PUT", &format!("/v1/boards/{board}"), Value::Null)
            .await;
        wait(1).await;
    }

    /// Adds a card, and lets the pass that its `card.ready` causes end.
    pub async fn ready_card(&self, board: &BoardId) -> CardRef {
        let card = self
            .world()
            .add_card(board, Card::titled("Fix the login page"));
        wait(1).await;
        card
    }

    /// Delivers a signed event about `card`, and gives the answer's status.
    pub async fn deliver(&self, event: &'static str, card: &CardRef) -> u16 {
        let request = self
            .world()
            .event(event, card)
            .delivery(BASE_URL, self.effects.clock.now());
        self.workers.send(request).await.unwrap().status().as_u16()
    }

    /// The answer to a [`request`]. One that is not JSON comes as a string.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let answer = self
            .workers
            .send(request(method, &format!("{BASE_URL}{path}"), &body))
            .await
            .unwrap();
        let text = || String::from_utf8_lossy(answer.body()).into();
        (
            answer.status().as_u16(),
            serde_json::from_slice(answer.body()).unwrap_or_else(|_| text()),
        )
    }

    /// The answer to a request that must succeed.
    pub async fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(method, path, body).await;
        assert!(
            (200..300).contains(&status),
            "{method} {path} got {status}: {answer}"
        );
        answer
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok("GET", path, Value::Null).await
    }

    /// Every decision that the API lists for `query`, oldest first.
    pub async fn decisions_where(&self, query: &str) -> Vec<Decision> {
        let (mut decisions, mut cursor) = (Vec::new(), String::new());
        loop {
            let mut page = self
                .get(&format!("/v1/decisions?limit=200&{query}{cursor}"))
                .await;
            decisions
                .extend(serde_json::from_value::<Vec<Decision>>(page["decisions"].take()).unwrap());
            let Some(next) = page["nextCursor"].as_str() else {
                break;
            };
            cursor = format!("&cursor={next}");
        }
        decisions.reverse();
        decisions
    }

    /// The decisions about `card`, oldest first.
    pub async fn decisions(&self, card: &CardRef) -> Vec<Decision> {
        self.decisions_where(&format!("board={}&card={}", card.board_id, card.card_id))
            .await
    }

    /// The same, each in a few words: `agt_ada expired no-show`, `agt_bob open`, `any-match`.
    pub async fn story(&self, card: &CardRef) -> Vec<String> {
        self.decisions(card).await.iter().map(in_short).collect()
    }
}

fn in_short(decision: &Decision) -> String {
    let mut words = Vec::from_iter(decision.chosen.as_ref().map(ToString::to_string));
    words.extend(decision.reason.map(|reason| reason.to_string()));
    match &decision.outcome {
        None => words.extend(decision.chosen.as_ref().map(|_| "open".to_owned())),
        Some(outcome) => {
            words.push(outcome.status.to_string());
            words.extend(
                outcome
                    .by
                    .iter()
                    .filter(|&by| decision.chosen.as_ref() != Some(by))
                    .map(ToString::to_string),
            );
            words.extend(outcome.case().map(|detail| detail.to_string()));
        }
    }
    words.join(" ")
}

impl Drop for Rig {
    fn drop(&mut self) {
        // A host's transport may refer back to the hosts, and thousands of seeds would then fill the memory.
        self.workers.crash_all();
        let doubles = self.world().double_holds();
        if std::thread::panicking() || !doubles.is_empty() {
            println!("{}", log::lines_with("").join("\n"));
        }
        if !std::thread::panicking() {
            assert!(
                doubles.is_empty(),
                "an agent had two live holds: {doubles:#?}"
            );
            let denied = crate::deploy::roles::denied(&self.cloud.take_calls());
            assert!(
                denied.is_empty(),
                "infra/template.yaml does not allow: {denied:?}"
            );
        }
    }
}
