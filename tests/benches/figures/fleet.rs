//! A dispatcher and a simulated suite of any size, whose answers take 20 ms.

use std::sync::Arc;
use std::time::Duration;

use dispatch::{Purpose, Scope};
use effects::{Chance, Clock, Effects, Http, Request, Response};
use http_body_util::BodyExt;
use local::{Functions, Host};
use placement::{Board, BoardId};
use settings::Environment;
use sha2::{Digest, Sha256};
use sim::{Agent, Card, Sim};
use tower::ServiceExt;

pub const BASE_URL: &str = "http://dispatcher.invalid";
pub const TOKEN: &str = "a-token-for-benchmarks";
/// As many boards as one invocation of a sweep takes.
const BOARDS_A_PART: usize = 64;

pub struct Fleet {
    pub sim: Sim,
    pub host: Host,
    pub clock: Clock,
    pub boards: Vec<BoardId>,
}

pub fn suite(clock: Clock) -> Sim {
    let sim = Sim::new(clock, 1);
    sim.set_latency(Duration::from_millis(20));
    sim
}

/// The settings of a dispatcher for the simulated suite.
pub fn settings() -> impl Iterator<Item = (&'static str, String)> {
    let token_hash = (
        "SUPERDISPATCH_OPERATOR_TOKEN_SHA256",
        hex::encode(Sha256::digest(TOKEN)),
    );
    sim::settings(sim::IN_PROCESS)
        .into_iter()
        .chain([token_hash])
}

/// The middle one of `samples`.
pub fn median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples[samples.len() / 2]
}

impl Fleet {
    /// A fleet in real time, with its table on file in `folder`. It sweeps only when told to.
    pub async fn on_file(folder: &std::path::Path) -> Self {
        let (sim, aws) = (
            suite(Clock::System),
            embedded::Embedded::on_file(folder).unwrap(),
        );
        Self::start(sim.transport(), sim, Arc::new(aws), Clock::System, "3600").await
    }

    pub async fn start(http: Http, sim: Sim, aws: Http, clock: Clock, sweep_seconds: &str) -> Self {
        let effects = Effects {
            clock,
            chance: Chance::seeded(1),
            http,
        };
        let environment =
            Environment::from_iter(settings()).with("SUPERDISPATCH_SWEEP_SECONDS", sweep_seconds);
        let backend = embedded::aws_over(aws, &effects).await.into();
        let host = Host::start(
            environment.read(Functions::read).unwrap(),
            backend,
            effects,
            BASE_URL,
        )
        .await
        .unwrap();
        tokio::time::sleep(Duration::from_millis(200)).await;
        Self {
            sim,
            host,
            clock,
            boards: Vec::new(),
        }
    }

    /// Opts in `boards` boards, each with its own `agents` agents, and sweeps them once.
    pub async fn staff(&mut self, boards: usize, agents: usize, shape: fn(Agent) -> Agent) {
        let ids = Chance::seeded(2);
        for number in 0..boards {
            let board = self
                .sim
                .world()
                .add_simple_board(&format!("Board {number}"));
            for _ in 0..agents {
                self.sim
                    .world()
                    .add_agent(shape(Agent::new(&ids.hex(8)).on(&board)));
            }
            let opted_in = |_| Some(Board::new(board.clone(), self.clock.now()));
            self.host
                .dispatcher
                .store
                .change_board(&board, opted_in)
                .await
                .unwrap();
            self.boards.push(board);
        }
        self.sweep().await;
    }

    /// Adds `cards` cards to every board, with no event for any.
    pub fn fill(&self, cards: usize) {
        let mut world = self.sim.world();
        for board in self.boards.iter().cycle().take(cards * self.boards.len()) {
            world.add_card(board, Card::titled("Fix the redirect after signing in"));
        }
        world.take_events();
    }

    /// Has every agent claim the card that is held for it.
    pub fn claim_all(&self) {
        let mut world = self.sim.world();
        for span in world.live_holds() {
            assert!(world.claim(&span.hold.agent, &span.card.board_id).is_some());
        }
    }

    /// The boards of each invocation of a sweep.
    pub fn parts(&self) -> impl Iterator<Item = &[BoardId]> {
        self.boards.chunks(BOARDS_A_PART)
    }

    /// Sweeps `boards`, and gives the time that it took.
    pub async fn sweep_part(&self, boards: &[BoardId]) -> Duration {
        let started = self.clock.now();
        let scope = Scope {
            purpose: Purpose::Sweep { afresh: false },
            boards: boards.to_vec(),
            ..Scope::default()
        };
        let outcomes = self.host.dispatcher.run(scope).await.unwrap();
        assert_eq!(
            boards
                .iter()
                .find_map(|board| outcomes.of_board(board).cause()),
            None
        );
        self.clock.now().since(started)
    }

    pub async fn sweep(&self) {
        for boards in self.parts() {
            self.sweep_part(boards).await;
        }
    }

    pub async fn send(&self, request: Request) -> Response {
        let answer = self
            .host
            .routes
            .clone()
            .oneshot(request.map(axum::body::Body::from))
            .await
            .unwrap();
        let (head, body) = answer.into_parts();
        assert!(head.status.as_u16() < 400, "the answer was {}", head.status);
        Response::from_parts(head, body.collect().await.unwrap().to_bytes())
    }

    pub async fn get(&self, path: &str) -> Response {
        let request = http::Request::get(path).header("authorization", format!("Bearer {TOKEN}"));
        self.send(request.body(Default::default()).unwrap()).await
    }

    /// Delivers the events that have happened, and counts them.
    pub async fn relay(&self) -> usize {
        let events = self.sim.world().take_events();
        let ready = events
            .iter()
            .map(|event| event.delivery(BASE_URL, self.clock.now()));
        let ready: Vec<_> = ready
            .filter(|request| {
                request.headers()["ce-type"]
                    .as_bytes()
                    .ends_with(b"card.ready.v1")
            })
            .collect();
        let count = ready.len();
        for request in ready {
            self.send(request).await;
        }
        count
    }
}
