//! The `superdispatch` command, as a process, against a dispatcher and a suite on loopback.

mod advice;
mod doctor;
mod faults;
mod models;
mod operating;
mod release_boards;

use effects::{Chance, Clock, Effects, Network};
use embedded::Embedded;
use local::{Functions, Host};
use placement::{BoardId, CardRef};
use serde_json::Value;
use settings::Environment;
use sim::{Agent, Card, Server, Sim};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::processes::{command, eventually};
use crate::rig;

/// What a command left behind.
#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    out: String,
    err: String,
}

async fn ran(command: &mut Command) -> Ran {
    let output = command.output().await.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran {
        code: output.status.code(),
        out,
        err,
    }
}

/// Whether one line of `text` has all of `parts`.
#[track_caller]
fn assert_line(text: &str, parts: &[&str]) {
    assert!(
        text.lines()
            .any(|line| parts.iter().all(|part| line.contains(part))),
        "no {parts:?} in\n{text}"
    );
}

/// A suite whose board "Web" has the agents ada and bob, and a dispatcher that has not opted it in.
struct Desk {
    sim: Sim,
    suite: Server,
    board: BoardId,
    cloud: Embedded,
    url: String,
}

impl Desk {
    async fn start() -> Self {
        Self::start_with(&[]).await
    }

    async fn start_with(changed: &[(&'static str, &str)]) -> Self {
        let sim = Sim::new(Clock::System, 1);
        let (suite, board) = (sim.listen(0).unwrap(), sim.world().add_simple_board("Web"));
        for name in ["ada", "bob"] {
            sim.world().add_agent(Agent::new(name).on(&board));
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let changed = changed
            .iter()
            .map(|&(name, value)| (name, value.to_owned()));
        let settings = Environment::from_iter(rig::settings(&suite.url).into_iter().chain(changed));
        let http = Network::loopback().unwrap().shared();
        let (effects, cloud) = (
            Effects {
                clock: Clock::System,
                chance: Chance::seeded(1),
                http,
            },
            Embedded::in_memory(),
        );
        let backend = cloud.aws(&effects).await.into();
        let host = Host::start(
            settings.read(Functions::read).unwrap(),
            backend,
            effects,
            &url,
        )
        .await
        .unwrap();
        tokio::spawn(host.serve(listener, std::future::pending()));
        Self {
            sim,
            suite,
            board,
            cloud,
            url,
        }
    }

    /// The command with these words, and the root token.
    fn command(&self, words: &str) -> Command {
        let mut command = command("superdispatch");
        command
            .args(words.split(' '))
            .env("SUPERDISPATCH_URL", &self.url)
            .env("SUPERDISPATCH_TOKEN", rig::TOKEN);
        command
    }

    async fn run(&self, words: &str) -> Ran {
        ran(&mut self.command(words)).await
    }

    async fn ok(&self, words: &str) -> String {
        let ran = self.run(words).await;
        assert_eq!(ran.code, Some(0), "{words}: {ran:?}");
        ran.out
    }

    async fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{words} --json")).await).unwrap()
    }

    fn add_card(&self, title: &str) -> CardRef {
        self.sim.world().add_card(&self.board, Card::titled(title))
    }

    /// A new card, once opting the board in has had it held.
    async fn held_card(&self, title: &str) -> CardRef {
        let card = self.add_card(title);
        self.ok("boards add web").await;
        eventually(async || {
            self.ok("cards")
                .await
                .lines()
                .any(|line| line.contains(card.card_id.as_str()) && line.contains("Held for"))
                .then_some(())
        })
        .await;
        card
    }

    fn window(&self) -> u32 {
        self.sim.world().board(&self.board).window_seconds
    }
}
